package cache

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"
)

func TestLeastRecentlyUsedGoesFirst(t *testing.T) {
	const size = 3 << 20
	s := newStore(t, t.TempDir())
	for key := range byte(40) {
		put(t, s, key, size)
		if _, err := s.write(t.Context(), batch{Touch: []Key{{0}}}); err != nil {
			t.Fatal(err)
		}
		if used := diskUse(t, s.dir.Path); used > MinCapacity {
			t.Fatalf("%d bytes are on disk", used)
		}
	}
	if !has(t, s, 0, size) || has(t, s, 1, size) || !has(t, s, 39, size) {
		t.Error("the wrong entries were evicted")
	}
	if removed, err := s.Prune(t.Context(), time.Time{}, math.MaxInt64); len(removed) != 0 || err != nil {
		t.Errorf("pruning a cache that fits removed %v; error %v", removed, err)
	}
	if _, err := s.Prune(t.Context(), time.Now(), math.MaxInt64); err != nil {
		t.Fatal(err)
	}
	if has(t, s, 0, size) {
		t.Error("an entry is left after pruning everything")
	}
	if used := diskUse(t, s.dir.Path); used > 2<<20 {
		t.Errorf("after pruning everything, %d bytes are on disk", used)
	}
}

func TestCapacityTooSmall(t *testing.T) {
	_, err := New(t.TempDir(), Options{Capacity: 1 << 20})
	if err == nil || !strings.Contains(err.Error(), "the least that works is 80 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestEntryTooLargeCostsOnlyItself(t *testing.T) {
	s := newStore(t, t.TempDir())
	put(t, s, 1, 100)
	large := entryFile(t, 2, MinCapacity-overhead)
	defer large.Close()
	s.Put(Key{2}, "app", large)
	if err := s.Flush(); err == nil || err.Error() != "app alone needs a cache size of 80 MiB" {
		t.Errorf("got %v", err)
	}
	if !has(t, s, 1, 100) {
		t.Error("another entry was evicted")
	}
}

func TestNoSizeKeepsALargerOne(t *testing.T) {
	dir := t.TempDir()
	open := func(capacity int64) *Store {
		s := newStore(t, dir)
		s.dir.Capacity = capacity
		return s
	}
	// inflate has an entry count as one and a half times the default, without the bytes.
	inflate := func(key byte) {
		edit(t, open(0), func(txn *badger.Txn) error {
			r, _ := getRecord(txn, Key{key})
			r.Stored = DefaultCapacity * 3 / 2
			return setRecord(txn, r)
		})
	}
	wantEntries := func(when string, want int) {
		t.Helper()
		if entries, err := open(0).List(t.Context()); len(entries) != want {
			t.Fatalf("%s, there are %d entries, want %d; error %v", when, len(entries), want, err)
		}
	}

	put(t, open(4*DefaultCapacity), 1, 100)
	inflate(1)
	put(t, open(0), 2, 100)
	wantEntries("after a write with no size", 2)

	if _, err := open(MinCapacity).write(t.Context(), batch{Touch: []Key{{2}}}); err != nil {
		t.Fatal(err)
	}
	put(t, open(0), 3, 100)
	wantEntries("after a hit with a small size", 3)

	if err := os.Remove(filepath.Join(StoreDir(dir), capacityName)); err != nil {
		t.Fatal(err)
	}
	put(t, open(0), 4, 100)
	if _, err := open(0).Prune(t.Context(), time.Time{}, math.MaxInt64); err != nil {
		t.Fatal(err)
	}
	wantEntries("after the size was lost", 4)

	put(t, open(MinCapacity), 5, 100)
	wantEntries("after a write with a small size", 4)
}
