// Package cache keeps conversions on disk, in badger, by the hash of their inputs.
//
// Deleting the cache costs time and nothing else. An entry becomes visible only
// when it is whole, and is checked by hash on every read; one that is damaged,
// or from another version, is a miss. The least recently used entries make room
// for new ones.
//
// Any number of processes share one cache. Badger admits one writer or many
// readers, so each piece of work opens the store, under a lock file, and closes
// it again. That work runs in a child process, because badger panics on its own
// goroutines at a damaged table and faults at a full disk. A store that fails
// is cleared only if its files prove to be damaged.
//
// A Store is safe for concurrent use.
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

	"github.com/gsymfs/gsymfs/internal/child"
	"github.com/gsymfs/gsymfs/internal/mmap"
)

// touchInterval is how stale an entry's time of use may get, which spares most hits a write.
const touchInterval = time.Minute

// A Key is the hash of everything that an entry was made from.
type Key = [32]byte

// An Entry describes something stored.
type Entry struct {
	Key    Key
	Label  string // for people
	Size   int64
	Stored int64 // on disk
	Used   time.Time
}

// A Store is a cache directory.
type Store struct {
	place
	log     *slog.Logger
	readers chan struct{} // bounds the children that read

	warnOnce sync.Once

	mu      sync.Mutex
	changed sync.Cond
	queued  batch
	writing bool
	err     error // the first failure to store an entry
}

// A place is what a child needs to know of its Store.
type place struct {
	Dir      string
	Capacity int64 // 0 if none was given
	// The longest waits for the lock.
	ReadTimeout, WriteTimeout time.Duration
}

// Options adjust a Store. The zero value gives the defaults.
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

// New returns the store in dir, which is made when first written to. Trouble
// with it is logged once, and a caller who can convert may take it for a miss.
func New(dir string, options Options) (*Store, error) {
	if options.Capacity != 0 {
		if err := CheckCapacity(options.Capacity); err != nil {
			return nil, err
		}
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	// Someone waits on a read, and could convert most binaries in the time, so a read gives up sooner.
	p := place{
		Dir: StoreDir(dir), Capacity: options.Capacity,
		ReadTimeout: cmp.Or(options.LockTimeout, 3*time.Second), WriteTimeout: cmp.Or(options.LockTimeout, 10*time.Second),
	}
	s := &Store{place: p, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), readers: make(chan struct{}, 2*runtime.NumCPU())}
	s.changed.L = &s.mu
	return s, nil
}

// StoreDir returns the one folder in dir that a Store writes to, so that dir can hold other things too.
func StoreDir(dir string) string { return filepath.Join(dir, "gsymfs-store") }

// Get returns an entry in a sealed memory file, which the caller closes, or nil for a miss.
func (s *Store) Get(ctx context.Context, key Key) (*os.File, error) {
	var found []Entry
	data, err := mmap.Fill(func(f *os.File) error {
		reply, err := s.read(ctx, query{Entry: &key}, f)
		found = reply.Entries
		return err
	})
	if err != nil {
		s.warn(ctx, err)
		return nil, err
	}
	if len(found) == 0 {
		data.Close()
		return nil, nil
	}
	if time.Since(found[0].Used) > touchInterval {
		s.enqueue(func(b *batch) { b.Touch = append(b.Touch, key) })
	}
	return data, nil
}

// Put stores an entry in the background. It keeps its own descriptor, so the
// caller may close entry at once, but must not change its content.
func (s *Store) Put(key Key, label string, entry *os.File) {
	var err error
	s.enqueue(func(b *batch) {
		err = b.add(key, label, entry)
		s.err = cmp.Or(s.err, err)
	})
	s.warn(context.Background(), err)
}

// A note is a small fact that is worth keeping between runs, for a time.
type note struct {
	Name  string
	Value []byte
	Life  time.Duration
}

