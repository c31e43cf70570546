// Package parallel shares a loop among the cores.
package parallel

import (
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Runs splits items into one run for each core, calls work on all of them at
// once, and returns the results in order. If jobs is positive, it uses no more cores than that.
func Runs[In, Out any](jobs int, items []In, work func(run []In) Out) []Out {
	cores := runtime.GOMAXPROCS(0)
	if jobs > 0 {
		cores = min(cores, jobs)
	}
	runs := slices.Collect(slices.Chunk(items, len(items)/cores+1))
	results := make([]Out, len(runs))
	var wg sync.WaitGroup
	for i, run := range runs {
		if i == len(runs)-1 {
			results[i] = work(run) // the caller takes a share
		} else {
			wg.Go(func() { results[i] = work(run) })
		}
	}
	wg.Wait()
	return results
}

// For calls work for 0 to n-1, and returns the first error. Each core takes
// every so-many-th index, with a state of its own from start.
func For[State any](n int, start func() State, work func(state State, i int) error) error {
	var group errgroup.Group
	cores := runtime.GOMAXPROCS(0)
	for first := range min(cores, n) {
		group.Go(func() error {
			state := start()
			for i := first; i < n; i += cores {
				if err := work(state, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// Each is [For] without a state.
func Each(n int, work func(i int) error) error {
	return For(n, func() struct{} { return struct{}{} }, func(_ struct{}, i int) error { return work(i) })
}
