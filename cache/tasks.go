package cache

import (
	"context"
	"errors"
	"os"

	"github.com/gsymfs/gsymfs/internal/child"
)

// The work that runs in a child process. Nothing else opens the database.
var (
	readTask = child.Task[query, result]{
		Name:   "gsymfs: read cache",
		Run:    runQuery,
		Errors: []error{errDatabase, errLockTimeout},
	}
	writeTask = child.Task[batch, []Entry]{
		Name:   "gsymfs: write cache",
		Run:    runBatch,
		Errors: []error{errDatabase, errLockTimeout},
		// perf kills its symbolizer as soon as it has its answers, which would otherwise never be cached.
		Outlives: true,
	}
	repairTask = child.Task[directory, string]{
		Name: "gsymfs: repair cache",
		Run:  runRepair,
	}
)

func init() {
	readTask.Serve()
	writeTask.Serve()
	repairTask.Serve()
}

// read runs a query in a child, which unpacks the query's entry into the file given.
func (s *Store) read(ctx context.Context, q query, into ...*os.File) (result, error) {
	if !s.dir.exists() {
		return result{}, nil
	}
	if err := s.readers.Acquire(ctx, 1); err != nil {
		return result{}, err
	}
	defer s.readers.Release(1)
	q.Dir = s.dir
	return withRepair(ctx, s, func() (result, error) { return readTask.Call(ctx, q, into...) })
}

// write applies a batch in a child, and returns the entries that it evicted.
func (s *Store) write(ctx context.Context, b batch) ([]Entry, error) {
	b.Dir = s.dir
	return withRepair(ctx, s, func() ([]Entry, error) { return writeTask.Call(ctx, b, b.files...) })
}

// withRepair makes a call, and again after a repair if damage could explain its failure.
func withRepair[Reply any](ctx context.Context, s *Store, call func() (Reply, error)) (Reply, error) {
	reply, err := call()
	if !errors.Is(err, errDatabase) && !errors.Is(err, child.ErrCrashed) {
		return reply, err
	}
	damage, err := repairTask.Call(ctx, s.dir)
	if damage != "" {
		s.warn("the cache is damaged, and starts afresh", damage)
	}
	if err != nil {
		return reply, err
	}
	return call()
}
