package cache

import (
	"encoding/binary"
	"errors"
	"os"

	"github.com/dgraph-io/badger/v4"
	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/internal/child"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

var reader = child.Task[query, answer]{Name: "gsymfs: read cache", Run: runQuery, Errors: []error{errSuspect}}

func init() {
	reader.Serve()
	writer.Serve()
	repairer.Serve()
}

type query struct {
	Place place
	Entry *Key // to unpack into the child's file
	Notes []string
	All   bool
}

type answer struct {
	Entries []Entry
	Notes   map[string][]byte
}

func runQuery(q query, files []*os.File) (a answer, err error) {
	a.Notes = map[string][]byte{}
	err = q.Place.view(func(txn *badger.Txn) error {
		for _, name := range q.Notes {
			if value := getVerified(txn, noteKey(name)); value != nil {
				a.Notes[name] = value
			}
		}
		if q.All {
			records, _ := allRecords(txn)
			for _, r := range records {
				a.Entries = append(a.Entries, r.Entry)
			}
		}
		if q.Entry == nil {
			return nil
		}
		r, ok := getRecord(txn, *q.Entry)
		if !ok {
			return nil
		}
		if err := r.unpack(txn, files[0]); errors.Is(err, errDamaged) {
			return nil // a miss, and the next put replaces it
		} else if err != nil {
			return err
		}
		a.Entries = append(a.Entries, r.Entry)
		return nil
	})
	return a, err
}

var errDamaged = errors.New("the entry is damaged")

func (r *record) unpack(txn *badger.Txn, into *os.File) error {
	hash, err := r.eachChunk(func(i int, buf []byte) ([]byte, error) {
		item, err := txn.Get(chunkKey(r.id, i))
		if err != nil {
			return nil, errDamaged
		}
		var chunk []byte
		err = item.Value(func(stored []byte) error {
			if size, err := s2.DecodedLen(stored); err != nil || size > chunkSize {
				return errDamaged
			}
			chunk, err = s2.Decode(buf, stored)
			return err
		})
		if err != nil {
			return nil, errDamaged
		}
		_, err = into.WriteAt(chunk, int64(i)*chunkSize)
		return chunk, err
	})
	if err == nil && hash != r.hash {
		return errDamaged
	}
	return err
}

// eachChunk calls produce for every chunk, on all cores, with a buffer to use.
// It returns the hash of what they gave.
func (r *record) eachChunk(produce func(i int, buf []byte) ([]byte, error)) (uint64, error) {
	hashes := make([]byte, 8*r.chunks())
	err := parallel.For(r.chunks(), func() []byte { return make([]byte, chunkSize) }, func(buf []byte, i int) error {
		chunk, err := produce(i, buf)
		binary.BigEndian.PutUint64(hashes[8*i:], xxh3.Hash(chunk))
		return err
	})
	return xxh3.Hash(hashes), err
}
