// Package stats counts what a process has done.
package stats

import (
	"sync/atomic"
	"time"
)

// Stats holds a counter for each kind of event. The zero value is ready to use.
type Stats struct {
	Conversions, CacheHits, RemoteHits, Downloads, Uploads, Lookups, Errors Counter
}

// A Named is a counter with the name and meaning that users see.
type Named struct {
	*Counter
	Name, Help string
}

// All lists the counters.
func (s *Stats) All() []Named {
	return []Named{
		{&s.Conversions, "conversions", "Conversions run, whether or not they succeeded."},
		{&s.CacheHits, "cache_hits", "Conversions read from the local cache."},
		{&s.RemoteHits, "remote_hits", "Conversions read from the remote cache."},
		{&s.Downloads, "downloads", "Debug files fetched from debuginfod."},
		{&s.Uploads, "uploads", "Conversions sent to the remote cache."},
		{&s.Lookups, "lookups", "Addresses looked up, found or not."},
		{&s.Errors, "errors", "Binaries that could not be read or converted."},
	}
}

// A Counter counts events.
type Counter struct {
	count atomic.Int64
	// Observe, if set before the first event, is told how long each took.
	Observe func(seconds float64)
}

// Done counts an event that began at start.
func (c *Counter) Done(start time.Time) {
	c.count.Add(1)
	if c.Observe != nil {
		c.Observe(time.Since(start).Seconds())
	}
}

// Count returns the number of events so far.
func (c *Counter) Count() int64 { return c.count.Load() }
