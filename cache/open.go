package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"

	"github.com/gsymfs/gsymfs/internal/shortage"
)

const lockName = "gsymfs.lock"

type lockMode bool

const shared, exclusive lockMode = false, true

// lock waits for its turn at the store. A writer's timeout is for a holder that
// has stalled, so it starts again for as long as other writers get their work done.
func (p place) lock(ctx context.Context, mode lockMode) (unlock func(), err error) {
	if err := p.checkPrivate(); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(p.Dir, lockName))
	try, timeout := file.TryRLockContext, p.ReadTimeout
	if mode == exclusive {
		try, timeout = file.TryLockContext, p.WriteTimeout
	}
	for {
		written := p.lastWritten()
		limited, cancel := context.WithTimeout(ctx, timeout)
		_, err := try(limited, 2*time.Millisecond)
		cancel()
		switch {
		case err == nil:
			return func() { _ = file.Close() }, nil // closing cannot leave it locked
		case !errors.Is(err, context.DeadlineExceeded):
			return nil, err
		case mode == shared || ctx.Err() != nil || p.lastWritten().Equal(written):
			return nil, fmt.Errorf("it stayed busy for %v", timeout)
		}
	}
}

// lastWritten goes by the folder, in which every writer makes and removes files.
func (p place) lastWritten() time.Time {
	info, err := os.Stat(p.Dir)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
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
	o := badger.DefaultOptions(p.Dir).WithLogger(shortageAlarm{}).WithMetricsEnabled(false).WithDetectConflicts(false)
	o.MemTableSize, o.NumMemtables = 4<<20, 2
	o.ValueThreshold, o.ValueLogFileSize = 2*chunkSize, 1<<20 // the value log never gives disk back
	o.Compression, o.BlockCacheSize, o.IndexCacheSize, o.BlockSize = options.None, 0, 0, 2*chunkSize
	o.MaxLevels, o.BaseTableSize, o.TableSizeMultiplier = 2, 2<<20, 1
	o.NumCompactors, o.NumLevelZeroTables, o.NumLevelZeroTablesStall = 2, 2, 8
	o.CompactL0OnClose = true // halves the time of the next open
	return o
}

// A shortageAlarm is a logger that ends the child when badger reports a shortage,
// since badger would retry for ever, holding the lock. The store survives that
// as it does a kill.
type shortageAlarm struct{}

func (shortageAlarm) Errorf(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); shortage.In(message) {
		fmt.Fprintln(os.Stderr, message)
		os.Exit(1)
	}
}

func (a shortageAlarm) Warningf(format string, args ...any) { a.Errorf(format, args...) }
func (shortageAlarm) Infof(string, ...any)                  {}
func (shortageAlarm) Debugf(string, ...any)                 {}

// errSuspect marks a failure that damage could explain.
var errSuspect = errors.New("the store failed")

// suspect marks an error of badger's, unless a shortage explains it.
func suspect(err error) error {
	if err == nil || shortage.In(err.Error()) {
		return err
	}
	return fmt.Errorf("%w: %w", errSuspect, err)
}

// view runs read on the store, opened read-only.
func (p place) view(read func(*badger.Txn) error) error {
	unlock, err := p.lock(context.Background(), shared)
	if err != nil {
		return err
	}
	db, err := badger.Open(p.options().WithReadOnly(true))
	if err == nil {
		defer unlock()
		return suspect(errors.Join(db.View(read), db.Close()))
	}
	unlock()
	if shortage.In(err.Error()) {
		return err
	}
	// Only a writer can replay the log that a killed one left.
	unlock, err = p.lock(context.Background(), exclusive)
	if err != nil {
		return err
	}
	defer unlock()
	return p.update(0, func(db *badger.DB) error { return db.View(read) })
}

// update runs change on the store, with room for size more bytes. The caller holds the lock.
func (p place) update(size int64, change func(*badger.DB) error) error {
	if err := p.checkRoom(size); err != nil {
		return err
	}
	if err := p.checkManifestExists(); err != nil {
		return suspect(err)
	}
	db, err := badger.Open(p.options())
	if err != nil {
		return suspect(err)
	}
	return suspect(errors.Join(change(db), db.Close()))
}
