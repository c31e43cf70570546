package cache

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dgraph-io/badger/v4"
)

// edit changes the store behind the back of its writer.
func edit(t *testing.T, s *Store, change func(*badger.Txn) error) {
	t.Helper()
	if err := s.dir.update(0, func(db *badger.DB) error { return db.Update(change) }); err != nil {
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
	if used := diskUse(t, s.dir.Path); used >= large {
		t.Errorf("%d bytes are still on disk", used)
	}
}

func TestIntactStoreIsNeverCleared(t *testing.T) {
	// A writer that is refused disk or memory leaves its logs empty, and badger fails on those.
	for _, name := range []string{"00009.mem", "000009.vlog"} {
		s := newStore(t, t.TempDir())
		put(t, s, 1, 100)
		if err := os.WriteFile(filepath.Join(s.dir.Path, name), nil, 0o600); err != nil {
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
		log := captureLog(s)
		put(t, s, 1, 100)
		paths, err := filepath.Glob(filepath.Join(s.dir.Path, pattern))
		if len(paths) == 0 {
			t.Fatalf("there is no %s; error %v", pattern, err)
		}
		if err := os.Remove(paths[0]); err != nil {
			t.Fatal(err)
		}
		put(t, s, 2, 100)
		if !has(t, s, 2, 100) || strings.Count(log.String(), "is missing") != 1 {
			t.Errorf("without %s, the log is %q", pattern, log)
		}
	}
}

func TestDamageCostsOnlyTime(t *testing.T) {
	const size = 2 * chunkSize
	intact := newStore(t, t.TempDir())
	put(t, intact, 1, size)
	put(t, intact, 2, size)
	files, _ := os.ReadDir(intact.dir.Path)
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":     func([]byte) []byte { return nil },
		"halved":      func(b []byte) []byte { return b[:len(b)/2] },
		"overwritten": func(b []byte) []byte { return content(7, len(b)) },
		"one bit":     func(b []byte) []byte { b[len(b)/3] ^= 1; return b },
		"last block":  func(b []byte) []byte { copy(b[len(b)-min(len(b), 700):], content(7, 400)); return b },
	} {
		for _, file := range files {
			s := newStore(t, t.TempDir())
			log := captureLog(s)
			path, foreign := filepath.Join(s.dir.Path, file.Name()), filepath.Join(s.dir.Path, "notes.txt")
			err := errors.Join(os.CopyFS(s.dir.Path, os.DirFS(intact.dir.Path)), os.WriteFile(foreign, nil, 0o600))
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
				t.Errorf("%s %s: %d entries are lost, and the log is %q", file.Name(), name, lost, log)
			}
			if _, err := os.Stat(foreign); err != nil {
				t.Errorf("%s %s: %v", file.Name(), name, err)
			}
		}
	}
}
