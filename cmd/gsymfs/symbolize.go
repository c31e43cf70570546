package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/logfilter"
	"github.com/gsymfs/gsymfs/internal/procmaps"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

func symbolizeCommand() *cli.Command {
	return &cli.Command{
		Name: "symbolize", ArgsUsage: "[SOURCE]", Usage: "copy a log, adding frames under its stack lines",
		Description: `Knows sanitizer reports, glibc's backtraces, dmesg's segfault lines, kernel traces and
symbolizer markup. Binaries are found in SOURCE, by build ID or else by name; without
SOURCE, at the paths in the log.

   gsymfs symbolize ./build < crash.log
   dmesg --follow | gsymfs symbolize /usr/lib/debug`,
		Flags: sharedFlags(mapsFlag()),
		Action: func(c *cli.Context) error {
			sources, err := arguments(c, 0, 1)
			if err == nil && len(sources) == 1 {
				sources[0], err = sourceDir(sources[0])
			}
			var filter logfilter.Filter
			if err == nil && c.IsSet("maps") {
				filter.Maps, err = procmaps.Read(c.String("maps"))
			}
			if err != nil {
				return err
			}
			return withResolver(c, func(r *resolve.Resolver) error {
				if filter.Resolver = r; len(sources) == 1 {
					filter.Catalog = newCatalog(sources[0], r)
				}
				return filter.Run(c.Context, os.Stdin, os.Stdout)
			}, sources...)
		},
	}
}
