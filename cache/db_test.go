package cache

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/gsymfs/gsymfs/internal/child"
)

// deletingWriter makes a change, and deletes the folder before badger has flushed it.
var deletingWriter = child.Task[directory, struct{}]{
	Name: "gsymfs: test writer",
	Run: func(d directory, _ []*os.File) (struct{}, error) {
		return struct{}{}, d.update(0, func(db *badger.DB) error {
			err := db.Update(func(txn *badger.Txn) error { return txn.Set([]byte("key"), nil) })
			return errors.Join(err, os.RemoveAll(d.Path))
		})
	},
}

func init() { deletingWriter.Serve() }

func TestDeletingTheCacheDuringAWriteEndsTheWriter(t *testing.T) {
	s := newStore(t, t.TempDir())
	put(t, s, 1, 100)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // so that a hang is a failure
	defer cancel()
	_, err := deletingWriter.Call(ctx, s.dir)
	if !errors.Is(err, child.ErrCrashed) || !strings.Contains(err.Error(), "no such file or directory") {
		t.Errorf("got %v", err)
	}
	put(t, s, 2, 100)
	if !has(t, s, 2, 100) {
		t.Error("the cache did not start afresh")
	}
}