// PutNote stores a small value in the background, which expires after life.
func (s *Store) PutNote(name string, value []byte, life time.Duration) {
	s.enqueue(func(b *batch) { b.Notes = append(b.Notes, note{name, bytes.Clone(value), life}) })
}

// Notes returns the values of those named notes that exist.
func (s *Store) Notes(ctx context.Context, names ...string) (map[string][]byte, error) {
	if len(names) == 0 {
		return nil, nil
	}
	reply, err := s.read(ctx, query{Notes: names})
	s.warn(ctx, err)
	return reply.Notes, err
}

// List returns every entry, the most recently used first.
func (s *Store) List(ctx context.Context) ([]Entry, error) {
	reply, err := s.read(ctx, query{All: true})
	return reply.Entries, err
}

// Prune removes the entries last used before a time, and then the least
// recently used until the rest take at most keep bytes and fit the capacity.
// It returns what it removed.
func (s *Store) Prune(ctx context.Context, before time.Time, keep int64) ([]Entry, error) {
	if !s.exists() {
		return nil, nil
	}
	return s.write(ctx, batch{Prune: &pruning{before, keep}})
}

// Flush waits for what is being stored, and returns the first failure to store an entry.
func (s *Store) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.writing {
		s.changed.Wait()
	}
	return s.err
}

func (s *Store) exists() bool {
	_, err := os.Stat(filepath.Join(s.Dir, lockName))
	return !errors.Is(err, os.ErrNotExist)
}

func (s *Store) warn(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	s.warnOnce.Do(func() {
		s.log.Warn("the cache cannot be used, so answers come uncached", "dir", filepath.Dir(s.Dir), "error", err)
	})
}

func (s *Store) read(ctx context.Context, q query, into ...*os.File) (reply answer, err error) {
	if !s.exists() {
		return answer{}, nil
	}
	s.readers <- struct{}{}
	defer func() { <-s.readers }()
	q.Place = s.place
	err = s.withRepair(ctx, func() error {
		reply, err = reader.Call(ctx, q, into...)
		return err
	})
	return reply, err
}

func (s *Store) write(ctx context.Context, b batch) (removed []Entry, err error) {
	b.Place = s.place
	err = s.withRepair(ctx, func() error {
		removed, err = writer.Call(ctx, b, b.files...)
		return err
	})
	return removed, err
}

// withRepair runs work, and again after a repair if damage could explain its failure.
func (s *Store) withRepair(ctx context.Context, work func() error) error {
	err := work()
	if !errors.Is(err, errSuspect) && !errors.Is(err, child.ErrCrashed) {
		return err
	}
	proof, err := repairer.Call(ctx, s.place)
	if proof != "" {
		s.log.Warn("the cache is damaged, and starts afresh", "dir", filepath.Dir(s.Dir), "error", proof)
	}
	if err != nil {
		return err
	}
	return work()
}

// enqueue adds to the next batch. One write at a time takes all that has
// gathered, since opening the store costs more than a small entry does.
func (s *Store) enqueue(add func(*batch)) {
	const mostEntries, mostBytes = 64, 256 << 20 // that wait in memory
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queued.Entries) >= mostEntries || s.queued.size >= mostBytes {
		s.changed.Wait()
	}
	add(&s.queued)
	if !s.writing {
		s.writing = true
		go s.drain()
	}
}

func (s *Store) drain() {
	ctx := context.Background()
	for {
		s.mu.Lock()
		b := s.queued
		s.queued, s.writing = batch{}, len(b.Entries)+len(b.Touch)+len(b.Notes) > 0
		more := s.writing
		s.changed.Broadcast()
		s.mu.Unlock()
		if !more {
			return
		}
		_, err := s.write(ctx, b)
		// Times of use alone are not worth a warning, as on a read-only disk.
		if err != nil && len(b.Entries) > 0 {
			s.warn(ctx, err)
			s.mu.Lock()
			s.err = cmp.Or(s.err, err)
			s.mu.Unlock()
		}
		for _, f := range b.files {
			f.Close()
		}
	}
}
