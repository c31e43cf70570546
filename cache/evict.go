package cache

import (
	"errors"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
)

// makeRoom removes what is in the way of a new entry.
func (w *writer) makeRoom(e Entry, budget int64) error {
	// If the key is taken, that entry is damaged, or another process was quicker.
	i := slices.IndexFunc(w.records, func(r record) bool { return r.Key == e.Key })
	if i >= 0 {
		if err := w.deleteRecord(i); err != nil {
			return err
		}
		if err := w.dropOrphans(); err != nil {
			return err
		}
	}
	if w.total+e.Stored <= budget {
		return nil
	}
	// Freeing a tenth more spares the next puts an eviction each.
	return w.evict(time.Time{}, budget-budget/10-e.Stored)
}

// evict removes the entries last used before a time, and then the least recently
// used until at most keep bytes are left.
func (w *writer) evict(before time.Time, keep int64) error {
	for len(w.records) > 0 {
		last := len(w.records) - 1
		oldest := w.records[last].Entry
		if w.total <= keep && !oldest.Used.Before(before) {
			break
		}
		w.evicted = append(w.evicted, oldest)
		if err := w.deleteRecord(last); err != nil {
			return err
		}
	}
	return w.dropOrphans()
}

// deleteRecord deletes w.records[i], and leaves its chunks to dropOrphans.
func (w *writer) deleteRecord(i int) error {
	r := w.records[i]
	w.records = slices.Delete(w.records, i, i+1)
	w.total -= r.Stored
	return w.db.Update(func(txn *badger.Txn) error {
		return errors.Join(txn.Delete(recordKey(r.Key)), txn.Set(orphanKey(r.id), nil))
	})
}

// deleteUnreadable deletes the records that do not decode. Their IDs are unknown,
// so it marks as orphans all the chunks that no other record claims.
func (w *writer) deleteUnreadable(keys [][]byte) error {
	if len(keys) == 0 {
		return nil
	}
	claimed := map[uint64]bool{}
	for _, r := range w.records {
		claimed[r.id] = true
	}
	orphans := slices.DeleteFunc(listIDs(w.db, chunkKind), func(id uint64) bool { return claimed[id] })

	changes := w.db.NewWriteBatch()
	defer changes.Cancel()
	for _, id := range orphans {
		if err := changes.Set(orphanKey(id), nil); err != nil {
			return err
		}
	}
	for _, key := range keys {
		if err := changes.Delete(key); err != nil {
			return err
		}
	}
	return changes.Flush()
}

// dropOrphans removes the chunks that have an orphan mark, and then the marks.
// DropPrefix is the one way to make badger give disk back at once.
func (w *writer) dropOrphans() error {
	var prefixes [][]byte
	for _, id := range listIDs(w.db, orphanKind) {
		prefixes = append(prefixes, chunkPrefix(id))
	}
	if len(prefixes) == 0 {
		return nil
	}
	// A drop rewrites the tables that it touches before it frees them, so a
	// large one would need much spare disk.
	const maxPrefixes = 16
	for some := range slices.Chunk(prefixes, maxPrefixes) {
		if err := w.db.DropPrefix(some...); err != nil {
			return err
		}
	}
	return w.db.DropPrefix([]byte{orphanKind})
}
