package cache

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/gsymfs/gsymfs/internal/shortage"
)

// errDatabase marks a failure that damage could explain, and so a repair could cure.
var errDatabase = errors.New("the store failed")

// databaseError marks an error of badger's with errDatabase, unless it is a shortage.
func databaseError(err error) error {
	if err == nil || isShortage(err) {
		return err
	}
	return fmt.Errorf("%w: %w", errDatabase, err)
}

// isShortage goes by the text, since badger's errors do not wrap their causes.
func isShortage(err error) bool { return shortage.In(err.Error()) }

// view takes the lock, and runs read on the database.
func (d directory) view(read func(*badger.Txn) error) error {
	unlock, err := d.lockShared()
	if err != nil {
		return err
	}
	db, err := d.openReadOnly()
	if err == nil {
		defer unlock()
		err = db.View(read)
		return databaseError(errors.Join(err, db.Close()))
	}
	unlock()
	if isShortage(err) {
		return err
	}

	// A killed writer leaves a log, which only an open for writing can replay.
	unlock, err = d.lockExclusive()
	if err != nil {
		return err
	}
	defer unlock()
	return d.update(0, func(db *badger.DB) error { return db.View(read) })
}

// update runs change on the database, with room for size more bytes. The caller
// holds the exclusive lock.
func (d directory) update(size int64, change func(*badger.DB) error) error {
	if err := d.checkWritable(size); err != nil {
		return err
	}
	if err := d.checkManifestExists(); err != nil {
		return databaseError(err)
	}
	db, err := badger.Open(d.badgerOptions())
	if err != nil {
		return databaseError(err)
	}
	err = change(db)
	return databaseError(errors.Join(err, db.Close()))
}

func (d directory) openReadOnly() (*badger.DB, error) {
	return badger.Open(d.badgerOptions().WithReadOnly(true))
}

func (d directory) badgerOptions() badger.Options {
	o := badger.DefaultOptions(d.Path)
	o.Logger = exitOnRetry{}
	o.MetricsEnabled = false
	o.DetectConflicts = false // the lock admits one writer

	// The database is opened for each read and write, so its fixed costs must be low.
	o.MemTableSize = 4 << 20
	o.NumMemtables = 2
	o.BlockCacheSize = 0
	o.IndexCacheSize = 0
	o.NumCompactors = 2
	o.CompactL0OnClose = true // halves the time of the next open

	// The value log never gives disk back, so every value stays in the tables.
	o.ValueThreshold = 2 * chunkSize
	o.ValueLogFileSize = 1 << 20
	o.BlockSize = 2 * chunkSize
	o.Compression = options.None // chunks are compressed already

	// An eviction rewrites the tables that it touches, so they are small and on few levels.
	o.MaxLevels = 2
	o.BaseTableSize = 2 << 20
	o.TableSizeMultiplier = 1
	o.NumLevelZeroTables = 2
	o.NumLevelZeroTablesStall = 8
	return o
}

// exitOnRetry is a logger that ends the child when badger reports a shortage, or a failed
// flush or compaction, as when the folder is deleted. Badger would retry those for ever,
// with the lock held. The database survives the exit as it does a kill.
type exitOnRetry struct{}

func (exitOnRetry) Errorf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	willRetry := strings.HasSuffix(format, "retrying") || strings.HasPrefix(format, "While running doCompact")
	if willRetry || shortage.In(message) {
		fmt.Fprintln(os.Stderr, message)
		os.Exit(1)
	}
}

func (l exitOnRetry) Warningf(format string, args ...any) { l.Errorf(format, args...) }
func (exitOnRetry) Infof(string, ...any)                  {}
func (exitOnRetry) Debugf(string, ...any)                 {}
