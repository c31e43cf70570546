package cache

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/zeebo/xxh3"
)

// The first byte of a key gives its kind. Chunks sort first and their IDs only
// grow, so a compaction rewrites just the tail of the database: a third of the
// writes that hashed IDs cost.
const (
	chunkKind  = 'c' // ID and index: a compressed piece of an entry
	recordKind = 'm' // Key: a record, written once its chunks are
	noteKind   = 'n' // name: a note
	nextIDKind = 's' // the ID for the next entry
	orphanKind = 't' // ID: marks chunks without a record, which are to be dropped
)

// schemaVersion is part of every checksum, so the values of another version read as absent.
const schemaVersion = "gsymfs cache 1"

func chunkPrefix(id uint64) []byte { return binary.BigEndian.AppendUint64([]byte{chunkKind}, id) }

func chunkKey(id uint64, index int) []byte {
	return binary.BigEndian.AppendUint32(chunkPrefix(id), uint32(index))
}

func recordKey(key Key) []byte { return append([]byte{recordKind}, key[:]...) }

func noteKey(name string) []byte { return append([]byte{noteKind}, name...) }

func orphanKey(id uint64) []byte { return binary.BigEndian.AppendUint64([]byte{orphanKind}, id) }

// withChecksum appends a checksum that ties a value to its key, since badger can
// return a damaged value without an error. Chunks are checked by their record instead.
func withChecksum(key, value []byte) []byte {
	sum := xxh3.Hash(slices.Concat([]byte(schemaVersion), key, value))
	return binary.BigEndian.AppendUint64(slices.Clip(value), sum)
}

func setChecked(txn *badger.Txn, key, value []byte) error {
	return txn.Set(key, withChecksum(key, value))
}

// getChecked returns a copy of a value, unless it is absent or fails its checksum.
func getChecked(txn *badger.Txn, key []byte) (value []byte, ok bool) {
	item, err := txn.Get(key)
	if err != nil {
		return nil, false
	}
	return checkedValue(item)
}

// checkedValue returns a copy of an item's value, unless it fails its checksum.
func checkedValue(item *badger.Item) (value []byte, ok bool) {
	const checksumSize = 8
	stored, err := item.ValueCopy(nil)
	if err != nil || len(stored) < checksumSize {
		return nil, false
	}
	value = stored[:len(stored)-checksumSize]
	if !bytes.Equal(stored, withChecksum(item.Key(), value)) {
		return nil, false
	}
	return value, true
}

// items yields the items of one kind, in key order. Each is valid until the next.
func items(txn *badger.Txn, kind byte) iter.Seq[*badger.Item] {
	return func(yield func(*badger.Item) bool) {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte{kind}})
		defer it.Close()
		for it.Rewind(); it.Valid(); it.Next() {
			if !yield(it.Item()) {
				return
			}
		}
	}
}

// listIDs returns each ID that has keys of chunkKind, or of orphanKind.
func listIDs(db *badger.DB, kind byte) []uint64 {
	txn := db.NewTransaction(false)
	defer txn.Discard()
	var ids []uint64
	for item := range items(txn, kind) {
		var id [8]byte // a damaged key can be shorter
		copy(id[:], item.Key()[1:])
		ids = append(ids, binary.BigEndian.Uint64(id[:]))
	}
	return slices.Compact(ids)
}
