package cache

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/s2"

	"github.com/gsymfs/gsymfs/internal/child"
	"github.com/gsymfs/gsymfs/internal/mmap"
)

// The writer outlives its parent because perf kills its symbolizer as soon as
// it has its answers, which would otherwise never be cached.
var writer = child.Task[batch, []Entry]{Name: "gsymfs: write cache", Run: runBatch, Errors: []error{errSuspect}, Outlives: true}

// A batch is the changes for one opening of the store.
type batch struct {
	Place   place
	Entries []Entry // the child's files hold their bytes
	Touch   []Key
	Notes   []note
	Prune   *pruning

	files []*os.File
	size  int64
}

type pruning struct {
	Before time.Time
	Keep   int64
}

func (b *batch) add(key Key, label string, entry *os.File) error {
	info, err := entry.Stat()
	if err != nil {
		return err
	}
	f, err := mmap.Dup(entry)
	if err != nil {
		return err
	}
	b.Entries = append(b.Entries, Entry{Key: key, Label: label})
	b.files = append(b.files, f)
	b.size += info.Size()
	return nil
}

// A packed entry is compressed.
type packed struct {
	record
	pieces [][]byte
}

func pack(e Entry, f *os.File) (p packed, err error) {
	info, err := f.Stat()
	if err != nil {
		return p, err
	}
	p.Entry, p.Size, p.Used = e, info.Size(), time.Now()
	p.pieces = make([][]byte, p.chunks())
	p.hash, err = p.eachChunk(func(i int, buf []byte) ([]byte, error) {
		n, err := f.ReadAt(buf, int64(i)*chunkSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		p.pieces[i] = s2.Encode(nil, buf[:n])
		return buf[:n], nil
	})
	const perKey = 128
	p.Stored = int64(perKey + len(p.Label))
	for _, piece := range p.pieces {
		p.Stored += int64(perKey + len(piece))
	}
	return p, err
}

func runBatch(b batch, files []*os.File) (removed []Entry, err error) {
	// Locking first makes a reader who comes now wait for these entries, not convert again.
	unlock, err := b.Place.lock(context.Background(), exclusive)
	if err != nil {
		return nil, err
	}
	defer unlock()
	entries := make([]packed, len(b.Entries))
	var size int64
	for i, e := range b.Entries {
		if entries[i], err = pack(e, files[i]); err != nil {
			return nil, err
		}
		size += entries[i].Stored
	}
	var s session
	err = b.Place.update(size, func(db *badger.DB) error {
		s.DB = db
		return s.apply(&b, entries)
	})
	return s.removed, errors.Join(err, s.refused)
}

// A session is the store while it is open for writing.
type session struct {
	*badger.DB
	records []record // the most recently used first
	total   int64
	removed []Entry
	refused error // an entry is too large
}

func (s *session) apply(b *batch, entries []packed) error {
	if err := s.start(b); err != nil {
		return err
	}
	capacity, err := b.settleCapacity(s.total)
	if err != nil {
		return err
	}
	budget := capacity - overhead
	for _, p := range entries {
		if p.Stored > budget {
			s.refused = fmt.Errorf("%s alone needs a cache size of %s", p.Label, humanize.IBytes(uint64(p.Stored+overhead)))
		} else if err := s.put(&p, budget); err != nil {
			return err
		}
	}
	if b.Prune == nil {
		return nil
	}
	return s.evict(b.Prune.Before, min(b.Prune.Keep, budget))
}

// start applies the small changes, reads the records, and finishes what a
// killed writer left.
func (s *session) start(b *batch) error {
	for _, note := range b.Notes {
		key := noteKey(note.Name)
		entry := badger.NewEntry(key, signed(key, note.Value)).WithTTL(note.Life)
		if err := s.Update(func(txn *badger.Txn) error { return txn.SetEntry(entry) }); err != nil {
			return err
		}
	}
	for _, key := range b.Touch {
		err := s.Update(func(txn *badger.Txn) error {
			r, ok := getRecord(txn, key)
			if !ok {
				return nil
			}
			r.Used = time.Now()
			return r.put(txn)
		})
		if err != nil {
			return err
		}
	}
	txn := s.NewTransaction(false)
	records, unreadable := allRecords(txn)
	txn.Discard()
	s.records = records
	for _, r := range records {
		s.total += r.Stored
	}
	if len(unreadable) > 0 {
		if err := s.forget(unreadable); err != nil {
			return err
		}
	}
	return s.dropOrphans()
}

// forget deletes records that are damaged, or of another layout. Their IDs are
// lost with them, so it orphans all the chunks that no other record claims.
func (s *session) forget(keys [][]byte) error {
	claimed := map[uint64]bool{}
	for _, r := range s.records {
		claimed[r.id] = true
	}
	txn := s.NewTransaction(false)
	ids := chunkIDs(txn)
	txn.Discard()

	changes := s.NewWriteBatch()
	defer changes.Cancel()
	var err error
	for _, id := range ids {
		if !claimed[id] {
			err = errors.Join(err, changes.Set(idKey(orphanKind, id), nil))
		}
	}
	for _, key := range keys {
		err = errors.Join(err, changes.Delete(key))
	}
	return errors.Join(err, changes.Flush())
}

func (s *session) put(p *packed, budget int64) error {
	// An entry under this key is damaged, or another process was quicker.
	if i := slices.IndexFunc(s.records, func(r record) bool { return r.Key == p.Key }); i >= 0 {
		if err := errors.Join(s.orphan(i), s.dropOrphans()); err != nil {
			return err
		}
	}
	if s.total+p.Stored > budget {
		// Freeing a tenth more spares the next puts an eviction each.
		if err := s.evict(time.Time{}, budget-budget/10-p.Stored); err != nil {
			return err
		}
	}
	// The chunks count as orphans until the record is in.
	err := s.Update(func(txn *badger.Txn) error {
		key := []byte{nextKind}
		p.id = uint64(time.Now().UnixNano())
		if next := getVerified(txn, key); len(next) == 8 {
			p.id = binary.BigEndian.Uint64(next)
		}
		return errors.Join(txn.Set(key, signed(key, binary.BigEndian.AppendUint64(nil, p.id+1))), txn.Set(idKey(orphanKind, p.id), nil))
	})
	chunks := s.NewWriteBatch()
	defer chunks.Cancel()
	for i := 0; i < len(p.pieces) && err == nil; i++ {
		err = chunks.Set(chunkKey(p.id, i), p.pieces[i])
	}
	if err = errors.Join(err, chunks.Flush()); err != nil {
		return err
	}
	s.records, s.total = slices.Insert(s.records, 0, p.record), s.total+p.Stored
	return s.Update(func(txn *badger.Txn) error { return errors.Join(p.put(txn), txn.Delete(idKey(orphanKind, p.id))) })
}

// evict removes entries used before a time, and others until at most keep bytes are left.
func (s *session) evict(before time.Time, keep int64) error {
	for last := len(s.records) - 1; last >= 0 && (s.total > keep || s.records[last].Used.Before(before)); last-- {
		s.removed = append(s.removed, s.records[last].Entry)
		if err := s.orphan(last); err != nil {
			return err
		}
	}
	return s.dropOrphans()
}

// orphan deletes record i, and leaves its chunks to dropOrphans.
func (s *session) orphan(i int) error {
	r := s.records[i]
	s.records, s.total = slices.Delete(s.records, i, i+1), s.total-r.Stored
	return s.Update(func(txn *badger.Txn) error {
		return errors.Join(txn.Delete(recordKey(r.Key)), txn.Set(idKey(orphanKind, r.id), nil))
	})
}

// dropOrphans uses DropPrefix, the one way to make badger give disk back at once.
func (s *session) dropOrphans() error {
	var prefixes [][]byte
	txn := s.NewTransaction(false)
	each(txn, orphanKind, func(item *badger.Item) {
		prefixes = append(prefixes, append([]byte{chunkKind}, item.Key()[1:]...))
	})
	txn.Discard()
	if len(prefixes) == 0 {
		return nil
	}
	// A drop rewrites the tables that it touches before it frees them.
	for some := range slices.Chunk(prefixes, 16) {
		if err := s.DropPrefix(some...); err != nil {
			return err
		}
	}
	return s.DropPrefix([]byte{orphanKind})
}
