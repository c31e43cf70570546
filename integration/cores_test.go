package integration

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// kernelWritesCores reports whether a program that dies leaves a core in its folder.
func kernelWritesCores() bool {
	pattern, _ := os.ReadFile("/proc/sys/kernel/core_pattern") // without /proc, take it that it does not
	return strings.HasPrefix(string(pattern), "core")
}

func (w *world) needCores() {
	w.t.Helper()
	if !kernelWritesCores() {
		testbin.Unavailable(w.t, "this test needs sysctl kernel.core_pattern=core")
	}
}

// A stackLine is one frame of a backtrace, as gsymfs and gdb can both give it.
type stackLine struct {
	Address, Function, Location string
	Symbols                     []string // from gdb only: those of the function that holds the address
}

// stacks are by thread ID.
type stacks map[string][]stackLine

// backtrace runs the command, which must succeed.
func (w *world) backtrace(arguments string) stacks {
	w.t.Helper()
	all := stacks{}
	for line := range strings.SplitSeq(w.Run("gsymfs backtrace "+arguments), "\n") {
		fields := strings.Split(line, "\t")
		all[fields[0]] = append(all[fields[0]], stackLine{Address: fields[2], Function: fields[3], Location: path.Base(fields[4])})
	}
	return all
}

func (w *world) backtraceByGDB(binary, core string) stacks {
	w.t.Helper()
	all := stacks{}
	const gdb = `gdb-multiarch -nx -batch -iex "set debug-file-directory ${GSYMFS_DEBUG_DIR#:}" -iex "set sysroot ${SYSROOT:-}" `
	for line := range strings.SplitSeq(w.Run(gdb+"-x cores/frames.py "+binary+" "+core), "\n") {
		if fields := strings.Split(line, "\t"); fields[0] == "frame" {
			all[fields[1]] = append(all[fields[1]], stackLine{fields[2], fields[3], fields[4], fields[5:]})
		}
	}
	return all
}

// plainFunction returns as much of a name as a symbol and the DWARF agree on: its last part, without types or a clone's suffix.
func plainFunction(name string) string {
	if strings.HasPrefix(name, "<s") { // a signal's frame, or a stop
		return name
	}
	name = regexp.MustCompile(`\{+closure[#\d]*\}+`).ReplaceAllString(strings.TrimPrefix(name, "__vdso_"), "closure")
	innermost := regexp.MustCompile(`(::)?<[^<>]*>|\([^()]*\)|\[[^][]*\]| const$|\.(cold|abi0|(isra|part|constprop)\.\d+)$`)
	for innermost.MatchString(name) {
		name = strings.TrimSpace(innermost.ReplaceAllString(name, ""))
	}
	return strings.TrimLeft(name[strings.LastIndexAny(name, ": ")+1:], "_")
}

// wantAsGDB compares two backtraces of a core. Ours may stop early only for a reason that is allowed.
func (w *world) wantAsGDB(ours, theirs stacks, allowedStop string) {
	w.t.Helper()
	for thread, stack := range ours {
		want := theirs[thread]
		stop := slices.IndexFunc(stack, func(line stackLine) bool { return strings.Contains(line.Function, allowedStop) })
		if allowedStop != "" && stop >= 0 {
			stack, want = stack[:stop], want[:min(stop, len(want))]
		}
		stack = slices.Clone(stack)
		for i := range min(len(stack), len(want)) {
			// A function can have several symbols, and its DWARF yet another name. Where it has none, gdb gives the one before.
			isOurs := func(name string) bool { return plainFunction(name) == plainFunction(stack[i].Function) }
			if isOurs(want[i].Function) || slices.ContainsFunc(want[i].Symbols, isOurs) {
				stack[i].Function = want[i].Function
			}
			stack[i].Symbols = want[i].Symbols
			if want[i].Function == signalFrame {
				want[i].Location = "??:0" // Go has a line for its trampoline
			}
		}
		if diff := cmp.Diff(want, stack); diff != "" {
			w.t.Errorf("thread %s (-gdb +gsymfs):\n%s", thread, diff)
		}
	}
	if len(ours) != len(theirs) {
		w.t.Errorf("got %d threads, and gdb %d", len(ours), len(theirs))
	}
}

// wantCalls checks that some thread has these functions in this order, so that to agree with gdb is not to agree on nothing.
func (w *world) wantCalls(all stacks, functions ...string) {
	w.t.Helper()
	for _, stack := range all {
		rest := functions
		for _, line := range stack {
			if len(rest) > 0 && strings.Contains(line.Function+" "+line.Location, rest[0]) {
				rest = rest[1:]
			}
		}
		if len(rest) == 0 {
			return
		}
	}
	w.t.Errorf("no thread has %q: %v", functions, all)
}

