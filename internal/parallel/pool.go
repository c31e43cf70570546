package parallel

import (
	"context"
	"iter"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// A Pool bounds how many goroutines work at once on a job that has both
// background tasks and workers. The goroutine that made it counts as one.
//
// A worker may start a task and wait for it. That cannot deadlock, as it would
// under [errgroup.Group.SetLimit], because a task never waits for its turn.
type Pool struct {
	size  int
	spare *semaphore.Weighted // the goroutines allowed besides the first
}

// NewPool returns a pool of so many goroutines, but no more than one for each
// core, which is also what zero means.
func NewPool(size int) *Pool {
	cores := runtime.GOMAXPROCS(0)
	if size <= 0 || size >= cores {
		// The runtime keeps this bound, and also gives a waiting worker's core to a task.
		return &Pool{size: cores, spare: semaphore.NewWeighted(math.MaxInt64)}
	}
	return &Pool{size: size, spare: semaphore.NewWeighted(int64(size - 1))}
}

// Go runs task in the background if there is room, and otherwise before it returns.
func (p *Pool) Go(task func()) {
	if !p.spare.TryAcquire(1) {
		task()
		return
	}
	go func() {
		defer p.spare.Release(1)
		task()
	}()
}

// Deal is [Pool.Run] for calls that take the numbers from 0 to n-1 in turn, until their context ends.
func (p *Pool) Deal(ctx context.Context, n int, work func(ctx context.Context, numbers iter.Seq[int]) error) error {
	var next atomic.Int64
	return p.Run(ctx, func(ctx context.Context) error {
		return work(ctx, func(yield func(int) bool) {
			for ctx.Err() == nil {
				i := int(next.Add(1) - 1)
				if i >= n || !yield(i) {
					return
				}
			}
		})
	})
}

// Run calls work as many times as the pool's size, each as soon as there is
// room, and waits for all. The calls should take their items from one queue. The
// first error ends the context of the others, and is the result.
func (p *Pool) Run(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	run := func() {
		if err := work(ctx); err != nil {
			cancel(err)
		}
	}
	var wg sync.WaitGroup
	for range p.size - 1 {
		wg.Go(func() {
			if p.spare.Acquire(ctx, 1) == nil {
				defer p.spare.Release(1)
				run()
			}
		})
	}
	run()
	wg.Wait()
	return context.Cause(ctx)
}
