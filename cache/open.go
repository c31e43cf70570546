package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"
)

const lockName = "gsymfs.lock"

type lockMode bool

const shared, exclusive lockMode = false, true

// lock waits for its turn at the store. Someone waits on a read, and could
// convert most binaries in the time, so a read gives up sooner.
func (p place) lock(ctx context.Context, mode lockMode) (unlock func(), err error) {
	if err := p.checkPrivate(); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(p.Dir, lockName))
	try, patience := file.TryRLockContext, 3*time.Second
	if mode == exclusive {
		try, patience = file.TryLockContext, 10*time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := try(ctx, 2*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("it stayed busy for %v", patience)
	} else if err != nil {
		return nil, err
	}
	return func() { _ = file.Close() }, nil // closing cannot leave it locked
}

// checkPrivate makes the folder, or makes sure that nobody else can read its
// entries or plant one.
func (p place) checkPrivate() error {
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(p.Dir)
	switch {
	case err != nil:
		return err
	case int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return errors.New("it belongs to another user")
	case info.Mode().Perm()&0o077 != 0:
		return os.Chmod(p.Dir, 0o700)
	}
	return nil
}

// checkRoom refuses to write where badger, which writes through mappings, would fault.
func (p place) checkRoom(size int64) error {
	const logs = 16 << 20
	var disk syscall.Statfs_t
	if err := syscall.Statfs(p.Dir, &disk); err != nil {
		return err
	}
	// A compaction holds two copies.
	if free, needed := disk.Bavail*uint64(disk.Bsize), uint64(2*size+logs); free < needed {
		return fmt.Errorf("its disk is full: %s is free, and %s is needed", humanize.IBytes(free), humanize.IBytes(needed))
	}
	const writable = 2
	if err := syscall.Access(p.Dir, writable); err != nil {
		return fmt.Errorf("it cannot be written to: %w", err)
	}
	return nil
}

// options keep all values in small tables, which DropPrefix frees at once, and
// keep the fixed costs low enough to open the store for each piece of work.
func (p place) options() badger.Options {
	o := badger.DefaultOptions(p.Dir).WithLogger(nil).WithMetricsEnabled(false).WithDetectConflicts(false)
	o.MemTableSize, o.NumMemtables = 4<<20, 2
	o.ValueThreshold, o.ValueLogFileSize = 2*chunkSize, 1<<20 // the value log never gives disk back
	o.Compression, o.BlockCacheSize, o.IndexCacheSize, o.BlockSize = options.None, 0, 0, 2*chunkSize
	o.MaxLevels, o.BaseTableSize, o.TableSizeMultiplier = 2, 2<<20, 1
	o.NumCompactors, o.NumLevelZeroTables, o.NumLevelZeroTablesStall = 2, 2, 8
	o.CompactL0OnClose = true // halves the time of the next open
	return o
}

// view runs read on the store, opened read-only.
func (p place) view(read func(*badger.Txn) error) error {
	unlock, err := p.lock(context.Background(), shared)
	if err != nil {
		return err
	}
	db, err := badger.Open(p.options().WithReadOnly(true))
	if err != nil {
		// Only a writer can replay the log that a killed one left.
		unlock()
		if unlock, err = p.lock(context.Background(), exclusive); err != nil {
			return err
		}
		defer unlock()
		return p.update(0, func(db *badger.DB) error { return db.View(read) })
	}
	defer unlock()
	return errors.Join(db.View(read), db.Close())
}

// update runs change on the store, with room for size more bytes. A store that
// does not open is started afresh. The caller holds the lock.
func (p place) update(size int64, change func(*badger.DB) error) error {
	if err := p.checkRoom(size); err != nil {
		return err
	}
	db, err := badger.Open(p.options())
	if err != nil {
		if err := p.clear(); err != nil {
			return err
		}
		if db, err = badger.Open(p.options()); err != nil {
			return err
		}
	}
	return errors.Join(change(db), db.Close())
}

// clear removes badger's files, and no others. The caller holds the lock.
func (p place) clear() error {
	ours := regexp.MustCompile(`^(\d{5,}\.(sst|vlog|mem)|MANIFEST(-REWRITE)?|(REWRITE-)?KEYREGISTRY|DISCARD|LOCK)$`)
	files, err := os.ReadDir(p.Dir)
	for _, f := range files {
		if ours.MatchString(f.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(p.Dir, f.Name())))
		}
	}
	return err
}
