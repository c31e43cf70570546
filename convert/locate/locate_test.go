package locate_test

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

const (
	withDebugLink = "gcc -g -Wl,--build-id app.c lib.c -o app; objcopy --only-keep-debug app app.dbg; " +
		"objcopy -S --add-gnu-debuglink=app.dbg app"
	withDSYM = `clang --target=arm64-apple-macos13 -g -c app.c lib.c
		ld64.lld -arch arm64 -platform_version macos 13 13 app.o lib.o -o linked; dsymutil linked -o app.dSYM; mv linked app; rm *.o`
)

// find opens a binary as a caller that knows nothing of [locate.Open] would.
func find(t *testing.T, path string, options locate.Options) *locate.Found {
	t.Helper()
	binary, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { binary.Close() })
	found, err := locate.Find(binary, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(found.Close)
	return found
}

func TestZeroOptionsAndARelativePath(t *testing.T) {
	for want, script := range map[string]string{
		"app.dbg": withDebugLink,
		"app.dSYM/Contents/Resources/DWARF/linked": withDSYM,
	} {
		d := testbin.WithSources(t)
		d.Run(script + "; mkdir -p a/b; ln -s a/b down; ln -s ../../app a/b/link")
		t.Chdir(d.Path)
		for _, path := range []string{"app", "./app", "a/b/link", "down/../../app", d.Join("down/link")} {
			if got := find(t, path, locate.Options{}).DebugFile().Name(); got != d.Join(want) {
				t.Errorf("%s: the debug file is %s, want %s", path, got, want)
			}
		}
	}
}

func TestBinaryWhoseRelativePathLeadsNowhere(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(withDSYM)
	t.Chdir(d.Path)
	binary, err := os.Open("app")
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	t.Chdir(t.TempDir())
	found, err := locate.Find(binary, locate.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer found.Close()
	if len(found.Inputs) != 1 {
		t.Errorf("it found %s", found.DebugFile().Name())
	}
}

func TestZeroFound(t *testing.T) {
	var found locate.Found
	if found.DebugFile() != nil {
		t.Error("it has a debug file")
	}
	found.Close()
}

func TestRoots(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(withDebugLink + "; mkdir root; mv app.dbg root")
	t.Chdir(d.Path)
	triesDefault := func(roots []string) bool {
		missing := find(t, "app", locate.Options{Roots: roots}).Missing
		return slices.ContainsFunc(missing, func(path string) bool { return strings.HasPrefix(path, locate.DefaultRoot) })
	}
	if !triesDefault(nil) {
		t.Error("nil roots leave out the default one")
	}
	if triesDefault([]string{}) {
		t.Error("empty roots include the default one")
	}
	if got := find(t, "app", locate.Options{Roots: []string{"root"}}).DebugFile().Name(); got != d.Join("root/app.dbg") {
		t.Errorf("with a relative root, the debug file is %s", got)
	}
}

func TestOpenTakesOnlyRegularFiles(t *testing.T) {
	d := testbin.NewDir(t)
	d.Run("mkfifo fifo; mkdir folder")
	for name, want := range map[string]error{"folder": syscall.EISDIR, "absent": fs.ErrNotExist} {
		if _, err := locate.Open(d.Join(name)); !errors.Is(err, want) || locate.IsTransient(err) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
	_, err := locate.Open(d.Join("fifo"))
	if err == nil || !strings.Contains(err.Error(), "not a regular file") || locate.IsTransient(err) {
		t.Errorf("a FIFO gave %v", err)
	}
}

func TestReopenNoticesAChange(t *testing.T) {
	testbin.Each(t, map[string]string{
		"replaced": "echo 'cp -p app.dwo new; mv new app.dwo' >change",
		"removed":  "echo 'rm app.dwo' >change",
		"appended": "echo 'echo >>app.dwo' >change",
		// Only ctime shows this. The pause outlasts a tick of the file system's clock.
		"rewritten": "echo 'sleep 0.1; cp -p app.dwo old; cp -p old app.dwo' >change",
	}, func(t *testing.T, d *testbin.Dir) {
		d.Run("gcc -g -gsplit-dwarf -c app.c; gcc app.o lib.c -o app")
		split := find(t, d.Join("app"), locate.Options{}).Inputs[1]
		reopen := func() error { return split.Use(func(*os.File) error { return nil }) }
		if err := reopen(); err != nil {
			t.Fatal(err)
		}
		d.Run(". ./change")
		if err := reopen(); !errors.Is(err, locate.ErrChanged) || !locate.IsTransient(err) {
			t.Errorf("got %v", err)
		}
	})
}
