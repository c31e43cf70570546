package main

import (
	"fmt"
	"math"
	"os"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/internal/names"
)

func cacheCommand() *cli.Command {
	return &cli.Command{
		Name:  "cache",
		Usage: "show or trim the cache",
		Flags: sharedFlags(),
		Subcommands: []*cli.Command{{
			Name:        "ls",
			Usage:       "list the entries, the most recently used first",
			Description: "Works beside a running mount.\n\n   gsymfs cache ls",
			Flags:       sharedFlags(),
			Action:      withStore(listCache),
		}, {
			Name:  "prune",
			Usage: "remove entries",
			Description: `Removes the least recently used entries until the cache fits --cache-size.

   gsymfs cache prune --cache-size 1GiB
   gsymfs cache prune --older-than 720h`,
			Flags: sharedFlags(
				switchFlag("all", "remove every entry"),
				&cli.DurationFlag{
					Name:        "older-than",
					Usage:       "also remove what has not been used for `TIME`, such as 720h",
					DefaultText: "no limit",
				},
			),
			Action: withStore(pruneCache),
		}},
	}
}

// withStore makes an action of a command that takes no arguments and works on the cache alone.
func withStore(run func(*cli.Context, *cache.Store) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if _, err := arguments(c, 0, 0); err != nil {
			return err
		}
		dir, err := cacheDir(c)
		if err != nil {
			return err
		}
		store, err := openStore(c, dir, cache.Options{Log: newLogger(c, os.Stderr)})
		if err != nil {
			return err
		}
		if err := run(c, store); err != nil {
			return fmt.Errorf("the cache %s: %w", dir, err)
		}
		return nil
	}
}

func listCache(c *cli.Context, store *cache.Store) error {
	entries, err := store.List(c.Context)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tSIZE\tON DISK\tLAST USED\tNAME")
	for _, e := range entries {
		size, stored := humanize.IBytes(uint64(e.Size)), humanize.IBytes(uint64(e.Stored))
		fmt.Fprintf(table, "%x\t%s\t%s\t%s\t%s\n", e.Key[:6], size, stored, e.Used.Format(time.DateTime), names.Text(e.Label))
	}
	fmt.Fprintln(table, summary(entries))
	return table.Flush()
}

func pruneCache(c *cli.Context, store *cache.Store) error {
	var before time.Time
	if c.IsSet("older-than") {
		before = time.Now().Add(-c.Duration("older-than"))
	}
	keep := int64(math.MaxInt64)
	if c.Bool("all") {
		keep = 0
	}
	removed, err := store.Prune(c.Context, before, keep)
	if err != nil {
		return err
	}
	fmt.Println("removed", summary(removed))
	return nil
}

func summary(entries []cache.Entry) string {
	var stored int64
	for _, e := range entries {
		stored += e.Stored
	}
	return english.Plural(len(entries), "entry", "entries") + ", " + humanize.IBytes(uint64(stored))
}
