package cache

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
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

func put(t *testing.T, s *Store, key byte, size int) {
	t.Helper()
	data, err := mmap.Fill(func(f *os.File) error { _, err := f.Write(content(key, size)); return err })
	if err != nil {
		t.Fatal(err)
	}
	defer data.Close()
	s.Put(Key{key}, "app", data)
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
	got, err := io.ReadAll(io.NewSectionReader(data, 0, math.MaxInt64))
	if err != nil || !bytes.Equal(got, content(key, size)) {
		t.Fatalf("entry %d has wrong bytes", key)
	}
	return true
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
	if notes, _ := s.Notes(t.Context(), "lasting", "expired", "absent"); len(notes) != 1 || string(notes["lasting"]) != "yes" || has(t, s, 9, 0) {
		t.Errorf("the notes are %q", notes)
	}
	if info, err := os.Stat(s.Dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v; error %v", info, err)
	}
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

func TestLeastRecentlyUsedGoesFirst(t *testing.T) {
	const size = 3 << 20
	s := newStore(t, t.TempDir())
	for key := range byte(40) {
		put(t, s, key, size)
		if _, err := s.write(t.Context(), batch{Touch: []Key{{0}}}); err != nil {
			t.Fatal(err)
		}
		if used := diskUse(t, s.Dir); used > MinCapacity {
			t.Fatalf("%d bytes are on disk", used)
		}
	}
	if !has(t, s, 0, size) || has(t, s, 1, size) || !has(t, s, 39, size) {
		t.Error("the wrong entries were evicted")
	}
	if removed, err := s.Prune(t.Context(), time.Time{}, math.MaxInt64); len(removed) != 0 || err != nil {
		t.Errorf("pruning a cache that fits removed %v; error %v", removed, err)
	}
	if _, err := s.Prune(t.Context(), time.Now(), math.MaxInt64); err != nil || has(t, s, 0, size) || diskUse(t, s.Dir) > 2<<20 {
		t.Errorf("after pruning everything, %d bytes are on disk; error %v", diskUse(t, s.Dir), err)
	}
}

func TestTooSmall(t *testing.T) {
	if _, err := New(t.TempDir(), Options{Capacity: 1 << 20}); err == nil || !strings.Contains(err.Error(), "80 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestDamageCostsOnlyTime(t *testing.T) {
	const size = 2 * chunkSize
	sound := newStore(t, t.TempDir())
	put(t, sound, 1, size)
	put(t, sound, 2, size)
	files, _ := os.ReadDir(sound.Dir)
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":     func([]byte) []byte { return nil },
		"halved":      func(b []byte) []byte { return b[:len(b)/2] },
		"overwritten": func(b []byte) []byte { return content(7, len(b)) },
		"one bit":     func(b []byte) []byte { b[len(b)/3] ^= 1; return b },
		"last block":  func(b []byte) []byte { copy(b[len(b)-min(len(b), 700):], content(7, 400)); return b },
	} {
		for _, file := range files {
			s := newStore(t, t.TempDir())
			var log strings.Builder
			s.log = slog.New(slog.NewTextHandler(&log, nil))
			path, foreign := filepath.Join(s.Dir, file.Name()), filepath.Join(s.Dir, "notes.txt")
			err := errors.Join(os.CopyFS(s.Dir, os.DirFS(sound.Dir)), os.WriteFile(foreign, nil, 0o600))
			if data, _ := os.ReadFile(path); len(data) > 0 {
				err = errors.Join(err, os.WriteFile(path, damage(data), 0o600))
			}
			if err != nil {
				t.Fatal(err)
			}
			lost := 0
			for key := byte(1); key <= 2; key++ {
				if !has(t, s, key, size) {
					lost++
					put(t, s, key, size)
				}
				if !has(t, s, key, size) {
					t.Errorf("%s %s: entry %d cannot be stored again", file.Name(), name, key)
				}
			}
			holdsData := filepath.Ext(path) == ".sst" || file.Name() == "MANIFEST"
			if lost > 0 && !holdsData || lost == 0 && log.Len() > 0 {
				t.Errorf("%s %s: %d entries are lost, and the log is %q", file.Name(), name, lost, &log)
			}
			if _, err := os.Stat(foreign); err != nil {
				t.Errorf("%s %s: %v", file.Name(), name, err)
			}
		}
	}
}