const signalFrame = "<signal handler called>"

// deaths are the arguments of cores/dies.c, and what each leaves on the stack.
var deaths = map[string][]string{
	"fault":             {"store dies.c", "realigned", "die", "main"},
	"abort":             {"abort", "die", "main"},
	"handler":           {"abort", "handler", signalFrame, "store dies.c", "realigned", "main"},
	"altstack":          {"abort", "handler", signalFrame, "store dies.c", "realigned", "main"},
	"null":              {"?? ??:0", "die", "main"},
	"handler-null":      {"handler", signalFrame, "?? ??:0", "die", "main"},
	"overflow":          {"recurse", "recurse", "<omitted", "recurse", "die", "main"},
	"altstack-overflow": {"handler", signalFrame, "recurse", "<omitted", "recurse", "die", "main"},
	"vdso":              {"__vdso_time", "die", "main"},
}

func TestBacktracesOfC(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		build  string
		deaths string
	}{
		"gcc":           {"gcc $CFLAGS cores/dies.c -o app", strings.Join(slices.Sorted(maps.Keys(deaths)), " ")},
		"clang and lld": {"clang $CFLAGS -fuse-ld=lld -Wl,--build-id cores/dies.c -o app", "altstack null"},
		"frame pointer": {"gcc $CFLAGS -O0 -no-pie cores/dies.c -o app", "handler-null"},
		"static":        {"gcc $CFLAGS -static cores/dies.c -o app", "altstack"},
		"no build ID":   {"gcc $CFLAGS -Wl,--build-id=none cores/dies.c -o app", "handler"},
		"debug_frame in a debug file": {`gcc $CFLAGS -gz -fno-asynchronous-unwind-tables cores/dies.c -o app
			objcopy --only-keep-debug app app.debug
			objcopy --strip-all --add-gnu-debuglink app.debug app`, "handler"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.needCores()
			w.Run(c.build)
			for death := range strings.FieldsSeq(c.deaths) {
				w.Run("bash cores/dump.sh " + death + " ./app " + death)
				ours := w.backtrace(death)
				w.wantAsGDB(ours, w.backtraceByGDB("app", death), "<omitted")
				w.wantCalls(ours, deaths[death]...)
				w.wantCalls(ours, "pthread_cond_wait", "wait_for_good", "worker")
			}
		})
	}
}

func TestBacktraceOfGcore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run(`gcc $CFLAGS cores/dies.c -o app
		ulimit -s 256
		gdb -nx -batch -ex 'handle SIGSEGV nostop pass' -ex 'run altstack' -ex 'gcore core' app
		zstd -q core`)
	w.setenv("GSYMFS_DEBUG_DIR=/usr/lib/debug") // if libc's debug file is there, its lines are compared too
	ours := w.backtrace("core.zst")
	w.wantAsGDB(ours, w.backtraceByGDB("app", "core"), "")
	w.wantCalls(ours, deaths["altstack"]...)
}

func TestBacktraceFromDebuginfod(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.needCores()
	w.Run("mkdir served; gcc $CFLAGS cores/dies.c -o app; bash cores/dump.sh core ./app fault; mv app served/release")
	p := w.startProxy(w.startDebuginfod("served", 1))
	p.serve(p.forward)
	w.setenv("GSYMFS_DEBUGINFOD=" + p.URL)
	w.wantCalls(w.backtrace("core"), deaths["fault"]...)
	p.wantGets(3) // the program, its debug data, and libc's
	w.wantCalls(w.backtrace("core"), deaths["fault"]...)
	p.wantGets(0)
}

func TestDebugFrameIsDownloadedOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.needCores()
	w.Run(`mkdir served
		gcc $CFLAGS -fno-asynchronous-unwind-tables cores/dies.c -o served/release
		strip served/release -o app
		bash cores/dump.sh core ./app fault`)
	p := w.startProxy(w.startDebuginfod("served", 1))
	p.serve(p.forward)
	w.setenv("GSYMFS_DEBUGINFOD=" + p.URL)
	w.wantCalls(w.backtrace("core"), deaths["fault"]...)
	p.wantGets(3) // the debug file to unwind and to convert, and libc's
	w.wantCalls(w.backtrace("core"), deaths["fault"]...)
	p.wantGets(0)
}

