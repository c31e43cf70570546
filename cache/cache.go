// Package cache keeps conversions on disk, in badger, by the hash of their inputs.
//
// Deleting the cache, or any file of it, costs time and nothing else. An entry
// becomes visible only when it is whole, and every byte is checked by hash as it
// is read; one that is damaged, or from another version, is a miss. The least
// recently used entries make room for new ones.
//
// A cache's folder holds:
//
//	shards/  small badger databases, each written once, with the entries' bytes
//	index/   a record for each entry, which names its shard
//	copies/  unpacked copies of the entries in use, which readers map
//	notes/   small values, by name, that expire
//	locks/   a lock for each entry that some process is making
//
// So a hit maps one file, a miss opens none, and neither depends on the cache's size.
// Any number of processes share a cache. Readers take no lock, and writers take turns.
//
// Badger runs in a child process, because it panics on its own goroutines at a
// damaged table and faults at a full disk. The child is the calling program, run
// again; it does its work while this package is initialized, and never reaches main.
//
// A [Store] is safe for concurrent use.
package cache

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/gsymfs/gsymfs/internal/access"
)

const defaultLockTimeout = 10 * time.Second

// A Key is the hash of everything that an entry was made from.
type Key = [32]byte

const keySize = len(Key{})

// An Entry describes something stored.
type Entry struct {
	Key    Key
	Label  string    // for people
	Size   int64     // of its content
	Stored int64     // its size on disk, with its unpacked copy if it has one
	Used   time.Time // when it was last stored or read, to within a minute
}

// Content is the bytes of an entry. A read that meets damage fails, and the
// next [Store.Get] does not use what was damaged.
type Content = interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Options adjust a [Store]. The zero value gives the defaults.
type Options struct {
	// Capacity bounds the store's size on disk. If it is 0, the bound is
	// [DefaultCapacity], or a larger one that the directory was given before.
	Capacity int64
	// LockTimeout is how long to wait for a writer that makes no progress. If it is 0, that is ten seconds.
	LockTimeout time.Duration
	// Detach is for a program that calls [Store.Flush] only as it ends. Flush then leaves the
	// writes to a child that outlives the program, and reports only the failures that it can foresee.
	Detach bool
	// Log receives warnings. If it is nil, they are discarded.
	Log *slog.Logger
}

// A Store is a cache directory. It holds nothing open between calls, so it
// needs no closing; call [Store.Flush] before the program ends.
type Store struct {
	dir       directory
	unpackers *semaphore.Weighted // bounds the children that read
	writes    *writeQueue
	detach    context.CancelFunc // ends the waits for writers, if Options.Detach is set
	locks     sync.Map           // from Key to the *os.File of each lock that Put may take over
	badCopies sync.Map           // the Keys of damaged copies that could not be removed
	log       *slog.Logger
	warnOnce  sync.Once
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
			Path:        StoreDir(dir),
			Capacity:    options.Capacity,
			LockTimeout: cmp.Or(options.LockTimeout, defaultLockTimeout),
		},
		unpackers: semaphore.NewWeighted(int64(2 * runtime.NumCPU())),
		detach:    func() {},
		log:       cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
	}
	attached := context.Background()
	if options.Detach {
		attached, s.detach = context.WithCancel(attached)
	}
	s.writes = newWriteQueue(s.dir.announceWrite, func(b batch) error { return s.write(attached, b) })
	return s, nil
}

// StoreDir returns the one folder in dir that a Store writes to, so that dir can hold other things too.
func StoreDir(dir string) string { return filepath.Join(dir, access.StoreName) }

// Get returns an entry's content, which the caller closes, or nil and no error for
// a miss. The store logs its first error, so a caller who can make the entry again
// may take an error for a miss.
func (s *Store) Get(ctx context.Context, key Key) (Content, error) {
	content, err := s.get(ctx, key)
	if err != nil && ctx.Err() == nil {
		s.warnUnusable(err)
	}
	return content, err
}

func (s *Store) get(ctx context.Context, key Key) (Content, error) {
	if err := s.dir.checkPrivate(); err != nil {
		return nil, ignoreAbsent(err)
	}
	r, err := s.dir.readRecord(key)
	if err != nil {
		return nil, ignoreAbsent(err)
	}
	s.dir.touch(r)
	if content, err := s.openCopy(r); err == nil {
		return content, nil
	}
	return s.unpack(ctx, r)
}

// Put stores the content of entry in the background, and blocks only while many
// earlier entries are waiting. It keeps a descriptor of its own, so the caller may
// close entry at once, but must not change it. [Store.Flush] reports a failure.
//
// If the caller has the key's [Store.Lock], that is now held until the entry is stored.
func (s *Store) Put(key Key, label string, entry *os.File) {
	if err := s.writes.put(change{Key: key, Label: label}, entry, s.takeLock(key)); err != nil {
		s.warnUnusable(err)
	}
}

// List returns every entry, the most recently used first. It waits for those that are being stored.
func (s *Store) List(ctx context.Context) ([]Entry, error) {
	if err := s.dir.checkPrivate(); err != nil {
		return nil, ignoreAbsent(err)
	}
	s.dir.awaitWriters(ctx)
	found, err := s.dir.survey()
	if err != nil {
		return nil, err
	}
	return found.entries(), nil
}

// Prune removes the entries last used before a time, and then the least
// recently used until the rest take at most keep bytes and fit the capacity.
// It returns what it removed.
func (s *Store) Prune(ctx context.Context, before time.Time, keep int64) ([]Entry, error) {
	if err := s.dir.checkPrivate(); err != nil {
		return nil, ignoreAbsent(err)
	}
	s.dir.awaitWriters(ctx)
	return s.dir.prune(ctx, before, keep)
}

// Flush waits for the writes in the background, and returns the first failure
// to store an entry since the Store was made. See also [Options.Detach].
func (s *Store) Flush() error {
	s.detach()
	return s.writes.flush()
}

// warnUnusable logs the store's first failure.
func (s *Store) warnUnusable(err error) {
	s.warnOnce.Do(func() {
		s.log.Warn("the cache cannot be used, so answers come uncached", "dir", filepath.Dir(s.dir.Path), "error", err.Error())
	})
}
