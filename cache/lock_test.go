package cache

import (
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestBusyReadIsNoFailureToStore(t *testing.T) {
	s := newStore(t, t.TempDir())
	put(t, s, 1, 100)
	unlock, err := s.dir.lockExclusive()
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	s.dir.ReadTimeout = time.Millisecond
	if f, err := s.Get(t.Context(), Key{1}); f != nil || !errors.Is(err, errLockTimeout) {
		t.Errorf("reading a locked store gave %v and %v, want a timeout", f, err)
	}
	if err := s.Flush(); err != nil {
		t.Error(err)
	}
}

func TestWriterWaitsWhileOthersWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newStore(t, t.TempDir()).dir
		unlock, err := d.lockExclusive()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := d.lockExclusive(); !errors.Is(err, errLockTimeout) {
			t.Fatalf("a second writer got %v, want a timeout", err)
		}
		go func() {
			defer unlock()
			for range 4 {
				time.Sleep(d.WriteTimeout * 2 / 5)
				if err := os.Chtimes(d.Path, time.Time{}, time.Now()); err != nil {
					t.Error(err)
				}
			}
		}()
		unlockNext, err := d.lockExclusive()
		if err != nil {
			t.Fatal(err)
		}
		unlockNext()
	})
}
