package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/metrics"
	"github.com/gsymfs/gsymfs/fs"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

// stallTimeout is how long a folder in the source may hold up its siblings.
const stallTimeout = 2 * time.Second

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
	source, err := sourceDir(args[0])
	if err != nil {
		return err
	}
	point, err := access.Real(args[1])
	if err != nil {
		return err
	}
	log := newLogger(c, detached.logWriter())
	config, err := configure(c, log, 0, source, point)
	if err != nil {
		return err
	}
	config.Access = access.Policy{Mount: point, Public: c.Bool("allow-other"), Roots: config.Roots}
	config.OnFailure = func(t resolve.Target, err error) { log.Warn("cannot convert", "path", t.Path, "error", err) }
	r := resolve.New(config)
	defer r.Close() // a cache's failure is logged, and fails no answer

	if address := c.String("metrics"); address != "" {
		server, err := metrics.Serve(address, &r.Stats)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Losing the terminal, or whoever reads the log, must not leave a dead mount.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP)
	binaries := newCatalog(source, r)
	binaries.Timeout = stallTimeout
	server, err := fs.Mount(binaries, r)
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
