package tracker

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer/internal/vfs"
)

// A fixture tracks the text of one file, which is empty while the file is absent.
type fixture struct {
	*Tracker[string, string]
	t     *testing.T
	path  string
	loads atomic.Int32
	// finish ends each load, after the file was read.
	finish func(*Watch)
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, path: filepath.Join(t.TempDir(), "file"), finish: func(*Watch) {}}
	f.Tracker = New(func(path string) (string, *Watch) {
		f.loads.Add(1)
		watch := NewWatch(vfs.New(context.Background(), vfs.Config{Disk: &access.Policy{}}))
		defer f.finish(watch)
		file, err := watch.Open(path)
		if err != nil {
			return "", watch
		}
		defer file.Close()
		text, _ := io.ReadAll(file)
		return string(text), watch
	})
	return f
}

func (f *fixture) write(text string) {
	if err := os.WriteFile(f.path, []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) want(text string, loads int32) {
	f.t.Helper()
	got, err := f.Get(f.t.Context(), f.path)
	if got != text || err != nil || f.loads.Load() != loads {
		f.t.Errorf("got %q and error %v after %d loads, want %q after %d", got, err, f.loads.Load(), text, loads)
	}
}

func TestAValueFollowsItsFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.want("", 1)

		f.write("one")
		time.Sleep(Recheck - time.Nanosecond)
		f.want("", 1)
		time.Sleep(time.Nanosecond)
		f.want("one", 2)

		time.Sleep(time.Hour)
		f.want("one", 2)

		f.write("two") // as large, and perhaps within one tick of the file's clock
		time.Sleep(Recheck)
		f.want("two", 3)
	})
}

func TestGetNowLooksAtTheFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.want("", 1)
		f.write("new")
		for range 2 {
			time.Sleep(time.Millisecond)
			if got, _ := f.GetNow(t.Context(), f.path); got != "new" {
				t.Errorf("got %q", got)
			}
		}
		f.want("new", 2)
	})
}

func TestAValueExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.finish = func(w *Watch) { w.ExpireAfter(time.Minute) }
		f.want("", 1)
		time.Sleep(time.Minute - time.Nanosecond)
		f.want("", 1)
		time.Sleep(time.Nanosecond)
		f.want("", 2)
	})
}

func TestAValueWithNoLifeAnswersThoseWhoWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.finish = func(w *Watch) {
			time.Sleep(time.Minute)
			w.ExpireAfter(0)
			w.ExpireAfter(time.Hour)
			w.Confirm()
		}
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { f.want("", 1) })
		}
		callers.Wait()
		if _, ok := f.Peek(f.path); !ok {
			t.Error("Peek does not see what has just expired")
		}
		f.want("", 2)
	})
}

func TestALateCallerDoesNotGetAnOldLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.finish = func(w *Watch) {
			time.Sleep(time.Minute)
			w.Confirm()
		}
		f.write("old")
		early := make(chan string, 1)
		go func() {
			text, _ := f.Get(t.Context(), f.path)
			early <- text
		}()
		time.Sleep(time.Second)
		f.write("newer")
		time.Sleep(Recheck)
		f.want("newer", 2)
		if text := <-early; text != "old" {
			t.Errorf("the early caller got %q", text)
		}
	})
}

func TestGivingUpLeavesTheLoadRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.finish = func(w *Watch) {
			time.Sleep(time.Minute)
			w.Confirm()
		}
		f.write("slow")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := f.Get(ctx, f.path); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		time.Sleep(10 * time.Second)
		f.want("slow", 1)
	})
}

func TestPeekNeverLoads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		peek := func(want string, wantOK bool) {
			t.Helper()
			if got, ok := f.Peek(f.path); got != want || ok != wantOK {
				t.Errorf("got %q and %v, want %q and %v", got, ok, want, wantOK)
			}
		}
		f.write("one")
		peek("", false)
		f.want("one", 1)
		time.Sleep(time.Hour)
		peek("one", true)

		f.Forget(f.path, "another value")
		peek("one", true)
		f.Forget(f.path, "one")
		peek("", false)

		f.want("one", 2)
		f.write("changed")
		time.Sleep(Recheck)
		peek("", false)
		f.want("changed", 3)
	})
}