func TestBacktracesOfOtherLanguages(t *testing.T) {
	t.Parallel()
	const goBuild = "CGO_ENABLED=0 go build -trimpath "
	goCalls := []string{signalFrame, "runtime.sigpanic", "main.store dies.go:8", "main.inlined", "main.main", "runtime.goexit"}
	for name, c := range map[string]struct {
		build string // of app, and of whole for gdb if that has more
		calls []string
	}{
		"C++":         {"g++ $CFLAGS cores/dies.cc -o app", []string{"abort", "__cxa_throw", "shop::Till<int>::add(int)", "for_each"}},
		"Rust":        {"rustc -g -O -C panic=abort cores/dies.rs -o app", []string{"abort", "pick dies.rs:4", "pick_last", "main"}},
		"Go":          {goBuild + "-o app cores/dies.go", goCalls},
		"stripped Go": {goBuild + "-o whole cores/dies.go; " + goBuild + "-ldflags '-s -w -B none' -o app cores/dies.go", goCalls},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.needCores()
			w.Run(c.build + "; [[ -f whole ]] || ln app whole; GOTRACEBACK=crash bash cores/dump.sh core ./app")
			ours, theirs := w.backtrace("core"), w.backtraceByGDB("whole", "core")
			w.wantCalls(ours, c.calls...)
			correctForGo(theirs)
			w.wantAsGDB(ours, theirs, "Go runtime switches stacks")
		})
	}
}

// correctForGo mends gdb, which takes the address that faulted for a return address, and reads on past a stack's end.
func correctForGo(all stacks) {
	for thread, stack := range all {
		for i, line := range stack {
			switch line.Function {
			case "runtime.sigpanic":
				stack[i+1].Function, stack[i+1].Location = "main.store", "dies.go:8"
			case "runtime.goexit", "runtime.mstart":
				all[thread] = stack[:min(i+1, len(all[thread]))]
			}
		}
	}
}

// withoutAddresses returns what two runs of a program have in common: the frames in its own source, thread by thread.
func (s stacks) withoutAddresses() (threads []string) {
	for _, stack := range s {
		var text strings.Builder
		for _, line := range stack {
			if strings.HasPrefix(line.Location, "dies.") || strings.HasPrefix(line.Function, "<") {
				fmt.Fprintln(&text, line.Function, line.Location)
			}
		}
		threads = append(threads, text.String())
	}
	slices.Sort(threads)
	return threads
}

// gdb can neither strip a signature in a core of qemu's, nor place a position-independent program.
// So it judges a core with neither, and that one judges the others.
func TestBacktracesOfARM64(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setenv("SYSROOT=/usr/aarch64-linux-gnu", "QEMU_LD_PREFIX=/usr/aarch64-linux-gnu", "QEMU_STACK_SIZE=256k")
	w.Run(`cc="aarch64-linux-gnu-gcc $CFLAGS"
		$cc -mbranch-protection=standard -c cores/dies.c
		$cc dies.o -no-pie -o fixed
		$cc dies.o -o pie
		$cc dies.o -static -o static
		clang --target=aarch64-linux-gnu -fuse-ld=lld -Wl,--build-id dies.o -o lld`)
	backtrace := func(cpu, binary, death string) stacks {
		w.Run(fmt.Sprintf("bash cores/dump.sh core qemu-aarch64 -cpu %s $PWD/%s %s", cpu, binary, death))
		return w.backtrace("core $SYSROOT/lib")
	}
	for _, death := range []string{"altstack", "null"} {
		unsigned := backtrace("cortex-a57", "fixed", death)
		w.wantAsGDB(unsigned, w.backtraceByGDB("fixed", "core"), "")
		w.wantCalls(unsigned, deaths[death]...)
		for _, binary := range []string{"pie", "static", "lld"} {
			signed := backtrace("max,pauth-impdef=on", binary, death)
			if diff := cmp.Diff(unsigned.withoutAddresses(), signed.withoutAddresses()); diff != "" {
				t.Errorf("%s, %s (-unsigned +signed):\n%s", binary, death, diff)
			}
		}
	}
}

// Here the judge is the runtime's own traceback.
func TestBacktraceOfGoOnARM64(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run(`GOARCH=arm64 CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o app cores/dies.go
		GOTRACEBACK=crash bash cores/dump.sh core qemu-aarch64 $PWD/app`)
	_, panicked, _ := strings.Cut(string(w.Read("core.log")), "[running]:\n")
	panicked, _, _ = strings.Cut(panicked, "\n\n")
	calls := []string{signalFrame}
	for _, location := range regexp.MustCompile(`\w+\.(go|s):\d+`).FindAllString(panicked, -1) {
		calls = append(calls, " "+location)
	}
	ours := w.backtrace("core")
	w.wantCalls(ours, calls...)
	w.wantCalls(ours, "runtime.sigpanic", "main.store dies.go:8", "main.inlined", "main.main", "runtime.goexit")
}
