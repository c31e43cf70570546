package resolve

import (
	"cmp"
	"errors"
	"maps"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/internal/module"
)

// Bounds on what stays in memory. Modules that readers hold open come on top.
const (
	IdleTime    = 30 * time.Second
	mostModules = 256
	mostBytes   = 1 << 30
)

// A content is the outcome for one key, shared by every path with that content.
// The table is one of its module's holders.
type content struct {
	key    cache.Key
	ready  chan struct{} // closed once the next three are set
	module *module.Module
	origin Origin
	err    error

	used atomic.Int64 // since started
}

var started = time.Now()

func (c *content) touch() { c.used.Store(int64(time.Since(started))) }

func (c *content) idle() time.Duration { return time.Since(started) - time.Duration(c.used.Load()) }

func (c *content) isReady() bool {
	select {
	case <-c.ready:
		return true
	default:
		return false
	}
}

// obtain returns the content for a key with its module held, and whether this call produced it.
func (r *Resolver) obtain(key cache.Key, produce func() (*module.Module, Origin, error)) (c *content, made bool) {
	for {
		r.mu.Lock()
		if c = r.contents[key]; c == nil {
			break
		}
		r.mu.Unlock()
		<-c.ready
		// Another path's file may have changed under it; ours may not have.
		if c.touch(); c.module != nil && c.module.Hold() || c.module == nil && !errors.Is(c.err, errChanged) && !errors.Is(c.err, errGone) {
			return c, false
		}
	}
	c = &content{key: key, ready: make(chan struct{})}
	r.contents[key] = c
	r.mu.Unlock()

	c.module, c.origin, c.err = produce()
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.touch(); c.module != nil {
		c.module.Hold()
	} else if isTransient(c.err) || errors.Is(c.err, errGone) {
		delete(r.contents, key)
	}
	close(c.ready)
	r.trim()
	return c, true
}

// trim drops what is idle, and the least recently used beyond the bounds. The caller holds r.mu.
func (r *Resolver) trim() (dropped bool) {
	// A reader is between two steps of one open for far less than this.
	const grace = 250 * time.Millisecond
	type aged struct {
		*content
		idle time.Duration
	}
	var all []aged
	for _, c := range r.contents {
		if c.isReady() {
			all = append(all, aged{c, c.idle()})
		}
	}
	slices.SortFunc(all, func(a, b aged) int { return cmp.Compare(a.idle, b.idle) })
	size := 0
	for i, c := range all {
		if c.module != nil {
			size += len(c.module.Entry().Bytes())
		}
		if over := i >= mostModules || i > 0 && size > mostBytes; c.idle > IdleTime || over && c.idle > grace {
			delete(r.contents, c.key)
			if dropped = true; c.module != nil {
				c.module.Release()
			}
		}
	}
	return dropped
}

func (r *Resolver) releaseIdle() {
	tick := time.NewTicker(IdleTime / 6)
	defer tick.Stop()
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-tick.C:
		}
		r.mu.Lock()
		dropped := r.trim()
		maps.DeleteFunc(r.paths, func(_ Target, s *pathState) bool { return s.flight == nil && time.Since(s.used) > IdleTime })
		r.mu.Unlock()
		if dropped {
			debug.FreeOSMemory() // an idle process would not collect for minutes
		}
	}
}

// Modules returns how many conversions are in memory.
func (r *Resolver) Modules() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.contents)
}
