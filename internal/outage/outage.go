// Package outage keeps a server that is down, slow or wrong from costing more
// than one warning and one bounded wait.
package outage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"time"
)

// Rest is how long a server is left alone after it fails.
const Rest = time.Minute

const (
	// stride is how much must move within a Guard's patience for a transfer to count as alive.
	stride = 256 << 10
	// longest bounds a transfer that stays alive.
	longest = 10 * time.Minute
)

// A Guard watches the calls to one server. It is safe for concurrent use.
type Guard struct {
	Server   string // for messages, so free of secrets
	Patience time.Duration
	Log      *slog.Logger

	mu      sync.Mutex
	failure error // the last, if nothing has worked since
	retryAt time.Time
}

// A Progress is told of bytes as they move, by writing them to it.
type Progress struct {
	mu       sync.Mutex
	timer    *time.Timer
	patience time.Duration
	moved    int
}

func (p *Progress) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.moved += len(b); p.moved >= stride {
		p.moved = 0
		p.timer.Reset(p.patience)
	}
	return len(b), nil
}

// Do runs call, and cancels it if it stalls. Any error from it is an outage,
// during which Do returns that error without calling.
func (g *Guard) Do(ctx context.Context, call func(context.Context, *Progress) error) error {
	g.mu.Lock()
	failure, resting := g.failure, time.Now().Before(g.retryAt)
	g.mu.Unlock()
	if resting {
		return failure
	}

	limited, cancel := context.WithTimeoutCause(ctx, longest, fmt.Errorf("the transfer took longer than %v", longest))
	defer cancel()
	limited, stall := context.WithCancelCause(limited)
	defer stall(nil)
	timer := time.AfterFunc(g.Patience, func() { stall(fmt.Errorf("it is too slow: next to nothing came in %v", g.Patience)) })
	defer timer.Stop()

	err := call(limited, &Progress{timer: timer, patience: g.Patience})
	if err != nil && ctx.Err() != nil {
		return err
	}
	if err != nil && limited.Err() != nil {
		err = context.Cause(limited)
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // the URL can hold a secret
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil {
		if time.Now().After(g.retryAt) {
			g.failure = nil
		}
		return nil
	}
	if g.failure == nil {
		g.Log.Warn("a server cannot be used, and is left alone for a while", "server", g.Server, "error", err)
	}
	g.failure, g.retryAt = fmt.Errorf("%s: %w", g.Server, err), time.Now().Add(Rest)
	return g.failure
}
