package main

import (
	"path/filepath"
	"slices"
	"strings"
)

// isMountHelper reports whether mount(8) ran us for a line of fstab: through a link
// such as mount.gsymfs, or through mount.fuse, which runs "gsymfs SOURCE MOUNTPOINT -o OPTIONS".
func isMountHelper(program string, args []string) bool {
	fromMountFUSE := len(args) == 4 && filepath.IsAbs(args[0]) && args[2] == "-o"
	return strings.HasPrefix(program, "mount.") || fromMountFUSE
}

// fromMountHelper translates "SOURCE MOUNTPOINT [-sfnv] [-t TYPE] [-o OPTIONS]" into a mount command.
func fromMountHelper(args []string) ([]string, error) {
	words := []string{"mount", "--daemon"}
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "-f": // mount --fake, which must succeed and mount nothing
			return []string{"--version"}, nil
		case arg == "-t" && len(args) > 0:
			args = args[1:]
		case arg == "-o" && len(args) > 0:
			flags, err := mountOptionFlags(args[0])
			if err != nil {
				return nil, err
			}
			words = append(words, flags...)
			args = args[1:]
		case !strings.HasPrefix(arg, "-"):
			words = append(words, arg)
		}
	}
	return words, nil
}

// mountOptionFlags translates a list of options, each a flag of the mount command without its dashes.
func mountOptionFlags(options string) ([]string, error) {
	mount := mountCommand()
	var flags []string
	for option := range strings.SplitSeq(options, ",") {
		name, _, _ := strings.Cut(option, "=")
		flag := strings.ReplaceAll(name, "_", "-")
		switch {
		case findFlag(mount, flag) != nil:
			flags = append(flags, "--"+flag+strings.TrimPrefix(option, name))
		case name != "" && !isGenericMountOption(name):
			return nil, usagef("there is no mount option %q", name)
		}
	}
	return flags, nil
}

// isGenericMountOption reports whether mount(8) or systemd acts on an option itself, or passes it to every file system.
func isGenericMountOption(name string) bool {
	const generic = `defaults ro rw auto noauto nofail user nouser users owner group dev nodev suid nosuid
		exec noexec atime noatime relatime nodiratime strictatime lazytime sync async _netdev comment`
	return strings.HasPrefix(name, "x-") || slices.Contains(strings.Fields(generic), name)
}
