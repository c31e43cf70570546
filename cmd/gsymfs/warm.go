package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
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

// A tally is the progress of one run of warm.
type tally struct {
	bar      *progress
	uploaded atomic.Int64

	mu                  sync.Mutex
	origins             map[symbolizer.Origin]int
	done, total, failed int
}

func warm(c *cli.Context) error {
	args, err := arguments(c, 1, 1)
	if err != nil {
		return err
	}
	source, err := symbolizer.RealSource(args[0])
	if err != nil {
		return err
	}
	t := &tally{bar: newProgress("warming", true), origins: map[symbolizer.Origin]int{}}
	s, err := t.newSymbolizer(c, source)
	if err != nil {
		t.bar.close()
		return err
	}
	t.openAll(c.Context, s, t.binariesIn(s, source))
	storeErr := s.Close()
	t.bar.close()

	fmt.Printf("%s: %d converted, %d already cached, %d fetched, %d failed; %d uploaded\n",
		english.Plural(t.total, "binary", "binaries"),
		t.origins[symbolizer.Converted], t.origins[symbolizer.Cached], t.origins[symbolizer.Fetched], t.failed, t.uploaded.Load())
	if storeErr != nil {
		return fmt.Errorf("not everything was stored: %w", storeErr)
	}
	if t.failed > 0 {
		return reported(exitFailed)
	}
	return nil
}

func (t *tally) newSymbolizer(c *cli.Context, source string) (*symbolizer.Symbolizer, error) {
	store := cache.Options{LockTimeout: warmLockTimeout, Log: newLogger(c, t.bar.errors())}
	options, err := engineOptions(c, store)
	if err != nil {
		return nil, err
	}
	if options.Cache == nil && options.Bucket == nil {
		return nil, errors.New("there is no cache to warm")
	}
	options.Republish = true
	options.Observe = func(e symbolizer.Event) {
		if e.Kind == symbolizer.EventUpload {
			t.uploaded.Add(1)
		}
	}
	return symbolizer.New(options.WithDebugDirs(source))
}

func (t *tally) binariesIn(s *symbolizer.Symbolizer, source string) (targets []symbolizer.Target) {
	catalog, err := s.Catalog(source)
	if err != nil {
		t.fail(err)
		return nil
	}
	for e, err := range catalog.Walk() {
		if err != nil {
			t.fail(err)
		} else if !e.IsGSYM {
			targets = append(targets, e.Target)
		}
	}
	// This leaves the index of IDs in the cache.
	if _, err := catalog.Builds(); err != nil {
		t.fail(err)
	}
	return targets
}

func (t *tally) openAll(ctx context.Context, s *symbolizer.Symbolizer, targets []symbolizer.Target) {
	t.total = len(targets)
	t.bar.set(0, int64(t.total))
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0)) // some wait for a cache while others convert
	for _, target := range targets {
		group.Go(func() error {
			t.add(openChecked(ctx, s, target))
			return nil
		})
	}
	_ = group.Wait() // each failure has been counted
}

// openChecked reads all of a binary's entry, so that a damaged one is replaced.
func openChecked(ctx context.Context, s *symbolizer.Symbolizer, target symbolizer.Target) (*symbolizer.Binary, error) {
	b, err := s.Open(ctx, target)
	if err != nil {
		return nil, err
	}
	if _, err := b.GSYM(); err != nil {
		b.Close()
		return nil, fmt.Errorf("%s: %w", target.Path, err)
	}
	return b, nil
}

// add counts the outcome of opening one binary, and closes it.
func (t *tally) add(b *symbolizer.Binary, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.done++
	t.bar.set(int64(t.done), int64(t.total))
	if err != nil {
		t.fail(err)
		return
	}
	defer b.Close()
	info := b.Info()
	if info.Unfetched != nil {
		t.fail(fmt.Errorf("%s: its debug data was not fetched: %w", info.Target.Path, info.Unfetched))
		return
	}
	t.origins[info.Origin]++
	if t.bar == nil {
		fmt.Printf("%s\t%s\n", info.Origin, names.Text(info.Target.Path))
	}
}

func (t *tally) fail(err error) {
	t.failed++
	fmt.Fprintln(t.bar.errors(), "gsymfs:", names.Text(err.Error()))
}
