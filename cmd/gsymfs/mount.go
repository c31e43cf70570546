package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/metrics"
	"github.com/gsymfs/gsymfs/fs"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func mountCommand() *cli.Command {
	return &cli.Command{
		Name: "mount", ArgsUsage: "SOURCE MOUNTPOINT", Usage: "serve a folder of binaries as a file system",
		Description: `Serves until SIGINT, SIGTERM or an unmount. Each binary is converted when first read.
MOUNTPOINT is made if it is missing, and may lie in SOURCE. Its .gsymfs/help explains the tree.

   gsymfs mount --daemon . syms
   cat syms/app/lookup/0x4010a0
   ls syms/app/functions
   llvm-gsymutil syms/app.gsym --address 0x4010a0`,
		Flags: sharedFlags(
			switchFlag("daemon", "return once the mount answers, and serve in the background"),
			switchFlag("allow-other", "let all users read the mount, which then uses only files that they all can read"),
			&cli.StringFlag{Name: "metrics", Usage: "serve Prometheus metrics at `ADDRESS`, such as 127.0.0.1:9477"},
		),
		Action: mount,
	}
}

func mount(c *cli.Context) error {
	args, err := arguments(c, 2, 2)
	if err != nil {
		return err
	}
	detached := inheritDaemon()
	if c.Bool("daemon") && detached == nil {
		return startDaemon()
	}
	source, err := symbolizer.RealSource(args[0])
	if err != nil {
		return err
	}
	point, err := access.Real(args[1])
	if err != nil {
		return err
	}
	log := newLogger(c, detached.logWriter())
	engine, err := engineOptions(c, cache.Options{Log: log})
	if err != nil {
		return err
	}
	engine.Observe = func(e symbolizer.Event) {
		if e.Kind == symbolizer.EventFailure {
			log.Warn("cannot convert", "path", e.Err.Info.Target.Path, "error", e.Err.Err)
		}
	}
	options := fs.Options{Symbolizer: engine, AllowOther: c.Bool("allow-other")}
	if dir, err := cacheDir(c); err == nil { // or else there is no cache
		if err := checkCachePlace(dir, source, point); err != nil {
			return err
		}
		if holdsOnlyStore(dir) {
			options.Hidden = []string{dir}
		}
	}
	if address := c.String("metrics"); address != "" {
		server, err := metrics.Serve(address)
		if err != nil {
			return err
		}
		defer server.Close()
		options.Observe = server.Observe
	}
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Losing the terminal, or whoever reads the log, must not leave a dead mount.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP)
	server, err := fs.Mount(source, point, options)
	if err != nil {
		return err
	}
	if _, err := daemon.SdNotify(true, daemon.SdNotifyReady); err != nil {
		log.Warn("cannot tell systemd that the mount is ready", "error", err)
	}
	if err := detached.ready(); err != nil {
		log.Warn("cannot detach", "error", err)
	}
	return server.Serve(ctx)
}

func checkCachePlace(dir, source, point string) error {
	switch store := cache.StoreDir(dir); {
	case access.Within(store, point):
		return fmt.Errorf("the cache %s is inside the mount point %s; choose another with --cache", dir, point)
	case access.Within(source, store):
		return fmt.Errorf("the source %s is inside the cache", source)
	}
	return nil
}

// holdsOnlyStore reports whether a cache's folder has nothing of the user's in it.
func holdsOnlyStore(dir string) bool {
	entries, _ := os.ReadDir(dir) // one that is missing has nothing
	return !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != access.StoreName })
}

func unmountCommand() *cli.Command {
	return &cli.Command{
		Name: "unmount", ArgsUsage: "MOUNTPOINT", Usage: "remove a mount, also one whose server died",
		Description: "Programs that have files open in the mount can go on reading them.\n\n   gsymfs unmount /mnt/syms",
		Flags:       sharedFlags(),
		Action: func(c *cli.Context) error {
			args, err := arguments(c, 1, 1)
			if err != nil {
				return err
			}
			return fs.Unmount(args[0])
		},
	}
}
