package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func convertCommand() *cli.Command {
	return &cli.Command{
		Name: "convert", ArgsUsage: "BINARY -o OUT", Usage: "write one GSYM file, without the cache",
		Description: "Finds the binary's debug files by itself, and says what it sought in vain.\n\n   gsymfs convert ./app -o app.gsym",
		Flags: sharedFlags(
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `OUT`, or to standard output for -", TakesFile: true},
			&cli.IntFlag{Name: "jobs", Aliases: []string{"j"}, Usage: "use `N` cores", DefaultText: "all"},
			archFlag(),
		),
		Action: func(c *cli.Context) error {
			args, err := arguments(c, 1, 1)
			switch jobs := c.Int("jobs"); {
			case err != nil:
				return err
			case c.String("output") == "":
				return usagef("give the output with -o OUT")
			case c.IsSet("jobs") && (jobs < 1 || jobs > mostJobs):
				return usagef("--jobs must be from 1 to %d", mostJobs)
			case jobs > 0:
				runtime.GOMAXPROCS(min(jobs, runtime.GOMAXPROCS(0)))
			}
			return withInputs(c, args[0], func(found *locate.Found) error { return convertTo(c, args[0], found) })
		},
	}
}

const mostJobs = 1024

// withInputs finds a binary's debug files, and says what is amiss with them.
func withInputs(c *cli.Context, path string, use func(*locate.Found) error) error {
	return withSymbolizer(searchOptions(c, newLogger(c, os.Stderr)), func(s *symbolizer.Symbolizer) error {
		binary, _, err := s.OpenFile(s.BinaryAt(path))
		if err != nil {
			return about(path, err)
		}
		defer binary.Close()
		found, err := s.Locate(c.Context, binary, c.String("arch"))
		if err != nil {
			return about(path, err)
		}
		defer found.Close()
		return use(found)
	})
}

func convertTo(c *cli.Context, path string, found *locate.Found) error {
	out := c.String("output")
	if err := checkOutput(out, found.Inputs); err != nil {
		return err
	}
	debug.SetGCPercent(convert.GCPercent)
	bar := newProgress(filepath.Base(path), false)
	result, err := convert.Convert(c.Context, found.Inputs, convert.Options{Arch: found.Arch, Jobs: c.Int("jobs"), Progress: bar.set})
	bar.close()
	if err != nil {
		return about(path, withMissing(err, found))
	}
	printWarnings(path, slices.Concat(found.Warnings, result.Warnings))
	for _, missing := range found.Missing {
		printError("%s: warning: debug data is missing; sought %s", path, missing)
	}
	if err := writeImage(out, result.Image); err != nil {
		return about(out, err)
	}
	return nil
}

func checkOutput(out string, inputs []locate.Input) error {
	existing, _ := os.Stat(out) // writing it reports any error
	if existing == nil {
		return nil
	}
	for _, in := range inputs {
		err := in.Use(func(f *os.File) error {
			info, err := f.Stat()
			if err == nil && os.SameFile(existing, info) {
				return fmt.Errorf("%s: the output would overwrite the input %s", out, f.Name())
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withMissing adds to an error what may have caused it, on the same line.
func withMissing(err error, found *locate.Found) error {
	for _, warning := range found.Warnings {
		err = fmt.Errorf("%w; %s", err, warning)
	}
	if len(found.Missing) > 0 {
		err = fmt.Errorf("%w; sought %s", err, strings.Join(found.Missing, ", "))
	}
	return err
}

// writeImage replaces a file whole or not at all. A device or a pipe is written to as it is.
func writeImage(path string, image *gsym.Image) error {
	if path == "-" {
		_, err := image.WriteTo(os.Stdout)
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = image.WriteTo(f)
		return errors.Join(err, f.Close())
	}
	path, err := access.Real(path)
	if err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // it matters only after an earlier error
	if _, err := image.WriteTo(pending); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
