package main

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// normalize rewrites a command line as "gsymfs COMMAND FLAG... -- ARGUMENT...",
// since the cli package takes flags only there. It also turns a call
// from mount(8) into the command that it stands for.
func normalize(app *cli.App, args []string) ([]string, error) {
	program := filepath.Base(args[0])
	words := args[1:]
	switch {
	case isMountHelper(program, words):
		var err error
		words, err = fromMountHelper(words)
		if err != nil {
			return nil, err
		}
	case slices.Contains(words, "--generate-bash-completion"):
		return args, nil
	}

	line, err := parseCommandLine(app, words)
	if err != nil {
		return nil, err
	}
	command := append([]string{app.Name}, line.path...)
	switch {
	case slices.Contains(line.flags, "--help") || slices.Contains(line.flags, "-h"):
		return append(command, "--help"), nil
	case line.lacksCommand():
		return nil, usagef("choose a command: %s", strings.Join(subcommandNames(line.command), ", "))
	}
	return slices.Concat(command, line.flags, []string{"--"}, line.operands), nil
}

// A commandLine is the words after the program's name, sorted by kind.
type commandLine struct {
	command  *cli.Command
	path     []string // the words that chose the command, such as "cache", "ls"
	flags    []string // with their values
	operands []string // for a stand-in, with the flags of its tool
}

func parseCommandLine(app *cli.App, words []string) (*commandLine, error) {
	line := &commandLine{command: &cli.Command{Subcommands: app.Commands, Flags: sharedFlags()}}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		switch {
		case word == "--" && !isStandIn(line.command):
			line.operands = append(line.operands, words...)
			return line, nil
		case line.isFlag(word) && line.needsValue(word):
			if len(words) == 0 {
				return nil, usagef("the flag %s needs a value", word)
			}
			line.flags = append(line.flags, word, words[0])
			words = words[1:]
		case line.isFlag(word):
			line.flags = append(line.flags, word)
		case len(line.command.Subcommands) == 0:
			line.operands = append(line.operands, word)
		case word == "help":
			line.flags = append(line.flags, "--help")
		default:
			line.path = append(line.path, word)
			choices := line.command.Subcommands
			line.command = line.command.Command(word)
			if line.command == nil {
				return nil, usagef("there is no command %q%s", strings.Join(line.path, " "), nearCommand(choices, word))
			}
		}
	}
	return line, nil
}

// isFlag reports whether a word is a flag for the cli package. That rejects
// an unknown one, so for a stand-in, which parses the rest, only the known ones are.
func (l *commandLine) isFlag(word string) bool {
	if word == "-" || !strings.HasPrefix(word, "-") {
		return false
	}
	if !isStandIn(l.command) {
		return true
	}
	name, _ := splitFlag(word)
	return findFlag(l.command, name) != nil && !isToolFlag(l.command, name)
}

// needsValue reports whether a flag takes the next word as its value.
func (l *commandLine) needsValue(word string) bool {
	name, hasValue := splitFlag(word)
	flag := findFlag(l.command, name)
	return flag != nil && flag.TakesValue() && !hasValue
}

// lacksCommand reports whether the line stops at a group of commands.
// The program itself may be given only a flag, such as --version.
func (l *commandLine) lacksCommand() bool {
	isGroup := len(l.command.Subcommands) > 0
	onlyFlags := len(l.path) == 0 && len(l.flags) > 0
	return isGroup && !onlyFlags
}

func splitFlag(word string) (name string, hasValue bool) {
	name, _, hasValue = strings.Cut(strings.TrimLeft(word, "-"), "=")
	return name, hasValue
}

func findFlag(command *cli.Command, name string) cli.DocGenerationFlag {
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag.(cli.DocGenerationFlag)
		}
	}
	return nil
}

func subcommandNames(command *cli.Command) []string {
	var names []string
	for _, sub := range command.VisibleCommands() {
		names = append(names, sub.Name)
	}
	return names
}

// arguments returns a command's arguments if there are between least and most.
func arguments(c *cli.Context, least, most int) ([]string, error) {
	if n := c.NArg(); n < least || n > most {
		return nil, usagef("usage: %s", strings.TrimSpace(c.Command.HelpName+" "+c.Command.ArgsUsage))
	}
	return c.Args().Slice(), nil
}

// nearCommand returns a hint, or "" if no command's name is within two letters of a word.
func nearCommand(commands []*cli.Command, word string) string {
	distance := func(c *cli.Command) int { return smetrics.WagnerFischer(c.Name, word, 1, 1, 2) }
	// Of two as near, the longer has only lost a letter: umount is not mount.
	nearest := slices.MinFunc(commands, func(a, b *cli.Command) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(len(b.Name), len(a.Name)))
	})
	if distance(nearest) > 2 {
		return ""
	}
	return "; try " + nearest.Name
}
