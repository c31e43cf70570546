package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

func linksCommand() *cli.Command {
	return &cli.Command{
		Name: "links", ArgsUsage: "DIR [NAME...]", Usage: "make the stand-ins' links in a folder",
		Description: `Prints how to point perf, pprof and the sanitizers at them. It replaces no other file.
Each NAME is one more link, for another target or version.

   gsymfs links ~/.local/libexec/gsymfs
   gsymfs links ./tools arm-none-eabi-addr2line llvm-symbolizer-19`,
		Flags:  sharedFlags(),
		Action: links,
	}
}

// usualLinks are the names that scripts most often run. The packages have the same.
var usualLinks = []string{
	"addr2line", "aarch64-linux-gnu-addr2line", "x86_64-linux-gnu-addr2line",
	"llvm-addr2line", "llvm-addr2line-22", "llvm-symbolizer", "llvm-symbolizer-22",
}

const linksAdvice = `# The links are ready. To use them:
export PERF_EXEC_PATH=%[1]s
export PPROF_TOOLS=%[1]s
export ASAN_SYMBOLIZER_PATH=%[1]s/llvm-symbolizer
export TSAN_SYMBOLIZER_PATH=%[1]s/llvm-symbolizer
export UBSAN_SYMBOLIZER_PATH=%[1]s/llvm-symbolizer
`

func links(c *cli.Context) error {
	args, err := arguments(c, 1, math.MaxInt)
	if err != nil {
		return err
	}
	for _, name := range args[1:] {
		if standInFor(name) == "" || name != filepath.Base(name) {
			return usagef("%q is not the name of a stand-in, as TRIPLE-addr2line or llvm-symbolizer-VERSION is", name)
		}
	}
	dir, err := filepath.Abs(args[0])
	if err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, name := range slices.Concat(usualLinks, args[1:]) {
		if err := makeLink(program, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	fmt.Printf(linksAdvice, shellQuote(dir))
	return nil
}

// makeLink replaces a link to any copy of gsymfs, and nothing else.
func makeLink(program, link string) error {
	target, err := os.Readlink(link)
	if err == nil && (target == program || filepath.Base(target) == "gsymfs") {
		if err := os.Remove(link); err != nil {
			return err
		}
	}
	err = os.Symlink(program, link)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists and is not a link to gsymfs; choose another folder", link)
	}
	return err
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
