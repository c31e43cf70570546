package main

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/cache/remote"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// searchOptions turns the flags that say where debug files are into the engine's options.
//
// DEBUGINFOD_URLS does not count: distributions set it for everyone, and a build ID tells a server what we run.
func searchOptions(c *cli.Context, log *slog.Logger) symbolizer.Options {
	dirs := debugDirs(c)
	for _, dir := range dirs {
		// An absolute one may be a container's, or be set for all machines alike.
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && !filepath.IsAbs(dir) {
			printError("warning: the debug folder %s does not exist", dir)
		}
	}
	return symbolizer.Options{
		DebugDirs:  dirs,
		Debuginfod: strings.Fields(strings.Join(c.StringSlice("debuginfod"), " ")),
		Isolate:    true,
		Log:        log,
	}
}

// debugDirs returns the folders that are given, and then the default unless an empty one is among them.
// As for gdb, one value may list several with colons.
func debugDirs(c *cli.Context) []string {
	dirs := []string{} // to the engine, nil would mean the default
	keepsDefault := true
	for _, list := range c.StringSlice("debug-dir") {
		for dir := range strings.SplitSeq(list, string(filepath.ListSeparator)) {
			if dir == "" {
				keepsDefault = false
			} else {
				dirs = append(dirs, dir)
			}
		}
	}
	if keepsDefault {
		dirs = append(dirs, locate.DefaultRoot)
	}
	return dirs
}

// engineOptions is searchOptions with the two caches.
func engineOptions(c *cli.Context, store cache.Options) (symbolizer.Options, error) {
	options := searchOptions(c, store.Log)
	if location := c.String("remote-cache"); location != "" {
		bucket, err := remote.Open(location, store.Log)
		if err != nil {
			return options, usageError{err}
		}
		options.Bucket = bucket
	}
	dir, err := cacheDir(c)
	if err != nil {
		store.Log.Warn("there is no cache, so answers come uncached", "error", err)
		return options, nil
	}
	options.Cache, err = openStore(c, dir, store)
	return options, err
}

// commandOptions is engineOptions for a command that answers, logs to standard error, and leaves its cache writes behind.
// It also seeks debug data in the paths that the command searches.
func commandOptions(c *cli.Context, searched ...string) (symbolizer.Options, error) {
	detach := os.Getpid() != 1 // the end of a container's first process kills the rest
	options, err := engineOptions(c, cache.Options{Detach: detach, Log: newLogger(c, messages)})
	options.Batch = true
	options.LazyGSYM = true
	options.Early = options.Bucket == nil // a bucket may have the whole conversion, or else wants it
	return options.WithDebugDirs(searched...), err
}

// withSymbolizer runs a command that needs answers, and then lets its uploads finish.
func withSymbolizer(options symbolizer.Options, run func(*symbolizer.Symbolizer) error) error {
	s, err := symbolizer.New(options)
	if err != nil {
		return err
	}
	defer s.Close() // a cache's failure is logged, and fails no answer
	return run(s)
}

// withBinary runs a command on all of one binary or .gsym file, after printing its warnings.
func withBinary(c *cli.Context, path string, run func(*symbolizer.Binary) error) error {
	options, err := commandOptions(c)
	if err != nil {
		return err
	}
	return withSymbolizer(options, func(s *symbolizer.Symbolizer) error {
		b, err := s.OpenWhole(c.Context, targetOf(c, path))
		if err != nil {
			return about(path, err)
		}
		defer b.Close()
		printWarnings(path, b.Info().Warnings)
		return run(b)
	})
}

func targetOf(c *cli.Context, path string) symbolizer.Target {
	return symbolizer.Target{Path: path, Arch: c.String("arch")}
}

func printWarnings(path string, warnings []string) {
	for _, warning := range warnings {
		printError("%s: warning: %s", path, warning)
	}
}
