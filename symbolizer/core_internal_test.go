package symbolizer

import (
	"os"
	"testing"
	"time"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// crash leaves app, which has its debug data, and its core.
func crash(t *testing.T) (*testbin.Dir, *Symbolizer) {
	t.Helper()
	d := testbin.NewDir(t)
	d.Write("app.c", []byte("void _start(void) { *(volatile int *)0 = 1; }"))
	d.Run("gcc -g -static -nostdlib -Wl,--build-id app.c -o app; gdb -nx -batch -ex run -ex 'gcore core' app; zstd -q core")
	s, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return d, s
}

func TestFoldersAreSearchedOnlyAsFarAsCanHelp(t *testing.T) {
	d, s := crash(t)
	for _, c := range []struct {
		change          string
		listed, scanned bool
	}{
		{"mkdir -p releases/1; cp app releases/1", false, false},
		{"strip app", true, false},
		{"mv releases/1/app releases/1/renamed", true, true},
	} {
		d.Run(c.change)
		catalog, err := s.CatalogOf(d.Join("releases"))
		if err != nil {
			t.Fatal(err)
		}
		core, err := s.OpenCore(t.Context(), d.Join("core"), catalog)
		if err != nil {
			t.Fatal(err)
		}
		trace, err := core.Backtrace(t.Context())
		if err != nil || trace.Threads[0].Stack[0].Frames[0].Line != 1 {
			t.Errorf("after %s: got %+v and error %v", c.change, trace, err)
		}
		if listed, scanned := core.named.peek() != nil, catalog.scans.latest.Load() != nil; listed != c.listed || scanned != c.scanned {
			t.Errorf("after %s: listed is %t, and scanned %t", c.change, listed, scanned)
		}
		core.Close()
	}
}

func TestAFailureToUnpackIsKeptUntilTheCoreChanges(t *testing.T) {
	d, s := crash(t)
	open := func() error {
		core, err := s.OpenCore(t.Context(), d.Join("core.zst"), nil)
		if err == nil {
			core.Close()
		}
		return err
	}
	time.Sleep(2100 * time.Millisecond) // until then, its identity may hide a write
	t.Setenv("TMPDIR", d.Join("later"))
	first := open()
	if err := os.Mkdir(d.Join("later"), 0o700); err != nil {
		t.Fatal(err)
	}
	if second := open(); first == nil || second == nil || first.Error() != second.Error() {
		t.Errorf("got %v, and then %v", first, second)
	}
	d.Run("touch core.zst")
	if err := open(); err != nil {
		t.Error(err)
	}
}
