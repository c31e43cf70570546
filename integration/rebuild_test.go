package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var rebuildSeed = flag.Uint64("rebuild-seed", 1, "the seed of TestTracesAgainstRebuilds")

// stackUnits is a program in which each @ is a place for an edit. Its argument
// chooses how it comes to print its stack.
var stackUnits = []string{`
	@ int main(int argc, char **argv) {
		pthread_t thread;
		how = argv[1][0]; @ signal(SIGSEGV, handler); signal(SIGABRT, handler);
		if (how == 't') { pthread_create(&thread, 0, serve, 0); pthread_join(thread, 0); }
		else serve(0);
		@ return sink;
	}
	@ void *serve(void *unused) { @ forward(sink); @ sink++; return 0; }`, `
	@ void forward(int n) { @ route(n + 1); }
	@ void route(int n) { void (*volatile next)(int) = parse; @ next(n); @ sink++; }
	@ void parse(int n) { int pair[] = {n, 2}; @ qsort(pair, 2, sizeof n, compare); @ sink++; }`, `
	@ int compare(const void *a, const void *b) { @ descend(2); @ return sink; }
	@ void descend(int depth) { @ if (depth) descend(depth - 1); else leaf(); @ sink++; }
	@ void handler(int signal) { @ print(); @ _exit(0); }`, `
	@ void print(void) { void *stack[32]; @ backtrace_symbols_fd(stack, backtrace(stack, 32), 1); @ }
	@ void leaf(void) { @ if (how == 's') sink = *nowhere; @ if (how == 'a') abort(); print(); @ _exit(0); }`,
}

const stackHeader = `#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
volatile int sink, how, *volatile nowhere;
#define APART __attribute__((noipa))
APART void *serve(void *);
APART int compare(const void *, const void *);
APART void forward(int), route(int), parse(int), descend(int), handler(int), print(void), leaf(void), other(void);
`

// edit returns a unit with a statement or a function added at one of its places.
func edit(unit, name string, rng *rand.Rand) string {
	statements := []string{"sink++;", "other();", "sink *= how;", "if (how == 1) getpid();"}
	pieces := strings.Split(unit, "@")
	at := 1 + rng.IntN(len(pieces)-1)
	added := strings.Repeat(statements[rng.IntN(len(statements))], 1+rng.IntN(4))
	if betweenFunctions := strings.HasSuffix(pieces[at-1], "\n\t"); betweenFunctions {
		added = fmt.Sprintf("void added_%s(void) { %s }", name, added)
	}
	pieces[at] = added + pieces[at]
	return strings.Join(pieces, "@")
}

// ways are the arguments of the program, with the functions in the trace that it then prints.
var ways = []struct{ name, functions string }{
	{"abort", "print handler leaf descend descend descend compare parse route serve main _start"},
	{"direct", "print leaf descend descend descend compare parse route serve main _start"},
	{"segv", "print handler leaf descend descend descend compare parse route serve main _start"},
	{"thread", "print leaf descend descend descend compare parse route serve"},
}

// Each build's own traces must be answered. Those of the build before it, which
// differs by one edit, must get no frame if one of their return addresses has moved.
func TestTracesAgainstRebuilds(t *testing.T) {
	t.Parallel()
	for i, flags := range []string{"-O2 -fpie -pie", "-O0 -fno-pie -no-pie", "-Os -fpie -pie -rdynamic"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			checkRebuilds(t, flags, rand.New(rand.NewPCG(*rebuildSeed, uint64(i))))
		})
	}
}

