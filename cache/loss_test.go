package cache

import (
	"errors"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dgraph-io/badger/v4"
)

// edit changes the store behind the back of its writer.
func edit(t *testing.T, s *Store, change func(*badger.Txn) error) {
	t.Helper()
	if err := s.update(0, func(db *badger.DB) error { return db.Update(change) }); err != nil {
		t.Fatal(err)
	}
}

func TestUnreadableRecordCostsItsEntry(t *testing.T) {
	const large = 8 << 20
	s := newStore(t, t.TempDir())
	put(t, s, 1, 100)
	put(t, s, 2, large)
	edit(t, s, func(txn *badger.Txn) error { return txn.Set(recordKey(Key{2}), []byte("of another layout")) })
	put(t, s, 3, 100)
	if !has(t, s, 1, 100) || has(t, s, 2, large) || !has(t, s, 3, 100) {
		t.Error("the wrong entries are left")
	}
	if used := diskUse(t, s.Dir); used >= large {
		t.Errorf("%d bytes are still on disk", used)
	}
}

func TestSoundStoreIsNeverCleared(t *testing.T) {
	// A writer that is refused disk or memory leaves its logs empty, and badger fails on those.
	for _, name := range []string{"00009.mem", "000009.vlog"} {
		s := newStore(t, t.TempDir())
		put(t, s, 1, 100)
		if err := os.WriteFile(filepath.Join(s.Dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		put(t, s, 2, 100)
		if !has(t, s, 1, 100) || !has(t, s, 2, 100) {
			t.Errorf("an empty %s cost an entry", name)
		}
	}
}

func TestClearingWarns(t *testing.T) {
	for _, pattern := range []string{"MANIFEST", "*.sst"} {
		s := newStore(t, t.TempDir())
		var log strings.Builder
		s.log = slog.New(slog.NewTextHandler(&log, nil))
		put(t, s, 1, 100)
		paths, err := filepath.Glob(filepath.Join(s.Dir, pattern))
		if err := errors.Join(err, os.Remove(paths[0])); err != nil {
			t.Fatal(err)
		}
		put(t, s, 2, 100)
		if !has(t, s, 2, 100) || strings.Count(log.String(), "is missing") != 1 {
			t.Errorf("without %s, the log is %q", pattern, &log)
		}
	}
}

func TestNoSizeKeepsALargerOne(t *testing.T) {
	dir := t.TempDir()
	open := func(capacity int64) *Store {
		s := newStore(t, dir)
		s.Capacity = capacity
		return s
	}
	// inflate has an entry count as one and a half times the default, without the bytes.
	inflate := func(key byte) {
		edit(t, open(0), func(txn *badger.Txn) error {
			r, _ := getRecord(txn, Key{key})
			r.Stored = DefaultCapacity * 3 / 2
			return r.put(txn)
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

func TestBusyReadIsNoFailureToStore(t *testing.T) {
	s := newStore(t, t.TempDir())
	put(t, s, 1, 100)
	unlock, err := s.lock(t.Context(), exclusive)
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	s.ReadTimeout = time.Millisecond
	if has(t, s, 1, 100) {
		t.Error("a locked store was read")
	}
	if err := s.Flush(); err != nil {
		t.Error(err)
	}
}

func TestWriterWaitsWhileOthersWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t, t.TempDir())
		unlock, err := s.lock(t.Context(), exclusive)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := s.lock(t.Context(), exclusive); err == nil {
			t.Fatal("two writers hold the lock")
		}
		go func() {
			defer unlock()
			for range 4 {
				time.Sleep(s.WriteTimeout * 2 / 5)
				if err := os.Chtimes(s.Dir, time.Time{}, time.Now()); err != nil {
					t.Error(err)
				}
			}
		}()
		unlockNext, err := s.lock(t.Context(), exclusive)
		if err != nil {
			t.Fatal(err)
		}
		unlockNext()
	})
}
