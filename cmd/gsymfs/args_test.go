package main

import (
	"slices"
	"strings"
	"testing"
)

func TestNormalize(t *testing.T) {
	for _, c := range []struct{ name, given, want string }{
		{"flags after arguments", "gsymfs lookup app --json 0x1", "lookup --json -- app 0x1"},
		{"a flag before the command", "gsymfs --cache dir lookup app", "lookup --cache dir -- app"},
		{"a value after an equals sign", "gsymfs lookup --cache=dir app", "lookup --cache=dir -- app"},
		{"a value that looks like a flag", "gsymfs convert app -o --json", "convert -o --json -- app"},
		{"a lone dash", "gsymfs dump -", "dump -- -"},
		{"the end of the flags", "gsymfs lookup --json -- --app -h", "lookup --json -- --app -h"},
		{"an unknown flag is left to the cli package", "gsymfs lookup app --bogus", "lookup --bogus -- app"},
		{"a subcommand", "gsymfs cache --cache dir prune --all", "cache prune --cache dir --all --"},
		{"only a flag", "gsymfs --version", "--version --"},
		{"completion", "gsymfs lookup app --generate-bash-completion", "lookup app --generate-bash-completion"},

		{"help", "gsymfs help", "--help"},
		{"help on a subcommand", "gsymfs help cache prune", "cache prune --help"},
		{"help after arguments", "gsymfs lookup app -h", "lookup --help"},
		{"a file named help", "gsymfs lookup help", "lookup -- help"},

		{"a link", "/opt/addr2line -Cfe app --cache dir 0x1", "addr2line --cache dir -- -Cfe app 0x1"},
		{"a link with a version", "llvm-symbolizer-22 --obj=app", "llvm-symbolizer -- --obj=app"},
		{"a stand-in's own help", "gsymfs addr2line --help", "addr2line -- --help"},
		{"a stand-in's own end of flags", "gsymfs addr2line -- -x", "addr2line -- -- -x"},
		{"LLVM's flags of our names", "llvm-symbolizer --debuginfod --cache-size 1", "llvm-symbolizer -- --debuginfod --cache-size 1"},
		{"ours, before the command", "gsymfs --debuginfod url llvm-symbolizer --verbose", "llvm-symbolizer --debuginfod url -- --verbose"},

		{"a mount helper", "/sbin/mount.gsymfs /src /mnt -n -t gsymfs", "mount --daemon -- /src /mnt"},
		{"options", "mount.gsymfs /src /mnt -o allow_other,debug_dir=/a_b", "mount --daemon --allow-other --debug-dir=/a_b -- /src /mnt"},
		{"mount.fuse, with generic ones", "gsymfs /src /mnt -o ro,,_netdev,x-systemd.automount,comment=a", "mount --daemon -- /src /mnt"},
		{"no options after all", "mount.gsymfs /src /mnt -o", "mount --daemon -- /src /mnt"},
		{"a fake mount", "mount.gsymfs /src /mnt -f", "--version --"},
		{"a command that looks like mount.fuse's", "gsymfs convert /app -o out", "convert -o out -- /app"},
	} {
		got, err := normalize(newApp(), throughLink(strings.Fields(c.given)))
		if want := strings.Fields("gsymfs " + c.want); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %q became %q, %v; want %q", c.name, c.given, got, err, want)
		}
	}
}

func TestNormalizeRejectsWrongUsage(t *testing.T) {
	for given, want := range map[string]string{
		"gsymfs":                            "choose a command: mount, unmount, ",
		"gsymfs cache --verbose":            "choose a command: ls, prune",
		"gsymfs bogus":                      `there is no command "bogus"`,
		"gsymfs cache bogus":                `there is no command "cache bogus"`,
		"gsymfs lookup app --cache":         "the flag --cache needs a value",
		"mount.gsymfs /src /mnt -o bogus=1": `there is no mount option "bogus"`,
	} {
		_, err := normalize(newApp(), strings.Fields(given))
		if !isUsageError(err) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave the error %v, want wrong usage that starts %q", given, err, want)
		}
	}
}
