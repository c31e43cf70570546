package integration

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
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

// edited returns a unit with one statement or function added, or with none if rng is nil.
func edited(unit string, name string, rng *rand.Rand) string {
	pieces := strings.Split(unit, "@")
	if rng != nil {
		at := 1 + rng.IntN(len(pieces)-1)
		edit := strings.Repeat([]string{"sink++;", "other();", "sink *= how;", "if (how == 1) getpid();"}[rng.IntN(4)], 1+rng.IntN(4))
		if strings.HasSuffix(pieces[at-1], "\n\t") {
			edit = fmt.Sprintf("void added_%s(void) { %s }", name, edit)
		}
		pieces[at] = edit + pieces[at]
	}
	return stackHeader + strings.Join(pieces, "")
}

// Each build's own traces must be answered. Those of the build before it, which
// differs by one edit, must get no frame if one of their return addresses has moved.
func TestTracesAgainstRebuilds(t *testing.T) {
	t.Parallel()
	wantFunctions := map[string]string{
		"direct": "print leaf descend descend descend compare parse route serve main _start",
		"thread": "print leaf descend descend descend compare parse route serve",
		"segv":   "print handler leaf descend descend descend compare parse route serve main _start",
		"abort":  "print handler leaf descend descend descend compare parse route serve main _start",
	}
	ways := slices.Sorted(maps.Keys(wantFunctions))
	for i, flags := range []string{"-O2 -fpie -pie", "-O0 -fno-pie -no-pie", "-Os -fpie -pie -rdynamic"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			const versions, rebuilds = 10, 100
			w, rng := newWorld(t), rand.New(rand.NewPCG(*rebuildSeed, uint64(i)))
			for u, unit := range stackUnits {
				for v := range versions {
					name := fmt.Sprintf("unit%d_%d", u, v)
					w.Write(name+".c", []byte(edited(unit, name, map[bool]*rand.Rand{true: rng}[v > 0])))
				}
			}
			w.Write("other.c", []byte("void other(void) {}"))
			w.Run("gcc -g -fcommon " + flags + " -c unit*.c other.c")

			var before []string
			seen, moved := map[string]bool{}, 0
			chosen := make([]int, len(stackUnits))
			for len(seen) < rebuilds {
				chosen[rng.IntN(len(chosen))] = rng.IntN(versions)
				var objects string
				for u, v := range chosen {
					objects += fmt.Sprintf(" unit%d_%d.o", u, v)
				}
				seen[objects] = true
				own := strings.Split(w.Run("gcc -fuse-ld=gold "+flags+objects+" other.o -o src/app; cd src; for way in "+strings.Join(ways, " ")+"; do ./app $way; echo ---; done"), "---")[:len(ways)]
				w.Write("log", []byte(strings.Join(slices.Concat(own, before), "-\n-\n-\nnext\n")))
				answers := strings.Split(w.Run("env -u GSYMFS_CACHE -u XDG_CACHE_HOME -u HOME gsymfs symbolize src <log"), "next\n")

				for i, way := range ways {
					if got := functionsIn(answers[i]); got != wantFunctions[way] {
						t.Errorf("%s answered its own trace with %q:\n%s", objects, got, answers[i])
					}
					if before == nil || callsIn(before[i], way) == callsIn(own[i], way) {
						continue
					}
					moved++
					if old := answers[len(ways)+i]; functionsIn(old) != "" || strings.Count(old, "app is another build") != 1 {
						t.Errorf("%s answered another build's trace:\n%s\nIts own is:\n%s", objects, old, own[i])
					}
				}
				before = own
			}
			if t.Logf("%d traces of builds whose code had moved", moved); moved < rebuilds {
				t.Error("the edits moved too little code to test anything")
			}
		})
	}
}

var (
	frameUnderApp = regexp.MustCompile(`(?m)^\./app.*\n\t(\w+)[.\w]*\t`)
	placeInApp    = regexp.MustCompile(`(?m)^\./app(.*)\[0x\w*(\w{3})\]`)
)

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
func callsIn(log, way string) (places string) {
	const faulting = 2
	for i, m := range placeInApp.FindAllStringSubmatch(log, -1) {
		if way != "segv" || i != faulting {
			places += m[1] + m[2] + " "
		}
	}
	return places
}
