package main

import (
	"os"
	"os/signal"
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

   gsymfs mount --daemon ./build /mnt/syms
   cat /mnt/syms/app/lookup/0x4010a0
   ls /mnt/syms/app/functions
   llvm-gsymutil /mnt/syms/app.gsym --address 0x4010a0`,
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
	source, err := access.RealDir(args[0])
	if err != nil {
		return err
	}
	point, err := access.Real(args[1])
	if err != nil {
		return err
	}
	log := newLogger(c, detached.logWriter())
	engine, err := engineOptions(c, cache.Options{Log: log}, source, point)
	if err != nil {
		return err
	}
	engine.Observe = func(e symbolizer.Event) {
		if e.Kind == symbolizer.EventFailure {
			log.Warn("cannot convert", "path", e.Err.Info.Target.Path, "error", e.Err.Err)
		}
	}
	options := fs.Options{Symbolizer: engine, AllowOther: c.Bool("allow-other")}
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
