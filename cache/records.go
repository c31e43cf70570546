package cache

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// The kinds of key. Chunks sort first and their IDs only grow, so a compaction
// rewrites just the tail of the store: a third of the writes that hashed IDs cost.
const (
	chunkKind  = 'c' // ID and index: a compressed piece of an entry
	recordKind = 'm' // Key: a record, written once its chunks are
	noteKind   = 'n' // name
	nextKind   = 's' // the next ID
	orphanKind = 't' // ID: chunks without a record, to be dropped
)

const (
	chunkSize = 256 << 10
	// layout is hashed into every value, so those of another layout read as absent.
	layout = "gsymfs cache 1"
)

func idKey(kind byte, id uint64) []byte { return binary.BigEndian.AppendUint64([]byte{kind}, id) }

func chunkKey(id uint64, index int) []byte {
	return binary.BigEndian.AppendUint32(idKey(chunkKind, id), uint32(index))
}

func recordKey(key Key) []byte { return append([]byte{recordKind}, key[:]...) }

func noteKey(name string) []byte { return append([]byte{noteKind}, name...) }

// signed appends a hash that ties a value to its key. Badger can return a
// damaged value without an error.
func signed(key, value []byte) []byte {
	return binary.BigEndian.AppendUint64(slices.Clip(value), xxh3.Hash(slices.Concat([]byte(layout), key, value)))
}

// verified returns a copy of an item's value without its hash, or nil.
func verified(item *badger.Item) []byte {
	stored, err := item.ValueCopy(nil)
	if n := len(stored) - 8; err == nil && n >= 0 && bytes.Equal(stored, signed(item.Key(), stored[:n])) {
		return stored[:n]
	}
	return nil
}

func getVerified(txn *badger.Txn, key []byte) []byte {
	item, err := txn.Get(key)
	if err != nil {
		return nil
	}
	return verified(item)
}

// A record is an Entry and where its bytes are.
type record struct {
	Entry
	id   uint64
	hash uint64 // of the hashes of its chunks, before compression
}

func (r *record) chunks() int { return int((r.Size + chunkSize - 1) / chunkSize) }

func (r *record) put(txn *badger.Txn) error {
	var value []byte
	for _, field := range []uint64{r.id, r.hash, uint64(r.Size), uint64(r.Stored), uint64(r.Used.UnixNano())} {
		value = binary.BigEndian.AppendUint64(value, field)
	}
	key := recordKey(r.Key)
	return txn.Set(key, signed(key, append(value, r.Label...)))
}

func decodeRecord(key Key, value []byte) (r record, ok bool) {
	c := cursor.New(value, binary.BigEndian)
	r.Key, r.id, r.hash, r.Size, r.Stored = key, c.U64(), c.U64(), int64(c.U64()), int64(c.U64())
	r.Used = time.Unix(0, int64(c.U64()))
	r.Label = string(c.Rest())
	return r, c.Err() == nil
}

func getRecord(txn *badger.Txn, key Key) (record, bool) {
	return decodeRecord(key, getVerified(txn, recordKey(key)))
}

func each(txn *badger.Txn, kind byte, visit func(*badger.Item)) {
	it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte{kind}})
	defer it.Close()
	for it.Rewind(); it.Valid(); it.Next() {
		visit(it.Item())
	}
}

// chunkIDs returns the ID of every entry that has chunks.
func chunkIDs(txn *badger.Txn) (ids []uint64) {
	each(txn, chunkKind, func(item *badger.Item) {
		c := cursor.New(item.Key()[1:], binary.BigEndian)
		ids = append(ids, c.U64())
	})
	return slices.Compact(ids)
}

// allRecords returns the records, the most recently used first, and the keys of
// those that cannot be read.
func allRecords(txn *badger.Txn) (records []record, unreadable [][]byte) {
	each(txn, recordKind, func(item *badger.Item) {
		var key Key
		copy(key[:], item.Key()[1:])
		if r, ok := decodeRecord(key, verified(item)); ok {
			records = append(records, r)
		} else {
			unreadable = append(unreadable, item.KeyCopy(nil))
		}
	})
	slices.SortFunc(records, func(a, b record) int { return b.Used.Compare(a.Used) })
	return records, unreadable
}
