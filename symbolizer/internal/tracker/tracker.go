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

func (r *record[V]) isRecent(arrival time.Time) bool { return arrival.Sub(r.checked) < Recheck }

// New returns a Tracker that gets each value, and the files that it depends on, from load.
func New[K, V comparable](load func(K) (V, *Watch)) *Tracker[K, V] {
	records, _ := lru.New[K, record[V]](maxRecords) // fails only for a size below 1
	return &Tracker[K, V]{load: load, records: records}
}

// Get returns a fresh value. Callers who arrive together share one load, which runs
// on a goroutine of its own: the end of ctx ends only this caller's wait.
// If there is nothing to wait for, Get does not use ctx.
func (t *Tracker[K, V]) Get(ctx context.Context, key K) (V, error) {
	arrival := time.Now()
	if r, ok := t.recent(key, arrival); ok {
		return r.value, nil
	}
	for {
		loaded := t.loads.DoChan(fmt.Sprintf("%#v", key), func() (any, error) { return t.refresh(key), nil })
		select {
		case result := <-loaded:
			// A load that began long before this caller may have missed a change.
			if r := result.Val.(record[V]); r.isRecent(arrival) {
				return r.value, nil
			}
		case <-ctx.Done():
			var none V
			return none, context.Cause(ctx)
		}
	}
}

// Peek returns the value that Get would, if that takes no load.
func (t *Tracker[K, V]) Peek(key K) (value V, ok bool) {
	r, ok := t.current(key)
	return r.value, ok
}

// Forget makes the next Get load a key again, unless its value has already been replaced.
func (t *Tracker[K, V]) Forget(key K, value V) {
	if r, ok := t.records.Peek(key); ok && r.value == value {
		t.records.Remove(key)
	}
}

// recent returns the record for a key if it is fresh without a look at its files.
func (t *Tracker[K, V]) recent(key K, arrival time.Time) (record[V], bool) {
	r, ok := t.records.Get(key)
	return r, ok && r.isRecent(arrival) && !r.watch.expired(arrival)
}

// current returns the record for a key if it is fresh, and looks at its files if need be.
func (t *Tracker[K, V]) current(key K) (record[V], bool) {
	now := time.Now()
	r, ok := t.recent(key, now)
	if ok {
		return r, true
	}
	if r.watch == nil || r.watch.expired(now) || !r.watch.sameContent() {
		return record[V]{}, false
	}
	r.checked = now
	t.records.Add(key, r)
	return r, true
}

func (t *Tracker[K, V]) refresh(key K) record[V] {
	if r, ok := t.current(key); ok {
		return r
	}
	value, watch := t.load(key)
	watch.opened = nil // the files are closed, and need not be kept from the collector
	r := record[V]{value: value, watch: watch, checked: watch.checked}
	t.records.Add(key, r)
	return r
}