func checkRebuilds(t *testing.T, flags string, rng *rand.Rand) {
	t.Helper()
	const versions, rebuilds = 10, 100
	w := newWorld(t)
	w.compileUnits(versions, flags, rng)

	var previous []string // the traces of the build before
	moved := 0
	built := map[string]bool{}
	chosen := make([]int, len(stackUnits)) // the version of each unit
	for len(built) < rebuilds {
		chosen[rng.IntN(len(chosen))] = rng.IntN(versions)
		var objects string
		for unit, version := range chosen {
			objects += " " + unitName(unit, version) + ".o"
		}
		built[objects] = true
		own := w.linkAndTrace(flags + objects)
		answers := w.symbolizeEach(slices.Concat(own, previous))

		for i, way := range ways {
			if got := functionsIn(answers[i]); got != way.functions {
				t.Errorf("%s answered its own trace with %q:\n%s", objects, got, answers[i])
			}
			if previous == nil || callsIn(previous[i], way.name) == callsIn(own[i], way.name) {
				continue
			}
			moved++
			if old := answers[len(ways)+i]; functionsIn(old) != "" || strings.Count(old, "app is another build") != 1 {
				t.Errorf("%s answered another build's trace:\n%s\nIts own is:\n%s", objects, old, own[i])
			}
		}
		previous = own
	}
	t.Logf("%d traces of builds whose code had moved", moved)
	if moved < rebuilds {
		t.Error("the edits moved too little code to test anything")
	}
}

func unitName(unit, version int) string { return fmt.Sprintf("unit%d_%d", unit, version) }

// compileUnits makes an object file for each version of each unit. Version 0 has no edit.
func (w *world) compileUnits(versions int, flags string, rng *rand.Rand) {
	w.t.Helper()
	for unit, original := range stackUnits {
		for version := range versions {
			name := unitName(unit, version)
			source := original
			if version > 0 {
				source = edit(original, name, rng)
			}
			w.Write(name+".c", []byte(stackHeader+strings.ReplaceAll(source, "@", "")))
		}
	}
	w.Write("other.c", []byte("void other(void) {}"))
	w.Run("gcc -g -fcommon " + flags + " -c unit*.c other.c")
}

// linkAndTrace links src/app, and returns the trace that it prints in each of the ways.
func (w *world) linkAndTrace(flagsAndObjects string) (traces []string) {
	w.t.Helper()
	w.Run("gcc -fuse-ld=gold " + flagsAndObjects + " other.o -o src/app")
	for _, way := range ways {
		app := exec.Command("./app", way.name)
		app.Dir = w.Join("src")
		trace, err := app.Output()
		w.check(err)
		traces = append(traces, string(trace))
	}
	return traces
}

// symbolizeEach puts traces into one log, and returns the output for each.
func (w *world) symbolizeEach(traces []string) []string {
	w.t.Helper()
	const separator = "-\n-\n-\nnext\n" // enough other lines to end a trace
	w.Write("log", []byte(strings.Join(traces, separator)))
	// No build is used twice, so the command runs without a cache, which is faster.
	out := w.Run("env -u GSYMFS_CACHE -u XDG_CACHE_HOME -u HOME gsymfs symbolize src <log")
	return strings.Split(out, "next\n")
}

var (
	frameUnderApp = regexp.MustCompile(`(?m)^\./app.*\n\t(\w+)[.\w]*\t`)
	addressInApp  = regexp.MustCompile(`(?m)^\./app(.*)\[0x\w*(\w{3})\]`)
)

// functionsIn returns the functions that symbolize has named under the program's lines.
func functionsIn(log string) string {
	var functions []string
	for _, m := range frameUnderApp.FindAllStringSubmatch(log, -1) {
		if m[1] != "forward" { // its frame is gone if it ends in a tail call
			functions = append(functions, m[1])
		}
	}
	return strings.Join(functions, " ")
}

// callsIn returns the program's return addresses in a trace, wherever it was
// loaded. A fault can be at any instruction, so its own address shows little.
func callsIn(log, way string) (addresses string) {
	const faulting = 2
	for i, m := range addressInApp.FindAllStringSubmatch(log, -1) {
		if way != "segv" || i != faulting {
			addresses += m[1] + m[2] + " "
		}
	}
	return addresses
}
