package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ianlancetaylor/demangle"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// furnish makes the folders that every test and transcript starts with. It
// returns the variables that tie their commands to dir.
func furnish(dir string) (env []string, err error) {
	// testscript does not split a variable into words, so the flags are in a response file.
	flags := filepath.Join(dir, ".cflags")
	env = []string{
		"CFLAGS=@" + flags,
		"GSYMFS_CACHE=" + filepath.Join(dir, "cache"),
		"GSYMFS_DEBUG_DIR=:" + filepath.Join(dir, "debug"),
		"AWS_SHARED_CREDENTIALS_FILE=" + filepath.Join(dir, "credentials"),
		"GORACE=atexit_sleep_ms=0 halt_on_error=1",
	}
	return env, errors.Join(
		os.WriteFile(flags, []byte("-g -O2 -fdebug-prefix-map="+dir+"=/src"), 0o644),
		os.Mkdir(filepath.Join(dir, "src"), 0o755),
		os.Mkdir(filepath.Join(dir, "mnt"), 0o755),
		os.Mkdir(filepath.Join(dir, "debug"), 0o755),
	)
}

// A world is a folder with the sample programs, an empty src to mount at mnt, and a cache of its own.
type world struct {
	*testbin.Dir
	t testing.TB
}

func newWorld(t testing.TB) *world {
	t.Helper()
	w := &world{testbin.WithSources(t), t}
	env, err := furnish(w.Path)
	w.check(err)
	w.setenv(env...)
	t.Cleanup(func() { awaitCacheWriters(w.Path) })
	w.check(os.CopyFS(w.Path, os.DirFS("testdata/samples")))
	return w
}

// setenv sets variables, given as NAME=VALUE, for the commands that follow.
func (w *world) setenv(variables ...string) {
	w.Env = append(w.Env, variables...)
}

// appFrames are the frames at the C sample's call to probe.
const appFrames = "square\t/src/mix.h:14\nmix\t/src/mix.h:21\nwork\t/src/app.c:6"

// buildApp builds the C sample as src/app, and returns the address of its call to probe.
func (w *world) buildApp() (call string) {
	w.t.Helper()
	w.Run("gcc $CFLAGS app.c lib.c -o src/app")
	return w.CallTo("src/app", "probe")
}

// framesOf returns what a lookup file must hold for a model.
func framesOf(m *testbin.Model, address uint64) string {
	var text strings.Builder
	for _, f := range m.Frames(address) {
		fmt.Fprintf(&text, "%s\t%s:%d\n", demangle.Filter(f.Name), f.File, f.Line)
	}
	return text.String()
}

// copyUncached copies a binary with a few bytes added, so that the copy has a cache key of its own.
func (w *world) copyUncached(from, to string) {
	w.t.Helper()
	w.Write(to, append(w.Read(from), to...))
}

// glob returns the paths that match a pattern, relative to the world.
func (w *world) glob(pattern string) []string {
	w.t.Helper()
	paths, err := filepath.Glob(w.Join(pattern))
	w.check(err)
	for i, path := range paths {
		paths[i] = strings.TrimPrefix(path, w.Path+"/")
	}
	return paths
}

// number parses a decimal number, or a hex one that starts with 0x.
func (w *world) number(text string) uint64 {
	w.t.Helper()
	n, err := strconv.ParseUint(text, 0, 64)
	w.check(err)
	return n
}

func (w *world) needRoot() {
	w.t.Helper()
	if os.Geteuid() != 0 {
		testbin.Unavailable(w.t, "this test needs root")
	}
}

func (w *world) needPerf() {
	w.t.Helper()
	if _, message, status := w.Try("perf record -N -q -e cpu-clock:u -o /dev/null true"); status != 0 {
		testbin.Unavailable(w.t, "the kernel forbids perf record: "+message)
	}
}
