// Package cache keeps conversions on disk, in badger, by the hash of their inputs.
//
// Deleting the cache costs time and nothing else. An entry becomes visible only
// when it is whole, and is checked by hash on every read; one that is damaged,
// or from another version, is a miss. The least recently used (LRU) entries make
// room for new ones. Beside the entries the cache keeps notes: small values,
// by name, that expire.
//
// Any number of processes share one cache. Badger admits one writer or many
// readers, so each read or write takes a lock file, opens the database, and
// closes it again. If that fails, the cache is cleared only if its files prove
// to be damaged.
//
// Badger runs in a child process, because it panics on its own goroutines at a
// damaged table and faults at a full disk. The child is the calling program, run
// again; it does its work while this package is initialized, and never reaches main.
//
// A [Store] is safe for concurrent use.
package cache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/gsymfs/gsymfs/internal/mmap"
)

const (
	// A read gives up sooner than a write, since someone is waiting for it who
	// could convert most binaries in that time.
	defaultReadTimeout  = 3 * time.Second
	defaultWriteTimeout = 10 * time.Second

	// touchInterval is how stale an entry's time of use may get, which spares most hits a write.
	touchInterval = time.Minute
)

// A Key is the hash of everything that an entry was made from.
type Key = [32]byte

// An Entry describes something stored.
type Entry struct {
	Key    Key
	Label  string    // for people
	Size   int64     // of its content
	Stored int64     // its size on disk
	Used   time.Time // when it was last stored or read, to within a minute
}

// Options adjust a [Store]. The zero value gives the defaults.
type Options struct {
	// Capacity bounds the store's size on disk. If it is 0, the bound is
	// [DefaultCapacity], or a larger one that the directory was given before.
	Capacity int64
	// LockTimeout is how long reads and writes wait for the lock. If it is 0,
	// reads wait three seconds and writes ten.
	LockTimeout time.Duration
	// Log receives warnings. If it is nil, they are discarded.
	Log *slog.Logger
}

// A Store is a cache directory. It holds nothing open between calls, so it
// needs no closing; call [Store.Flush] before the program ends.
type Store struct {
	dir      directory
	readers  *semaphore.Weighted // bounds the children that read
	writes   *writeQueue
	log      *slog.Logger
	warnOnce sync.Once
}

// New returns the store in dir, which is made when first written to.
func New(dir string, options Options) (*Store, error) {
	if dir == "" {
		return nil, errors.New("the cache needs a folder")
	}
	if options.Capacity != 0 {
		if err := CheckCapacity(options.Capacity); err != nil {
			return nil, err
		}
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		dir: directory{
			Path:         StoreDir(dir),
			Capacity:     options.Capacity,
			ReadTimeout:  cmp.Or(options.LockTimeout, defaultReadTimeout),
			WriteTimeout: cmp.Or(options.LockTimeout, defaultWriteTimeout),
		},
		readers: semaphore.NewWeighted(int64(2 * runtime.NumCPU())),
		log:     cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
	}
	s.writes = newWriteQueue(s.writeQueued)
	return s, nil
}

// StoreDir returns the one folder in dir that a Store writes to, so that dir can hold other things too.
func StoreDir(dir string) string { return filepath.Join(dir, "gsymfs-store") }

// Get returns an entry in a sealed memory file, which the caller closes, or
// nil and no error for a miss. The store logs its first error, so a caller who
// can make the entry again may take an error for a miss.
func (s *Store) Get(ctx context.Context, key Key) (*os.File, error) {
	var found result
	f, err := mmap.Fill(func(f *os.File) (err error) {
		found, err = s.read(ctx, query{Entry: &key}, f)
		return err
	})
	if err != nil {
		s.warnUnusable(ctx, err)
		return nil, err
	}
	if len(found.Entries) == 0 {
		f.Close()
		return nil, nil
	}
	if time.Since(found.Entries[0].Used) > touchInterval {
		s.writes.touch(key)
	}
	return f, nil
}

// Put stores the content of entry in the background, and blocks only while many
// earlier entries are waiting. It keeps a descriptor of its own, so the caller may
// close entry at once, but must not change it. [Store.Flush] reports a failure.
func (s *Store) Put(key Key, label string, entry *os.File) {
	if err := s.writes.put(key, label, entry); err != nil {
		s.warnUnusable(context.Background(), err)
	}
}

// Notes returns the values of those named notes that exist.
func (s *Store) Notes(ctx context.Context, names ...string) (map[string][]byte, error) {
	if len(names) == 0 {
		return nil, nil
	}
	found, err := s.read(ctx, query{Notes: names})
	if err != nil {
		s.warnUnusable(ctx, err)
		return nil, err
	}
	return found.Notes, nil
}

// PutNote stores a copy of a small value in the background. It expires after life.
func (s *Store) PutNote(name string, value []byte, life time.Duration) {
	s.writes.putNote(note{Name: name, Value: bytes.Clone(value), Life: life})
}

// List returns every entry, the most recently used first.
func (s *Store) List(ctx context.Context) ([]Entry, error) {
	found, err := s.read(ctx, query{All: true})
	return found.Entries, err
}

// Prune removes the entries last used before a time, and then the least
// recently used until the rest take at most keep bytes and fit the capacity.
// It returns what it removed.
func (s *Store) Prune(ctx context.Context, before time.Time, keep int64) ([]Entry, error) {
	if !s.dir.exists() {
		return nil, nil
	}
	return s.write(ctx, batch{Prune: &pruneLimits{Before: before, Keep: keep}})
}

// Flush waits for the writes in the background, and returns the first failure
// to store an entry since the Store was made.
func (s *Store) Flush() error { return s.writes.flush() }

// writeQueued reports a failure only if it cost an entry. Notes and times of use
// are not worth a warning, which every hit on a read-only disk would give.
func (s *Store) writeQueued(b batch) error {
	ctx := context.Background()
	_, err := s.write(ctx, b)
	if err == nil || len(b.Entries) == 0 {
		return nil
	}
	s.warnUnusable(ctx, err)
	return err
}

// warnUnusable logs the store's first failure, unless the caller had given up.
func (s *Store) warnUnusable(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	s.warnOnce.Do(func() { s.warn("the cache cannot be used, so answers come uncached", err.Error()) })
}

func (s *Store) warn(message, cause string) {
	s.log.Warn(message, "dir", filepath.Dir(s.dir.Path), "error", cause)
}
