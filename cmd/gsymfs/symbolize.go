package main

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/batch"
	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/logfilter"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func symbolizeCommand() *cli.Command {
	return &cli.Command{
		Name: "symbolize", ArgsUsage: "[PATH...]", Usage: "copy a log, adding frames under its stack lines",
		Description: `Each PATH is a folder, an archive or a binary to search, or a log to read. With no log,
it reads standard input. A binary is found by its build ID, by its name, or by how a trace's
addresses fit its code, and the same evidence picks among releases.

It knows the traces of glibc, glog, Abseil, Boost, Rust, Go, the JVM, the sanitizers,
gdb, systemd, the kernel, Android, Apple, ESP-IDF and others, also inside JSON.

   gsymfs symbolize releases/ crash.log
   gsymfs symbolize --context 2 releases/ crash.log
   journalctl -f | gsymfs symbolize releases/
   dmesg --follow | gsymfs symbolize /usr/lib/debug`,
		Flags:  sharedFlags(append(processFlags(), displayFlags()...)...),
		Action: withDisplay("symbolizing", symbolize),
	}
}

func symbolize(c *cli.Context, d *display) error {
	paths, err := sortPaths(c.Args().Slice())
	if err != nil {
		return err
	}
	maps, err := d.mapsOf(c, paths.searched...)
	if err != nil {
		return err
	}
	options, err := commandOptions(c, paths.searched...)
	if err != nil {
		return err
	}
	debug.SetGCPercent(batch.GCPercent) // reading the headers of many binaries makes much garbage
	return withSymbolizer(options, func(s *symbolizer.Symbolizer) error {
		filter := logfilter.Filter{Symbolizer: s, LibraryDirs: logfilter.SystemLibraryDirs, Style: d.style, Spinner: d.spinner}
		filter.Cache, _ = options.Cache.(*cache.Store)
		defer filter.Close()
		if err := paths.checkArchives(s); err != nil {
			return err
		}
		catalog, err := s.CatalogOf(paths.searched...)
		if err != nil {
			return err
		}
		if len(paths.searched) > 0 {
			filter.Catalog = catalog
		}
		filter.Maps = catalog.WithMembers(maps)
		return filterLogs(c, d, &filter, paths.logs)
	})
}

// filterLogs goes on past a log that fails, as cat does.
func filterLogs(c *cli.Context, d *display, filter *logfilter.Filter, logs []string) error {
	if len(logs) == 0 {
		logs = []string{standardInput}
	}
	var failure error
	for _, log := range logs {
		if err := filterLog(c, d, filter, log); err != nil {
			printError("%v", err)
			failure = reported(exitFailed)
		}
	}
	switch tally := filter.Tally; {
	case tally.Frames == 0 && failure == nil:
		printError("no stack line was recognised; try --maps, --core, --pid or lookup")
	case tally.Answered < tally.Frames:
		printError("%d of %d frames had no answer", tally.Frames-tally.Answered, tally.Frames)
	}
	return failure
}

func filterLog(c *cli.Context, d *display, filter *logfilter.Filter, path string) error {
	if path == standardInput {
		return filter.Run(c.Context, os.Stdin, d.out)
	}
	log, err := d.openLog(path)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := filter.Run(c.Context, log, d.out); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
