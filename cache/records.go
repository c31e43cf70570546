package cache

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A record is an Entry, with what it takes to find and check its content.
type record struct {
	Entry
	id   uint64 // in the keys of its chunks
	hash uint64 // of the hashes of its chunks, before compression
}

func (r *record) encode() []byte {
	b := binary.BigEndian.AppendUint64(nil, r.id)
	b = binary.BigEndian.AppendUint64(b, r.hash)
	b = binary.BigEndian.AppendUint64(b, uint64(r.Size))
	b = binary.BigEndian.AppendUint64(b, uint64(r.Stored))
	b = binary.BigEndian.AppendUint64(b, uint64(r.Used.UnixNano()))
	return append(b, r.Label...)
}

// decodeRecord fails for a record that is damaged, or of another version.
func decodeRecord(item *badger.Item) (r record, ok bool) {
	value, ok := checkedValue(item)
	if !ok {
		return record{}, false
	}
	copy(r.Key[:], item.Key()[1:])
	c := cursor.New(value, binary.BigEndian)
	r.id = c.U64()
	r.hash = c.U64()
	r.Size = int64(c.U64())
	r.Stored = int64(c.U64())
	r.Used = time.Unix(0, int64(c.U64()))
	r.Label = string(c.Rest())
	return r, c.Err() == nil
}

func setRecord(txn *badger.Txn, r record) error {
	return setChecked(txn, recordKey(r.Key), r.encode())
}

func getRecord(txn *badger.Txn, key Key) (r record, ok bool) {
	item, err := txn.Get(recordKey(key))
	if err != nil {
		return record{}, false
	}
	return decodeRecord(item)
}

// allRecords returns the records, the most recently used first, and the keys of
// those that do not decode.
func allRecords(txn *badger.Txn) (records []record, unreadable [][]byte) {
	for item := range items(txn, recordKind) {
		if r, ok := decodeRecord(item); ok {
			records = append(records, r)
		} else {
			unreadable = append(unreadable, item.KeyCopy(nil))
		}
	}
	slices.SortFunc(records, func(a, b record) int { return b.Used.Compare(a.Used) })
	return records, unreadable
}
