package parallel

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A gauge records how many calls of work were ever under way at once.
type gauge struct {
	mu        sync.Mutex
	now, peak int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.peak = max(g.peak, g.now)
}

func (g *gauge) work() {
	g.add(1)
	time.Sleep(time.Second)
	g.add(-1)
}

func withCores(t *testing.T, cores int) {
	t.Helper()
	runtime.GOMAXPROCS(cores)
	t.Cleanup(runtime.SetDefaultGOMAXPROCS)
}

func TestPoolBoundsTasksAndWorkersTogether(t *testing.T) {
	withCores(t, 8)
	for size := 1; size <= 4; size++ {
		synctest.Test(t, func(t *testing.T) {
			var g gauge
			pool := NewPool(size)
			for range 5 {
				pool.Go(g.work)
			}
			err := pool.Run(t.Context(), func(context.Context) error {
				g.work()
				var task sync.WaitGroup
				task.Add(1)
				pool.Go(func() {
					defer task.Done()
					g.work()
				})
				task.Wait()
				return nil
			})
			if err != nil || g.peak != size {
				t.Errorf("a pool of %d ran %d at once; error %v", size, g.peak, err)
			}
		})
	}
}

func TestPoolHasNoMoreWorkersThanCores(t *testing.T) {
	withCores(t, 4)
	synctest.Test(t, func(t *testing.T) {
		var g gauge
		err := NewPool(1000).Run(t.Context(), func(context.Context) error {
			g.work()
			return nil
		})
		if err != nil || g.peak != 4 {
			t.Errorf("it ran %d at once; error %v", g.peak, err)
		}
	})
}

func TestFirstErrorStopsTheOtherWorkers(t *testing.T) {
	withCores(t, 4)
	synctest.Test(t, func(t *testing.T) {
		failure := errors.New("the first")
		failures := make(chan error, 1)
		failures <- failure
		err := NewPool(4).Run(t.Context(), func(ctx context.Context) error {
			select {
			case err := <-failures:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		if !errors.Is(err, failure) {
			t.Errorf("got %v", err)
		}
	})
}

func TestDealGivesEachNumberOnceUntilTheContextEnds(t *testing.T) {
	withCores(t, 4)
	taken := make([]atomic.Int32, 1000)
	take := func(_ context.Context, numbers iter.Seq[int]) error {
		for i := range numbers {
			taken[i].Add(1)
		}
		return nil
	}
	if err := NewPool(4).Deal(t.Context(), len(taken), take); err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := NewPool(4).Deal(ended, len(taken), take); !errors.Is(err, context.Canceled) {
		t.Errorf("after its context had ended, it gave %v", err)
	}
	for i := range taken {
		if times := taken[i].Load(); times != 1 {
			t.Fatalf("%d was taken %d times", i, times)
		}
	}
}

func TestRunsKeepOrderAndTheirBound(t *testing.T) {
	withCores(t, 4)
	items := make([]int, 100)
	for i := range items {
		items[i] = i
	}
	for jobs, want := range map[int]int{0: 4, 1: 1, 3: 3, 64: 4} {
		synctest.Test(t, func(t *testing.T) {
			var g gauge
			runs := Runs(jobs, items, func(run []int) []int {
				g.work()
				return run
			})
			if g.peak != want || !slices.Equal(slices.Concat(runs...), items) {
				t.Errorf("%d jobs ran %d at once, want %d; the runs are %v", jobs, g.peak, want, runs)
			}
		})
	}
}
