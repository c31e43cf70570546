package source

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gsymfs/gsymfs/internal/child"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/shortage"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
	"github.com/gsymfs/gsymfs/symbolizer/internal/store"
)

// A Bucket is the remote cache; see symbolizer.Bucket.
type Bucket interface {
	Get(ctx context.Context, name string) (*os.File, error)
	GetSoon(ctx context.Context, name string) (*os.File, error)
	Put(ctx context.Context, name string, data []byte) (sent bool, err error)
	String() string
}

// A maker makes an entry that the local cache lacks.
type maker func() (*module.Module, Origin, error)

// entry returns the entry for a key from memory or the local cache, or else makes it.
// Processes that lack one entry take turns, so that all but the first find it cached.
func (a *attempt) entry(key pool.Key, patience time.Duration, create maker) (*Entry, Origin, error) {
	origin := Cached
	entry, err := a.modules.Get(key, func() (m *module.Module, err error) {
		if m := a.fromCache(key); m != nil {
			return m, nil
		}
		defer a.Cache.Lock(a.ctx, key, patience)()
		if m := a.fromCache(key); m != nil {
			return m, nil
		}
		m, origin, err = create()
		return m, err
	})
	return entry, origin, err
}

// cachedEntry returns the entry for a key from memory or a cache, or nil.
func (a *attempt) cachedEntry(v version, key pool.Key) (*Entry, Origin) {
	entry, origin, _ := a.entry(key, store.PatienceFor(0), func() (*module.Module, Origin, error) {
		m, err := a.fromBucket(v, key, usualTimeout)
		if m == nil {
			a.serverFailed(err)
			return nil, "", errNext
		}
		return m, Fetched, nil
	})
	return entry, origin
}

// fromCache returns nil for a miss. An entry that does not parse is one.
func (a *attempt) fromCache(key pool.Key) *module.Module {
	start := time.Now()
	content, err := a.Cache.Get(a.ctx, key)
	if content == nil {
		a.cacheFailed(err)
		return nil
	}
	source := &cachedSource{Source: content}
	pager, err := mmap.NewPager(source)
	if err != nil {
		a.cacheFailed(err)
		return nil
	}
	m, err := module.OpenEntry(pager, a.Module)
	if err != nil {
		a.cacheFailed(err)
		return nil
	}
	// Until now damage was a plain miss. A reload would have waited for this very load.
	source.fallbacks = a.fallbacks(a.target, key)
	a.Events.CacheHit(start)
	return m
}

// fromBucket returns no module for a miss, and the bucket's fault if there was one.
func (a *attempt) fromBucket(v version, key pool.Key, t timeout) (*module.Module, error) {
	start := time.Now()
	entry, err := a.getObject(v.entryName(key), t)
	if entry == nil {
		return nil, err
	}
	m, err := a.openAndStore(key, entry)
	if shortage.Is(err) {
		return nil, err
	}
	if m != nil {
		a.Events.BucketHit(start)
	}
	return m, nil
}

// A timeout says how long to wait for a slow bucket.
type timeout uint8

const (
	usualTimeout timeout = iota
	shortTimeout         // for what can be had without the bucket
)

// getObject returns nil if there is no such object, or no bucket.
func (a *attempt) getObject(name string, t timeout) (*os.File, error) {
	switch {
	case a.Bucket == nil:
		return nil, nil
	case t == shortTimeout && !a.Republish: // then nobody waits for an answer, and damage must be noticed
		return a.Bucket.GetSoon(a.ctx, name)
	}
	return a.Bucket.Get(a.ctx, name)
}

// openAndStore maps a new entry, gives it to the local cache if it parses, and closes its file.
func (a *attempt) openAndStore(key pool.Key, entry *os.File) (*module.Module, error) {
	defer entry.Close()
	region, err := mmap.Sealed(entry)
	if err != nil {
		return nil, err
	}
	m, err := module.OpenEntry(mmap.Loaded(region), a.Module)
	if err != nil {
		return nil, err
	}
	a.Cache.Put(key, filepath.Base(a.name()), entry)
	return m, nil
}

// readNotes returns those of the named notes that the local cache has.
func (a *attempt) readNotes(names ...string) map[string][]byte {
	notes, err := a.Cache.Notes(a.ctx, names...)
	a.cacheFailed(err)
	return notes
}

func (a *attempt) hasNote(name string) bool { return a.readNotes(name)[name] != nil }

// cacheFailed notes a shortage. That costs only time, unless the cache is the last
// place that could have the debug data. The cache has logged any other error.
func (a *attempt) cacheFailed(err error) {
	if shortage.Is(err) {
		a.unread = fmt.Errorf("the cache may have its debug data, but reading it %w: %w", child.ErrLost, err)
	}
}
