package main

import (
	"context"
	"os"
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
	return command.Name == "llvm-symbolizer" && (flag == "cache-size" || flag == "debuginfod")
}

func addr2lineCommand() *cli.Command {
	return standInCommand("addr2line", "GNU addr2line", "gsymfs addr2line -Cfie ./app 0x4010a0", standin.Addr2line)
}

func symbolizerCommand() *cli.Command {
	return standInCommand("llvm-symbolizer", "llvm-symbolizer", "gsymfs llvm-symbolizer --obj=./app 0x4010a0", standin.Symbolizer)
}

func standInCommand(name, tool, example string, run func(context.Context, standin.Env, []string) error) *cli.Command {
	// llvm-symbolizer has a --verbose of its own.
	flags := slices.DeleteFunc(sharedFlags(), func(f cli.Flag) bool { return f.Names()[0] == "verbose" })
	return &cli.Command{
		Name: name, Category: standInCategory, ArgsUsage: "[FLAG...] [ADDRESS...]", Usage: "answer as " + tool + " does",
		Description: "Takes that tool's flags, which its --help lists.\n\n   " + example,
		Flags:       flags,
		Action: func(c *cli.Context) error {
			options, err := commandOptions(c)
			if err != nil {
				return err
			}
			env := standin.Env{
				Options:        options,
				DebuginfodURLs: strings.Fields(os.Getenv("DEBUGINFOD_URLS")),
				In:             os.Stdin,
				Out:            os.Stdout,
				Err:            os.Stderr,
				Version:        c.App.Version,
			}
			return run(c.Context, env, c.Args().Slice())
		},
	}
}
