package resolve

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/cache/remote"
	"github.com/gsymfs/gsymfs/internal/child"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/shortage"
)

func (l *loader) store(key cache.Key, m *module.Module) {
	if l.Store != nil {
		l.Store.Put(key, filepath.Base(l.b.Path), m.Entry().File())
	}
}

// fromStore returns nil for a miss.
func (l *loader) fromStore(key cache.Key) *module.Module {
	if l.Store == nil {
		return nil
	}
	start := time.Now()
	data, err := module.Map(l.Store.Get(l.ctx, key))
	l.noteUnread(err)
	m := parseEntry(data)
	if m != nil {
		l.Stats.CacheHits.Done(start)
	}
	return m
}

func (l *loader) notes(names ...string) map[string][]byte {
	if l.Store == nil {
		return nil
	}
	notes, err := l.Store.Notes(l.ctx, names...)
	l.noteUnread(err)
	return notes
}

func (r *Resolver) putNote(name string, value []byte, life time.Duration) {
	if r.Store != nil {
		r.Store.PutNote(name, value, life)
	}
}

func (l *loader) noteUnread(err error) {
	if shortage.Is(err) {
		l.unread = fmt.Errorf("the cache may have its debug data, but reading it %w: %w", child.ErrLost, err)
	}
}

// A getter is [remote.Bucket.Get] or [remote.Bucket.GetSoon].
type getter func(*remote.Bucket, context.Context, string) (*os.File, error)

// fromBucket returns no module and no error for a miss. A hit is stored locally.
func (l *loader) fromBucket(v version, key cache.Key, get getter) (*module.Module, error) {
	if l.Remote == nil {
		return nil, nil
	}
	start := time.Now()
	data, err := module.Map(get(l.Remote, l.ctx, v.entryName(key)))
	m := parseEntry(data)
	if m != nil {
		l.Stats.RemoteHits.Done(start)
		l.store(key, m)
	}
	return m, err
}

func parseEntry(data *module.Sealed) *module.Module {
	if data == nil {
		return nil
	}
	m, _ := module.FromEntry(data) // one that does not parse is a miss too
	return m
}
