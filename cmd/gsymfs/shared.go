package main

import (
	"io"
	"log/slog"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/convert/locate"
)

// sharedFlags returns the flags that every command takes, after its own.
func sharedFlags(own ...cli.Flag) []cli.Flag {
	env := func(name string) []string { return []string{"GSYMFS_" + name} }
	if os.Getenv("GSYMFS_DEBUG_DIR") == "" { // scripts empty a variable to mean the default, and not to drop it
		_ = os.Unsetenv("GSYMFS_DEBUG_DIR") // the name is valid
	}
	return append(own,
		&cli.StringFlag{
			Name: "cache", EnvVars: env("CACHE"), Usage: "keep conversions in `DIR`",
			DefaultText: "~/.cache/gsymfs", TakesFile: true,
		},
		&cli.StringFlag{
			Name: "cache-size", EnvVars: env("CACHE_SIZE"), Usage: "let the cache take `SIZE` on disk",
			DefaultText: "10GiB, or a larger size that it was given before",
		},
		&cli.StringSliceFlag{
			Name: "debug-dir", EnvVars: env("DEBUG_DIR"), Usage: "look for debug files in `DIR` too; repeatable; an empty one drops " + locate.DefaultRoot,
			KeepSpace: true,
		},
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

func newLogger(c *cli.Context, to io.Writer) *slog.Logger {
	level := slog.LevelWarn
	if c.Bool("verbose") {
		level = slog.LevelInfo
	}
	return slog.New(slog.NewTextHandler(to, &slog.HandlerOptions{Level: level}))
}
