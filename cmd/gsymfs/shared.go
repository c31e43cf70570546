package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/cache/remote"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/catalog"
	"github.com/gsymfs/gsymfs/internal/debuginfod"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

const defaultDebugDir = "/usr/lib/debug"

// sharedFlags returns the flags that every command takes, after its own.
func sharedFlags(own ...cli.Flag) []cli.Flag {
	env := func(name string) []string { return []string{"GSYMFS_" + name} }
	return append(own,
		&cli.StringFlag{Name: "cache", EnvVars: env("CACHE"), Usage: "keep conversions in `DIR`", DefaultText: "~/.cache/gsymfs", TakesFile: true},
		&cli.StringFlag{Name: "cache-size", EnvVars: env("CACHE_SIZE"), Usage: "let the cache take `SIZE` on disk", DefaultText: "10GiB, or a larger size that it was given before"},
		&cli.StringSliceFlag{Name: "debug-dir", EnvVars: env("DEBUG_DIR"), Usage: "look for debug files in `DIR`; repeatable", DefaultText: defaultDebugDir, KeepSpace: true},
		&cli.StringSliceFlag{Name: "debuginfod", EnvVars: env("DEBUGINFOD"), Usage: "download missing debug files from `URL`; repeatable"},
		&cli.StringFlag{Name: "remote-cache", EnvVars: env("REMOTE_CACHE"), Usage: "share conversions through `s3://BUCKET/PREFIX`"},
		&cli.BoolFlag{Name: "verbose", EnvVars: env("VERBOSE"), Usage: "log each conversion", DisableDefaultText: true},
	)
}

func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

func archFlag() cli.Flag {
	return &cli.StringFlag{Name: "arch", Usage: "use the slice for `ARCH` of a fat Mach-O file"}
}

func mapsFlag() cli.Flag {
	return &cli.StringFlag{Name: "maps", Usage: "take run-time addresses, given `MAPS`: /proc/PID/maps or a copy of it", TakesFile: true}
}

func newLogger(c *cli.Context, to io.Writer) *slog.Logger {
	level := slog.LevelWarn
	if c.Bool("verbose") {
		level = slog.LevelInfo
	}
	return slog.New(slog.NewTextHandler(to, &slog.HandlerOptions{Level: level}))
}

// debugRoots returns the debug folders, without links. As for gdb, one value may list several with colons.
func debugRoots(c *cli.Context) (roots []string, err error) {
	roots = []string{} // to package locate, nil means the default folder
	list := strings.Join(c.StringSlice("debug-dir"), string(filepath.ListSeparator))
	for _, dir := range filepath.SplitList(cmp.Or(list, defaultDebugDir)) {
		if dir == "" {
			continue
		}
		if dir, err = access.Real(dir); err != nil {
			return nil, err
		}
		roots = append(roots, dir)
	}
	return roots, nil
}

// newDebuginfod returns nil unless asked for. DEBUGINFOD_URLS does not count:
// distributions set it for everyone, and a build ID tells a server what we run.
func newDebuginfod(c *cli.Context, log *slog.Logger) (*debuginfod.Client, error) {
	client, err := debuginfod.New(strings.Fields(strings.Join(c.StringSlice("debuginfod"), " ")), log)
	if err != nil {
		return nil, usageError{err}
	}
	return client, nil
}

// configure turns the shared flags into a resolver's settings. The cache must
// lie outside the given folders, and the first of them, the source, is searched
// for debug files too.
func configure(c *cli.Context, log *slog.Logger, lockTimeout time.Duration, folders ...string) (config resolve.Config, err error) {
	config.Log = log
	if config.Roots, err = debugRoots(c); err != nil {
		return config, err
	}
	if len(folders) > 0 && !slices.Contains(config.Roots, folders[0]) {
		config.Roots = append(config.Roots, folders[0])
	}
	if config.Debuginfod, err = newDebuginfod(c, log); err != nil {
		return config, err
	}
	if location := c.String("remote-cache"); location != "" {
		if config.Remote, err = remote.Open(location, log); err != nil {
			return config, usageError{err}
		}
	}
	dir, err := cacheDir(c)
	if err != nil {
		log.Warn("there is no cache, so answers come uncached", "error", err)
		return config, nil
	}
	for _, folder := range folders {
		if access.Within(cache.StoreDir(dir), folder) {
			return config, fmt.Errorf("the cache %s is inside %s, which gsymfs does not write to; choose another with --cache", dir, folder)
		}
	}
	config.Store, err = openStore(c, dir, cache.Options{LockTimeout: lockTimeout, Log: log})
	return config, err
}

// withResolver runs a command that needs answers, and then lets its writes and uploads finish.
func withResolver(c *cli.Context, run func(*resolve.Resolver) error, folders ...string) error {
	config, err := configure(c, newLogger(c, os.Stderr), 0, folders...)
	if err != nil {
		return err
	}
	r := resolve.New(config)
	defer r.Close() // a cache's failure is logged, and fails no answer
	return run(r)
}

// sourceDir checks a SOURCE argument, and returns it without links.
func sourceDir(path string) (string, error) {
	if info, err := new(access.Policy).Stat(path); err != nil {
		return "", about(path, err)
	} else if !info.IsDir() {
		return "", fmt.Errorf("%s: the source must be a folder", path)
	}
	return access.Real(path)
}

func newCatalog(source string, r *resolve.Resolver) *catalog.Catalog {
	return &catalog.Catalog{Source: source, Access: &r.Access, Roots: r.Roots}
}
