package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"
)

func linksCommand() *cli.Command {
	return &cli.Command{
		Name: "links", ArgsUsage: "DIR", Usage: "make the addr2line and llvm-symbolizer links in a folder",
		Description: "Prints how to point perf, pprof and the sanitizers at them. It replaces no other file.\n\n   gsymfs links ~/.local/libexec/gsymfs",
		Flags:       sharedFlags(),
		Action: func(c *cli.Context) error {
			args, err := arguments(c, 1, 1)
			if err != nil {
				return err
			}
			dir, err := filepath.Abs(args[0])
			if err == nil {
				err = makeLinks(dir)
			}
			if err != nil {
				return err
			}
			fmt.Printf(`# The links are ready. To use them:
export PERF_EXEC_PATH=%[1]s
export PPROF_TOOLS=%[1]s
export ASAN_SYMBOLIZER_PATH=%[1]s/llvm-symbolizer
export TSAN_SYMBOLIZER_PATH=%[1]s/llvm-symbolizer
export UBSAN_SYMBOLIZER_PATH=%[1]s/llvm-symbolizer
`, "'"+strings.ReplaceAll(dir, "'", `'\''`)+"'")
			return nil
		},
	}
}

func makeLinks(dir string) error {
	program, err := os.Executable()
	if err = errors.Join(err, os.MkdirAll(dir, 0o777)); err != nil {
		return err
	}
	for _, name := range []string{"addr2line", "llvm-symbolizer"} {
		link := filepath.Join(dir, name)
		// A link to another copy of gsymfs is ours to renew.
		if old, err := os.Readlink(link); err == nil && (old == program || filepath.Base(old) == "gsymfs") {
			if err := os.Remove(link); err != nil {
				return err
			}
		}
		if err := os.Symlink(program, link); errors.Is(err, os.ErrExist) {
			return fmt.Errorf("%s exists and is not a link to gsymfs; choose another folder", link)
		} else if err != nil {
			return err
		}
	}
	return nil
}
