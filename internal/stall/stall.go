// Package stall lets a caller give up on a file system that does not answer.
//
// A system call cannot be cancelled, so it is left behind with its thread. To
// keep those few, each call holds a lock on its key until it ends. Unlike with
// singleflight, calls never share a result, so none is older than its caller's arrival.
package stall

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

// ErrTimeout means that a call, or an earlier one with its key, has outlasted the timeout.
var ErrTimeout = errors.New("the file system does not answer")

// A Group is a set of calls under way. The zero Group is ready, and safe for concurrent use.
type Group[K comparable] struct {
	calls sync.Map // from K to *call
}

type call struct {
	started  time.Time
	done     chan struct{}
	panicked string // the value and the stack, if it did
}

// Do runs work when no other call has its key, and returns its result, unless ctx
// ends or the timeout passes first. A timeout of 0 is none.
func Do[K comparable, T any](ctx context.Context, g *Group[K], key K, timeout time.Duration, work func() (T, error)) (T, error) {
	var none T
	c, err := g.lock(ctx, key, timeout)
	if err != nil {
		return none, err
	}
	var result T
	var workErr error
	go func() {
		defer g.unlock(key, c)
		result, workErr = work()
	}()
	if err := c.wait(ctx, timeout); err != nil {
		return none, err
	}
	if c.panicked != "" {
		panic(c.panicked) // where the caller can recover from it
	}
	return result, workErr
}

// lock waits until the key is free, and takes it.
func (g *Group[K]) lock(ctx context.Context, key K, timeout time.Duration) (*call, error) {
	for {
		c := &call{started: time.Now(), done: make(chan struct{})}
		earlier, taken := g.calls.LoadOrStore(key, c)
		if !taken {
			return c, nil
		}
		if err := earlier.(*call).wait(ctx, timeout); err != nil {
			return nil, err
		}
	}
}

// unlock frees the key. It must be deferred, so that it can recover from a panic of the call.
func (g *Group[K]) unlock(key K, c *call) {
	if p := recover(); p != nil {
		c.panicked = fmt.Sprintf("%v\n%s", p, debug.Stack())
	}
	g.calls.Delete(key)
	close(c.done)
}

// wait counts the timeout from the start of the call, so that those who come
// after it has passed fail at once.
func (c *call) wait(ctx context.Context, timeout time.Duration) error {
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout - time.Since(c.started))
	}
	select {
	case <-c.done:
		return nil
	case <-expired:
		return ErrTimeout
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
