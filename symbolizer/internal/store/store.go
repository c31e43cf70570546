// Package store is the engine's side of the local cache: its interface, and
// the two kinds of thing that several packages keep there, values and digests.
package store

import (
	"context"
	"encoding/gob"
	"io"
	"os"
	"time"

	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
)

// A Cache is the local cache; see symbolizer.Cache.
type Cache interface {
	Get(ctx context.Context, key pool.Key) (mmap.Source, error)
	Lock(ctx context.Context, key pool.Key, patience time.Duration) (unlock func())
	Put(key pool.Key, label string, entry *os.File)
	Notes(ctx context.Context, names ...string) (map[string][]byte, error)
	PutNote(name string, value []byte, life time.Duration)
	Flush() error
}

// None is a Cache that is always empty.
var None Cache = none{}

type none struct{}

func (none) Get(context.Context, pool.Key) (mmap.Source, error)          { return nil, nil }
func (none) Lock(context.Context, pool.Key, time.Duration) func()        { return func() {} }
func (none) Put(pool.Key, string, *os.File)                              {}
func (none) Notes(context.Context, ...string) (map[string][]byte, error) { return nil, nil }
func (none) PutNote(string, []byte, time.Duration)                       {}
func (none) Flush() error                                                { return nil }

// PatienceFor returns how long to wait for another process that is at work on some bytes
// of input. It is several times what converting them takes, since the machine may be busy.
func PatienceFor(size int64) time.Duration {
	const bytesPerSecond = 16 << 20
	return time.Duration(5+size/bytesPerSecond) * time.Second
}

// GetValue returns what [PutValue] has stored. An entry that is damaged is a miss.
func GetValue[T any](ctx context.Context, cache Cache, key pool.Key) (value T, ok bool) {
	content, _ := cache.Get(ctx, key) // the cache has logged its error
	if content == nil {
		return value, false
	}
	defer content.Close()
	var decoded T
	if gob.NewDecoder(io.NewSectionReader(content, 0, content.Size())).Decode(&decoded) != nil {
		return value, false
	}
	return decoded, true
}

// PutValue stores something that is too large for a note, and can be made again if it is lost.
func PutValue(cache Cache, key pool.Key, label string, value any) {
	if cache == None {
		return
	}
	entry, err := mmap.Fill(func(f *os.File) error { return gob.NewEncoder(f).Encode(value) })
	if err == nil {
		cache.Put(key, label, entry)
		entry.Close()
	}
}
