package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/gsymfs/gsymfs/internal/catalog"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

func warmCommand() *cli.Command {
	return &cli.Command{
		Name: "warm", ArgsUsage: "SOURCE", Usage: "convert a folder of binaries ahead of time",
		Description: `Skips what is cached, and uploads what a remote cache lacks. It goes on past a bad file,
and exits 1 if anything could not be converted, fetched or stored.

   gsymfs warm ./release --remote-cache s3://symbols/gsymfs`,
		Flags:  sharedFlags(),
		Action: warm,
	}
}

// warmLockTimeout is long because storing is all that warm is for. It only
// ends the wait for a process that has stalled with the cache locked.
const warmLockTimeout = 5 * time.Minute

// A warming is the tally of one run.
type warming struct {
	bar *progress

	mu                  sync.Mutex
	origins             map[resolve.Origin]int
	done, total, failed int
}

func warm(c *cli.Context) error {
	args, err := arguments(c, 1, 1)
	if err != nil {
		return err
	}
	source, err := sourceDir(args[0])
	if err != nil {
		return err
	}
	w := &warming{bar: newProgress("warming", true), origins: map[resolve.Origin]int{}}
	config, err := configure(c, newLogger(c, w.bar.errors()), warmLockTimeout, source)
	if err == nil && config.Store == nil && config.Remote == nil {
		err = errors.New("there is no cache to warm")
	}
	if err != nil {
		w.bar.close()
		return err
	}
	config.Republish = true
	r := resolve.New(config)
	w.run(c.Context, newCatalog(source, r), r)
	storeErr := r.Close()
	w.bar.close()

	fmt.Printf("%d binaries: %d converted, %d already cached, %d fetched, %d failed; %d uploaded\n", w.total,
		w.origins[resolve.Converted], w.origins[resolve.Cached], w.origins[resolve.Fetched], w.failed, r.Stats.Uploads.Count())
	if storeErr != nil {
		return fmt.Errorf("not everything was stored: %w", storeErr)
	} else if w.failed > 0 {
		return reported(exitFailed)
	}
	return nil
}

func (w *warming) run(ctx context.Context, source *catalog.Catalog, r *resolve.Resolver) {
	var targets []resolve.Target
	for e, err := range source.Walk() {
		if err != nil {
			w.fail(err)
		} else if !e.IsGSYM() {
			targets = append(targets, e.Target)
		}
	}
	w.total = len(targets)
	w.bar.set(0, int64(w.total))
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0)) // some wait for a cache while others convert
	for _, target := range targets {
		group.Go(func() error {
			b, err := r.Open(ctx, target)
			if err == nil {
				b.Release()
				w.note(b)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		w.fail(err)
	}
}

func (w *warming) fail(err error) {
	w.failed++
	fmt.Fprintln(w.bar.errors(), "gsymfs:", names.Text(err.Error()))
}

func (w *warming) note(b *resolve.Binary) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done++
	w.bar.set(int64(w.done), int64(w.total))
	if b.Err != nil {
		w.fail(about(b.Path, b.Err))
		return
	}
	if b.Unfetched != nil {
		w.fail(fmt.Errorf("%s: its debug data was not fetched: %w", b.Path, b.Unfetched))
		return
	}
	w.origins[b.Origin]++
	if w.bar == nil {
		outcome := [...]string{resolve.Converted: "converted", resolve.Cached: "cached", resolve.Fetched: "fetched", resolve.Given: "given"}
		fmt.Printf("%s\t%s\n", outcome[b.Origin], names.Text(b.Path))
	}
}
