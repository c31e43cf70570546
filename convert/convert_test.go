package convert_test

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func TestFileFindsDebugFilesAndReportsOnThem(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(byID + `gcc -g -O2 -Wl,--build-id app.c lib.c -o plain; strip plain -o app; objcopy --only-keep-debug plain $(by_id plain)
		gcc -g -gsplit-dwarf app.c lib.c -o split; rm *.dwo`)
	want := convertCleanly(t, d, "plain").result.Image.Size()
	t.Chdir(d.Path)

	result, err := convert.File(t.Context(), "app", convert.Options{DebugDirs: []string{"debug"}})
	if err != nil || result.Image.Size() != want || len(result.Warnings) > 0 {
		t.Errorf("got %+v, error %v; want %d bytes", result, err, want)
	}
	result, err = convert.File(t.Context(), "split", convert.Options{})
	if err != nil || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "2 of 2 split units") {
		t.Errorf("got %+v, error %v; want a warning of the missing units", result, err)
	}
	for name, want := range map[string]error{"absent": fs.ErrNotExist, "app.c": object.ErrNotBinary} {
		_, err := convert.File(t.Context(), name, convert.Options{})
		if !errors.Is(err, want) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func TestEndOfTheContextStopsTheWork(t *testing.T) {
	d := testbin.NewDir(t)
	m := testbin.NewModel(1, testbin.Encodings()[3], 50, 4)
	path := d.Write("app", m.ELF(m.DWARF()))
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	cause, units := errors.New("the user left"), 0
	stop := func(int64, int64) {
		units++
		cancel(cause)
	}
	result, err := convert.File(ctx, path, convert.Options{Jobs: 1, Progress: stop})
	if result != nil || !errors.Is(err, cause) || units != 1 {
		t.Errorf("got %v after %d units", err, units)
	}
}

func goroutinesCreated() uint64 {
	sample := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Package parallel tests that it keeps a bound. This shows that every step is
// given the bound: with one job, none starts a goroutine. It is not parallel,
// since the count is the whole process's.
func TestJobsBoundsEveryStep(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`gcc -g -O2 -gz app.c lib.c -o compressed; gcc -g -O2 -gz -gsplit-dwarf app.c lib.c -o split
		gcc -O2 app.c lib.c -o symbols`)
	runtime.GOMAXPROCS(8)
	defer runtime.SetDefaultGOMAXPROCS()
	runtime.GC() // starts the collector's own goroutines
	for _, name := range []string{"compressed", "split", "symbols"} {
		for _, jobs := range []int{2, 1} {
			before := goroutinesCreated()
			if _, err := convert.File(t.Context(), d.Join(name), convert.Options{Jobs: jobs, Symbols: true}); err != nil {
				t.Fatal(err)
			}
			if started := goroutinesCreated() - before; (started == 0) != (jobs == 1) {
				t.Errorf("%s: %d jobs started %d goroutines", name, jobs, started)
			}
		}
	}
}
