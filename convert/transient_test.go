package convert_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// convertThrough converts app, opening its debug files as options say.
func convertThrough(t *testing.T, d *testbin.Dir, options locate.Options) error {
	t.Helper()
	binary, err := os.Open(d.Join("app"))
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	options.Roots = []string{d.Join("debug")}
	found, err := locate.Find(binary, options)
	if err != nil {
		return err
	}
	defer found.Close()
	_, err = convert.Convert(t.Context(), found.Inputs, convert.Options{Jobs: 1})
	return err
}

// Each open fails in turn: in each of the ways that a machine can, and by giving
// a file that can be neither mapped nor read.
func TestFailureOfTheMachineIsAnError(t *testing.T) {
	scripts := map[string]string{
		"dsym": `clang --target=arm64-apple-macos13 -g -c app.c lib.c; ld64.lld -arch arm64 -platform_version macos 13 13 app.o lib.o -o app
			dsymutil app; mv app.dSYM/Contents/Resources/DWARF/{app,other}`,
		"debug-map": `clang --target=arm64-apple-macos13 -g -c app.c lib.c; llvm-ar rc lib.a lib.o
			ld64.lld -arch arm64 -platform_version macos 13 13 app.o lib.a -o app`,
	}
	for name, script := range map[string]string{
		"debuglink": layouts["debuglink"], "dwo": layouts["dwo"], "dwp": layouts["dwp-stripped"], "dwz": gccLayouts["distribution"],
	} {
		scripts[name] = byID + "DWP=dwp CC='gcc -gdwarf-4 -O1 -Wl,--build-id'; $CC app.cc lib.c -lstdc++ -o plain\n" + script
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		for _, errno := range []syscall.Errno{syscall.EMFILE, syscall.ENOMEM, syscall.EIO, syscall.ENOTCONN, syscall.EACCES} {
			for failing := 1; ; failing++ {
				opens, failed := 0, false
				err := convertThrough(t, d, locate.Options{Open: func(path string) (*os.File, error) {
					opens++
					f, err := locate.Open(path)
					if opens != failing || errno == syscall.EACCES && err != nil {
						return f, err
					}
					f.Close()
					failed = true
					if errno == syscall.EACCES { // which is how mmap refuses this
						return os.OpenFile(path, os.O_WRONLY, 0)
					}
					return nil, &fs.PathError{Op: "open", Path: path, Err: errno}
				}})
				if failed != (err != nil) || failed && !errors.Is(err, errno) {
					t.Fatalf("with %q at open %d of %d: got %v", errno, failing, opens, err)
				}
				if opens < failing {
					break
				}
			}
		}
	})
}

func TestOnlyALocalFailureToFetchIsAnError(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run("gcc -Wl,--build-id app.c lib.c -o app")
	for errno, fails := range map[syscall.Errno]bool{syscall.ENOSPC: true, syscall.EMFILE: true, syscall.ECONNREFUSED: false} {
		fetch := func(object.ID) (*os.File, error) { return nil, errno }
		if err := convertThrough(t, d, locate.Options{Fetch: fetch}); errors.Is(err, errno) != fails {
			t.Errorf("with %q: got %v", errno, err)
		}
	}
}

func TestSplitFileReplacedAfterItWasFound(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run("gcc -g -gsplit-dwarf -c app.c lib.c; gcc app.o lib.o -o app")
	found := convertCleanly(t, d, "app").found
	d.Run("cp app.dwo new; mv new lib.dwo")
	_, err := convert.Convert(t.Context(), found.Inputs, convert.Options{})
	if !errors.Is(err, locate.ErrChanged) || !locate.IsTransient(err) || !strings.Contains(err.Error(), "lib.dwo: it keeps changing") {
		t.Errorf("got %v", err)
	}
}
