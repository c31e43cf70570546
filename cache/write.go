package cache

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dustin/go-humanize"
)

// A batch is the changes that one child makes.
type batch struct {
	Dir     directory
	Entries []Entry // to store
	Touch   []Key   // of entries that were just used
	Notes   []note
	Prune   *pruneLimits

	files []*os.File // the content of Entries, which reaches the child as descriptors
}

type note struct {
	Name  string
	Value []byte
	Life  time.Duration
}

// pruneLimits are the arguments of [Store.Prune].
type pruneLimits struct {
	Before time.Time
	Keep   int64
}

// runBatch applies a batch, and returns the entries that it evicted.
func runBatch(b batch, files []*os.File) ([]Entry, error) {
	// The lock comes before the compression, so that a reader who arrives
	// meanwhile waits for these entries instead of converting them again.
	unlock, err := b.Dir.lockExclusive()
	if err != nil {
		return nil, err
	}
	defer unlock()

	var packed []*packedEntry
	var size int64
	for i, e := range b.Entries {
		p, err := pack(e, files[i])
		if err != nil {
			return nil, err
		}
		packed = append(packed, p)
		size += p.Stored
	}
	var w writer
	err = b.Dir.update(size, func(db *badger.DB) error {
		w.db = db
		return w.apply(b, packed)
	})
	return w.evicted, errors.Join(err, w.tooLarge)
}

// A writer changes the open database. The process can be killed at any point, so
// chunks without a record always have an orphan mark, by which the next writer drops them.
type writer struct {
	db      *badger.DB
	records []record // in LRU order: the most recently used first
	total   int64    // of the records' Stored

	evicted  []Entry
	tooLarge error // why an entry was left out, which is no failure of the database
}

func (w *writer) apply(b batch, packed []*packedEntry) error {
	for _, n := range b.Notes {
		if err := w.putNote(n); err != nil {
			return err
		}
	}
	for _, key := range b.Touch {
		if err := w.touch(key); err != nil {
			return err
		}
	}
	if err := w.loadRecords(); err != nil {
		return err
	}
	mayEvict := len(packed) > 0 || b.Prune != nil
	capacity, err := b.Dir.chooseCapacity(w.total, mayEvict)
	if err != nil {
		return err
	}
	budget := capacity - overhead
	for _, p := range packed {
		if err := w.put(p, budget); err != nil {
			return err
		}
	}
	if b.Prune == nil {
		return nil
	}
	return w.evict(b.Prune.Before, min(b.Prune.Keep, budget))
}

func (w *writer) putNote(n note) error {
	key := noteKey(n.Name)
	entry := badger.NewEntry(key, withChecksum(key, n.Value)).WithTTL(n.Life)
	return w.db.Update(func(txn *badger.Txn) error { return txn.SetEntry(entry) })
}

func (w *writer) touch(key Key) error {
	return w.db.Update(func(txn *badger.Txn) error {
		r, ok := getRecord(txn, key)
		if !ok {
			return nil // it was evicted since the hit
		}
		r.Used = time.Now()
		return setRecord(txn, r)
	})
}

// loadRecords reads the records, and clears away what damage or a killed writer left.
func (w *writer) loadRecords() error {
	txn := w.db.NewTransaction(false)
	records, unreadable := allRecords(txn)
	txn.Discard()
	w.records = records
	for _, r := range records {
		w.total += r.Stored
	}
	if err := w.deleteUnreadable(unreadable); err != nil {
		return err
	}
	return w.dropOrphans()
}

// put stores an entry, and keeps the total within budget.
func (w *writer) put(p *packedEntry, budget int64) error {
	if p.Stored > budget {
		w.tooLarge = fmt.Errorf("%s alone needs a cache size of %s", p.Label, humanize.IBytes(uint64(p.Stored+overhead)))
		return nil
	}
	if err := w.makeRoom(p.Entry, budget); err != nil {
		return err
	}
	id, err := w.reserveID()
	if err != nil {
		return err
	}
	p.id = id
	if err := w.writeChunks(p); err != nil {
		return err
	}
	w.records = slices.Insert(w.records, 0, p.record)
	w.total += p.Stored
	return w.db.Update(func(txn *badger.Txn) error {
		return errors.Join(setRecord(txn, p.record), txn.Delete(orphanKey(id)))
	})
}

// reserveID returns an ID for new chunks, with its orphan mark set.
func (w *writer) reserveID() (uint64, error) {
	// If the counter is lost, the clock gives an ID above all the earlier ones.
	id := uint64(time.Now().UnixNano())
	key := []byte{nextIDKind}
	err := w.db.Update(func(txn *badger.Txn) error {
		if value, ok := getChecked(txn, key); ok && len(value) == 8 {
			id = binary.BigEndian.Uint64(value)
		}
		next := binary.BigEndian.AppendUint64(nil, id+1)
		return errors.Join(setChecked(txn, key, next), txn.Set(orphanKey(id), nil))
	})
	return id, err
}

// writeChunks uses a WriteBatch, since one transaction holds only a chunk or two.
func (w *writer) writeChunks(p *packedEntry) error {
	changes := w.db.NewWriteBatch()
	defer changes.Cancel()
	for i, chunk := range p.chunks {
		if err := changes.Set(chunkKey(p.id, i), chunk); err != nil {
			return err
		}
	}
	return changes.Flush()
}
