package symbolizer_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/testbin"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func TestOpenNeedsNoSetUp(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`mkdir build; g++ -g -O2 -fno-ipa-sra -w -fdebug-prefix-map=$PWD=/src app.cc -x c lib.c -o whole; cd build
		objcopy --only-keep-debug ../whole app.debug; objcopy --strip-all --add-gnu-debuglink=app.debug ../whole app`)
	probe, _ := names.ParseHex(d.CallTo("whole", "probe"))
	t.Chdir(d.Path)

	b := mustOpen(t, "build/app")
	frames := must(b.Lookup(probe))
	want := symbolizer.Frame{Function: "square", Name: "square", File: "/src/mix.h", Line: 14, Inlined: true}
	if frames[0] != want {
		t.Errorf("the innermost frame is %#v", frames[0])
	}
	want = symbolizer.Frame{Function: "db::Index::build(int)", Name: "_ZN2db5Index5buildEi", File: "/src/app.cc", Line: 33}
	if got := frames[len(frames)-1]; got != want {
		t.Errorf("the outer frame is %#v", got)
	}
	if info := b.Info(); info.Target.Path != d.Join("build/app") || fmt.Sprint(info.DebugFiles) != "["+d.Join("build/app.debug")+"]" {
		t.Errorf("the info is %+v", info)
	}
	if frames, err := b.Lookup(1); frames != nil || !errors.Is(err, symbolizer.ErrNotFound) {
		t.Errorf("a miss gave %v and error %v", frames, err)
	}
}

func TestAFailureKeepsItsKind(t *testing.T) {
	d := testbin.NewDir(t)
	d.Run("echo text >text; echo nop | as -o nameless.o")
	for _, isolate := range []bool{false, true} {
		e := newEngine(t, symbolizer.Options{Isolate: isolate})
		for name, c := range map[string]struct {
			cause error
			arch  string
		}{
			"absent":     {fs.ErrNotExist, ""},
			"text":       {object.ErrNotBinary, ""},
			"nameless.o": {gsym.ErrEmpty, "x86_64"},
		} {
			_, err := e.Open(t.Context(), symbolizer.Target{Path: d.Join(name)})
			failure, ok := errors.AsType[*symbolizer.Error](err)
			if !ok || !errors.Is(err, c.cause) || failure.Temporary || failure.Info.Arch != c.arch {
				t.Fatalf("%s, with Isolate %v: got %#v", name, isolate, err)
			}
			if want := d.Join(name) + ": " + failure.Err.Error(); err.Error() != want {
				t.Errorf("the message is %q", err)
			}
		}
		e.wantEvents(symbolizer.EventFailure, 3)
	}
}

func TestALastingFailureIsTriedAgainInTheEnd(t *testing.T) {
	d := testbin.NewDir(t)
	d.Run("echo nop | as -o nameless.o")
	synctest.Test(t, func(t *testing.T) {
		e := newEngine(t, symbolizer.Options{})
		for _, step := range []struct {
			wait        time.Duration
			conversions int
		}{{0, 1}, {time.Minute, 1}, {time.Hour, 2}} {
			time.Sleep(step.wait)
			if _, err := e.Open(t.Context(), symbolizer.Target{Path: d.Join("nameless.o")}); !errors.Is(err, gsym.ErrEmpty) {
				t.Errorf("got %v", err)
			}
			e.wantEvents(symbolizer.EventConversion, step.conversions)
		}
	})
}

func TestEachHandleClosesByItself(t *testing.T) {
	r := newRelease(t)
	e := newEngine(t, symbolizer.Options{})
	first, second := e.open(r.whole), e.open(r.whole)
	first.Close()
	first.Close()
	e.Close()
	wantFunctions(t, second, r.probe, probeFrames)

	if _, err := first.Lookup(r.probe); !errors.Is(err, symbolizer.ErrClosed) {
		t.Errorf("a closed binary gave %v", err)
	}
	if _, err := e.Open(t.Context(), symbolizer.Target{Path: r.whole}); !errors.Is(err, symbolizer.ErrClosed) {
		t.Errorf("a closed symbolizer gave %v", err)
	}
	second.Close()
	if e.Loaded() != 0 {
		t.Error("the conversion outlasts its last handle")
	}
}

func TestOpenReturnsItsContextsCause(t *testing.T) {
	r := newRelease(t)
	cause := errors.New("too late")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if _, err := symbolizer.Open(ctx, r.whole); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestCopiesAndCallersShareOneConversion(t *testing.T) {
	r := newRelease(t)
	r.Run("for i in 0 1 2 3; do cp whole copy$i; done")
	e := newEngine(t, symbolizer.Options{})
	var callers sync.WaitGroup
	for i := range 16 {
		callers.Go(func() { wantFunctions(t, e.open(r.Join(fmt.Sprint("copy", i%4))), r.probe, probeFrames) })
	}
	callers.Wait()
	e.wantEvents(symbolizer.EventConversion, 1)
}

func TestARebuildIsNoticed(t *testing.T) {
	d := testbin.NewDir(t)
	oldBuild, _ := testbin.Sample(1)
	newBuild, _ := testbin.Sample(2)
	synctest.Test(t, func(t *testing.T) {
		e := newEngine(t, symbolizer.Options{})
		target := symbolizer.Target{Path: d.Write("app", oldBuild)}
		if _, err := e.Peek(target); !errors.Is(err, symbolizer.ErrNotLoaded) {
			t.Errorf("before any Open, Peek gave %v", err)
		}
		old := e.open(target.Path)
		oldTable := string(must(old.SymbolTable()))

		d.Write("app", newBuild)
		time.Sleep(symbolizer.Recheck)
		if _, err := e.Peek(target); !errors.Is(err, symbolizer.ErrNotLoaded) {
			t.Errorf("after the rebuild, Peek gave %v", err)
		}
		rebuilt := e.open(target.Path)
		if rebuilt.Info().Version == old.Info().Version || string(must(rebuilt.SymbolTable())) == oldTable {
			t.Error("the old build still answers")
		}
		again := must(e.Reopen(t.Context(), old.Info()))
		if string(must(again.SymbolTable())) != oldTable {
			t.Error("while the old build is open, Reopen gives another")
		}

		for _, b := range []*symbolizer.Binary{old, again, rebuilt} {
			b.Close()
		}
		time.Sleep(2 * symbolizer.IdleTime)
		if e.Loaded() != 0 {
			t.Errorf("%d idle conversions remain", e.Loaded())
		}
		if _, err := e.Reopen(t.Context(), old.Info()); !errors.Is(err, symbolizer.ErrStale) {
			t.Errorf("the old build, once out of memory, gave %v", err)
		}
		must(e.Reopen(t.Context(), rebuilt.Info())).Close()
		must(e.Peek(target)).Close()
	})
}

func TestALateDebugFileIsNoticed(t *testing.T) {
	r := newRelease(t)
	synctest.Test(t, func(t *testing.T) {
		e := newEngine(t, symbolizer.Options{DebugDirs: []string{r.Join("debug")}})
		wantFunctions(t, e.open(r.stripped), r.probe, probeSymbol)
		r.Run("install -D whole debug/.build-id/ab/cdef01.debug")
		time.Sleep(symbolizer.Recheck)
		wantFunctions(t, e.open(r.stripped), r.probe, probeFrames)
	})
}

func TestOpenID(t *testing.T) {
	r := newRelease(t)
	r.Run("install -D whole debug/.build-id/ab/cdef01.debug; install -D whole debug/.build-id/12/34.debug")
	for name, options := range map[string]symbolizer.Options{
		"a debug folder": {DebugDirs: []string{r.Join("debug")}},
		"debuginfod":     {Debuginfod: []string{r.serve("server", "whole")}},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEngine(t, options)
			b := must(e.OpenID(t.Context(), r.id))
			defer b.Close()
			wantFunctions(t, b, r.probe, probeFrames)
			if _, err := e.OpenID(t.Context(), "\x12\x34"); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("another ID gave %v", err)
			}
		})
	}
}

func TestLookupIntoAllocatesNothing(t *testing.T) {
	r := newRelease(t)
	b := mustOpen(t, r.whole)
	var a symbolizer.Answer
	var line []byte
	allocations := testing.AllocsPerRun(10, func() {
		_ = b.LookupInto(&a, 1) // a miss
		_ = b.LookupInto(&a, must(b.Resolve(symbolizer.Address{Value: r.probe + 1, Caller: true})))
		line = a.AppendLines(line[:0], nil)
	})
	if allocations != 0 || functionsOf(a.Frames) != probeFrames {
		t.Errorf("%v allocations gave %v", allocations, a.Frames)
	}
}

func TestNamesStayText(t *testing.T) {
	d := testbin.NewDir(t)
	d.Run(`echo 'f: nop' | as -o app.o; objcopy --redefine-sym $'f=a\tb"\e' app.o`)
	var a symbolizer.Answer
	if err := mustOpen(t, d.Join("app.o")).LookupInto(&a, 0); err != nil || a.Frames[0].Function != "a\tb\"\x1b" {
		t.Fatalf("got %#v and error %v", a.Frames, err)
	}
	const line = `a\x09b"\x1b` + "\t??:0"
	if got := string(a.AppendLines(nil, []byte(">"))); got != ">"+line+"\n" || a.Frames[0].String() != line {
		t.Errorf("the text is %q", got)
	}
	const name = `"a\u0009b\"\u001b"`
	want := `{"address":"0x0","start":"0x0","frames":[{"function":` + name + `,"name":` + name + `,"file":"","line":0,"inlined":false}]}`
	if got := string(a.AppendJSON(nil)); got != want+"\n" {
		t.Errorf("the JSON is %s", got)
	}
}
