package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/standin"
)

const standInCategory = "stand-ins, also run through links of these names"

// isStandIn reports whether a command parses another tool's flags itself.
func isStandIn(command *cli.Command) bool { return command.Category == standInCategory }

// isToolFlag reports whether a flag of gsymfs is also one of the tool that a command
// stands in for. After the command's name, it has the tool's meaning.
func isToolFlag(command *cli.Command, flag string) bool {
	return strings.HasPrefix(command.Name, "llvm-") && (flag == "cache-size" || flag == "debuginfod")
}

// standInFor returns the command that a link's name stands for, or "" for none.
// A name may have a target's triple before it, and a version after it.
func standInFor(link string) string {
	for _, command := range []string{"llvm-symbolizer", "llvm-addr2line", "addr2line"} {
		if strings.Contains(link, command) {
			return command
		}
	}
	return ""
}

// throughLink rewrites a command line that came through a stand-in's link as one that names the command.
func throughLink(args []string) []string {
	command := standInFor(filepath.Base(args[0]))
	if command == "" {
		return args
	}
	return slices.Concat([]string{"gsymfs", command}, args[1:])
}

// A standIn describes one of those commands.
type standIn struct {
	name, tool string
	example    string // of its arguments
	variable   string // that holds flags to put first, if the tool has one
	run        func(context.Context, standin.Env, []string) error
}

func addr2lineCommand() *cli.Command {
	return standIn{name: "addr2line", tool: "GNU addr2line", example: "-Cfie ./app 0x4010a0", run: standin.Addr2line}.command()
}

func symbolizerCommand() *cli.Command {
	return standIn{
		name: "llvm-symbolizer", tool: "llvm-symbolizer", example: "--obj=./app 0x4010a0",
		variable: "LLVM_SYMBOLIZER_OPTS", run: standin.Symbolizer,
	}.command()
}

func llvmAddr2lineCommand() *cli.Command {
	return standIn{
		name: "llvm-addr2line", tool: "llvm-addr2line", example: "-Cfie ./app 0x4010a0",
		variable: "LLVM_ADDR2LINE_OPTS", run: standin.LLVMAddr2line,
	}.command()
}

func (s standIn) command() *cli.Command {
	// llvm-symbolizer has a --verbose of its own.
	flags := slices.DeleteFunc(sharedFlags(), func(f cli.Flag) bool { return f.Names()[0] == "verbose" })
	return &cli.Command{
		Name: s.name, Category: standInCategory, ArgsUsage: "[FLAG...] [ADDRESS...]", Usage: "answer as " + s.tool + " does",
		Description: "Takes that tool's flags, which its --help lists.\n\n   gsymfs " + s.name + " " + s.example,
		Flags:       flags,
		Action: func(c *cli.Context) error {
			options, err := commandOptions(c)
			if err != nil {
				return err
			}
			env := standin.Env{
				Options:        options,
				DebuginfodURLs: strings.Fields(os.Getenv("DEBUGINFOD_URLS")),
				FirstFlags:     os.Getenv(s.variable),
				In:             os.Stdin,
				Out:            os.Stdout,
				Err:            os.Stderr,
				Version:        c.App.Version,
			}
			return s.run(c.Context, env, c.Args().Slice())
		},
	}
}
