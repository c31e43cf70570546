package cache

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gsymfs/gsymfs/internal/mmap"
)

func newStore(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := New(dir, Options{Capacity: MinCapacity})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// content does not compress, and differs from key to key.
func content(key byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(Key{key}).Read(data)
	return data
}

// captureLog returns what s logs from now on.
func captureLog(s *Store) *strings.Builder {
	var log strings.Builder
	s.log = slog.New(slog.NewTextHandler(&log, nil))
	return &log
}

func entryFile(t *testing.T, key byte, size int) *os.File {
	t.Helper()
	f, err := mmap.Fill(func(f *os.File) error {
		_, err := f.Write(content(key, size))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func put(t *testing.T, s *Store, key byte, size int) {
	t.Helper()
	f := entryFile(t, key, size)
	s.Put(Key{key}, "app", f)
	f.Close()
	if err := s.Flush(); err != nil {
		t.Fatal(err)
	}
}

// has reports a hit, which must have the right bytes.
func has(t *testing.T, s *Store, key byte, size int) bool {
	t.Helper()
	data, _ := s.Get(t.Context(), Key{key}) // an error is a miss
	if data == nil {
		return false
	}
	defer data.Close()
	got, err := io.ReadAll(data)
	if err != nil || !bytes.Equal(got, content(key, size)) {
		t.Fatalf("entry %d has wrong bytes", key)
	}
	return true
}

func diskUse(t *testing.T, dir string) (total int64) {
	t.Helper()
	files, err := os.ReadDir(dir)
	for _, f := range files {
		if info, err := f.Info(); err == nil {
			total += info.Size()
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return total
}

func TestReadingMakesNoStore(t *testing.T) {
	s := newStore(t, t.TempDir())
	if f, err := s.Get(t.Context(), Key{1}); f != nil || err != nil {
		t.Errorf("got %v and %v, want a miss", f, err)
	}
	if _, err := os.Stat(s.dir.Path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("looking for the folder gave %v", err)
	}
}

func TestEntriesAndNotesOutliveTheStore(t *testing.T) {
	dir, sizes := t.TempDir(), []int{1, chunkSize, 3*chunkSize + 5}
	s := newStore(t, dir)
	s.PutNote("lasting", []byte("yes"), time.Hour)
	s.PutNote("expired", []byte("yes"), -time.Hour)
	for key, size := range sizes {
		put(t, s, byte(key), size)
	}
	s = newStore(t, dir)
	for key, size := range sizes {
		if !has(t, s, byte(key), size) {
			t.Errorf("entry %d is gone", key)
		}
	}
	if f, err := s.Get(t.Context(), Key{9}); f != nil || err != nil {
		t.Errorf("an absent key gave %v and %v, want a miss", f, err)
	}
	notes, err := s.Notes(t.Context(), "lasting", "expired", "absent")
	if len(notes) != 1 || string(notes["lasting"]) != "yes" {
		t.Errorf("the notes are %q; error %v", notes, err)
	}
	if info, err := os.Stat(s.dir.Path); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v; error %v", info, err)
	}
}
