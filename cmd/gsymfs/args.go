package main

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// normalize rewrites a command line as "gsymfs COMMAND FLAG... -- ARGUMENT...",
// since the cli package takes flags only there. It also turns a call through a
// link, or from mount(8), into the command that it stands for.
func normalize(app *cli.App, args []string) ([]string, error) {
	program, rest := filepath.Base(args[0]), args[1:]
	switch {
	case program == "addr2line":
		rest = slices.Insert(slices.Clone(rest), 0, "addr2line")
	case strings.HasPrefix(program, "llvm-symbolizer"):
		rest = slices.Insert(slices.Clone(rest), 0, "llvm-symbolizer")
	case strings.HasPrefix(program, "mount.") || len(rest) == 4 && rest[2] == "-o" && filepath.IsAbs(rest[0]):
		var err error
		if rest, err = fromFstab(rest); err != nil {
			return nil, err
		}
	case slices.Contains(rest, "--generate-bash-completion"):
		return args, nil
	}

	command := &cli.Command{Subcommands: app.Commands, Flags: sharedFlags()}
	var path, flags, operands []string
	for i := 0; i < len(rest); i++ {
		arg := rest[i]
		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		flag := findFlag(command, name)
		if isToolsOwn(command, name) {
			flag = nil
		}
		switch isFlag := len(arg) > 1 && arg[0] == '-'; {
		case arg == "--" && !isStandIn(command):
			operands, i = append(operands, rest[i+1:]...), len(rest)
		case isFlag && (flag != nil || !isStandIn(command)):
			if flags = append(flags, arg); flag == nil || hasValue || !flag.TakesValue() {
				continue
			}
			if i++; i == len(rest) {
				return nil, usagef("the flag %s needs a value", arg)
			}
			flags = append(flags, rest[i])
		case len(command.Subcommands) == 0:
			operands = append(operands, arg)
		case arg == "help":
			flags = append(flags, "--help")
		case command.Command(arg) == nil:
			return nil, usagef("there is no command %q", strings.Join(append(path, arg), " "))
		default:
			path, command = append(path, arg), command.Command(arg)
		}
	}
	isHelp := func(flag string) bool { return flag == "-h" || flag == "--help" }
	switch {
	case slices.ContainsFunc(flags, isHelp):
		return slices.Concat([]string{app.Name}, path, []string{"--help"}), nil
	case len(command.Subcommands) > 0 && (len(path) > 0 || len(flags) == 0):
		var choices []string
		for _, sub := range command.VisibleCommands() {
			choices = append(choices, sub.Name)
		}
		return nil, usagef("choose a command: %s", strings.Join(choices, ", "))
	}
	return slices.Concat([]string{app.Name}, path, flags, []string{"--"}, operands), nil
}

func findFlag(command *cli.Command, name string) cli.DocGenerationFlag {
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag.(cli.DocGenerationFlag)
		}
	}
	return nil
}

// fromFstab translates "SOURCE MOUNTPOINT [-snv] -o OPTIONS". An option is a
// flag of the mount command without its dashes.
func fromFstab(args []string) ([]string, error) {
	// What mount(8) and systemd act on themselves, or pass to every file system.
	general := strings.Fields(`defaults ro rw auto noauto nofail user nouser users owner group dev nodev suid nosuid
		exec noexec atime noatime relatime nodiratime strictatime lazytime sync async _netdev comment`)
	mount := mountCommand()
	out := []string{mount.Name, "--daemon"}
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			out = append(out, args[i])
		}
		if args[i] == "-f" { // mount --fake
			return []string{"--version"}, nil
		}
		if args[i] != "-o" && args[i] != "-t" || i+1 == len(args) {
			continue
		}
		if i++; args[i-1] == "-t" {
			continue
		}
		for option := range strings.SplitSeq(args[i], ",") {
			name, _, _ := strings.Cut(option, "=")
			switch flag := strings.ReplaceAll(name, "_", "-"); {
			case findFlag(mount, flag) != nil:
				out = append(out, "--"+flag+option[len(name):])
			case name != "" && !slices.Contains(general, name) && !strings.HasPrefix(name, "x-"):
				return nil, usagef("there is no mount option %q", name)
			}
		}
	}
	return out, nil
}
