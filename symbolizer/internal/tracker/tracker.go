// Package tracker remembers what paths led to, for as long as their files stay the same.
//
// There is one rule of freshness: a value answers a caller if its files were seen
// unchanged less than [Recheck] before the caller arrived, and it had not expired by
// then. Otherwise its files are looked at, and if they differ it is loaded again.
//
// A Tracker is safe for concurrent use.
package tracker

import (
	"context"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

// Recheck is how long a value is trusted without a look at its files.
const Recheck = time.Second

// maxRecords is well above what the pool keeps. To lose a record costs a search for debug files, not a conversion.
const maxRecords = 1024

// A Tracker holds the latest value for each key.
type Tracker[K, V comparable] struct {
	load    func(K) (V, *Watch)
	records *lru.Cache[K, record[V]]
	loads   singleflight.Group
}

type record[V any] struct {
	value   V
	watch   *Watch
	checked time.Time // when its files were last seen unchanged
}

// A demand is how fresh one caller needs a value to be.
type demand struct {
	arrival time.Time
	maxAge  time.Duration // of the last look at its files
}

func (r *record[V]) wasChecked(d demand) bool { return d.arrival.Sub(r.checked) < d.maxAge }

// New returns a Tracker that gets each value, and the files that it depends on, from load.
func New[K, V comparable](load func(K) (V, *Watch)) *Tracker[K, V] {
	records, _ := lru.New[K, record[V]](maxRecords) // fails only for a size below 1
	return &Tracker[K, V]{load: load, records: records}
}

// Get returns a fresh value. Callers who arrive together share one load, which runs
// on a goroutine of its own: the end of ctx ends only this caller's wait.
// If there is nothing to wait for, Get does not use ctx.
func (t *Tracker[K, V]) Get(ctx context.Context, key K) (V, error) {
	return t.get(ctx, key, demand{time.Now(), Recheck})
}

// GetNow is Get for a caller who knows of the file by other means, and so cannot take one that has just been replaced.
func (t *Tracker[K, V]) GetNow(ctx context.Context, key K) (V, error) {
	return t.get(ctx, key, demand{time.Now(), time.Nanosecond})
}

func (t *Tracker[K, V]) get(ctx context.Context, key K, d demand) (V, error) {
	if r, ok := t.records.Get(key); ok && r.wasChecked(d) && !r.watch.expired(d.arrival) {
		return r.value, nil
	}
	for ctx.Err() == nil {
		loaded := t.loads.DoChan(fmt.Sprintf("%#v", key), func() (any, error) { return t.refresh(key), nil })
		select {
		case result := <-loaded:
			// A load that began long before this caller may have missed a change.
			if r := result.Val.(record[V]); r.wasChecked(d) {
				return r.value, nil
			}
		case <-ctx.Done():
		}
	}
	var none V
	return none, context.Cause(ctx)
}

// Peek returns the value that Get would, if that takes no load. For [Recheck] it
// also returns one that has expired, so that a caller can learn why a load has just failed.
func (t *Tracker[K, V]) Peek(key K) (value V, ok bool) {
	r, ok := t.records.Get(key)
	if !ok || !r.wasChecked(demand{time.Now(), Recheck}) {
		r, ok = t.recheck(key)
	}
	return r.value, ok
}

// Forget makes the next Get load a key again, unless its value has already been replaced.
func (t *Tracker[K, V]) Forget(key K, value V) {
	if r, ok := t.records.Peek(key); ok && r.value == value {
		t.records.Remove(key)
	}
}

// recheck looks at the files of a key's record, and returns it if it still holds.
func (t *Tracker[K, V]) recheck(key K) (record[V], bool) {
	now := time.Now()
	r, ok := t.records.Get(key)
	if !ok || r.watch.expired(now) || !r.watch.sameContent() || r.watch.isOutdated() {
		return record[V]{}, false
	}
	r.checked = now
	t.records.Add(key, r)
	return r, true
}

func (t *Tracker[K, V]) refresh(key K) record[V] {
	if r, ok := t.recheck(key); ok {
		return r
	}
	value, watch := t.load(key)
	watch.opened = nil // the files are closed, and need not be kept from the collector
	r := record[V]{value: value, watch: watch, checked: watch.checked}
	t.records.Add(key, r)
	return r
}
