package integration

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sort"
	"syscall"
	"testing"
	"time"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

var corpus = flag.String("corpus", "", "the folder that scripts/corpus filled")

const rounds = 7

// BenchmarkTargets prints the table in docs/performance.md, and draws the README's chart.
func BenchmarkTargets(b *testing.B) {
	if *corpus == "" {
		b.Fatal(`run "make bench", which fetches the binaries`)
	}
	r := &report{world: newWorld(b)}
	r.NeedSymbolizerWithGSYM()
	r.Run("mkdir ours theirs")
	r.Run("ln -s " + *corpus + "/* src")
	fmt.Println("| Work | gsymfs | The other | Ratio | Target |\n| --- | --- | --- | --- | --- |")
	r.conversions()
	r.lookups()
	r.mounted()
	r.profiles()
	r.remote()
	r.Write(testbin.Root()+"/docs/speed.svg", r.chart())
}

// A side is one of the things that are compared. It does its work once, and returns the seconds that it took.
type side func() float64

// inTurns measures each side once to warm the page cache, and then in rounds.
func inTurns(sides ...side) []samples {
	for _, measure := range sides {
		measure()
	}
	all := make([]samples, len(sides))
	for range rounds {
		for i, measure := range sides {
			all[i] = append(all[i], measure())
		}
	}
	return all
}

func timed(work func()) (seconds float64) {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// printElapsed is bash that prints the microseconds since start was set. A clock in
// the shell leaves out the time that it takes to start the shell.
const printElapsed = "echo $((${EPOCHREALTIME/./} - ${start/./}))"

// timeScript returns a side that runs prepare, and then a script that has printElapsed in it.
func (w *world) timeScript(prepare, script string) side {
	return func() float64 {
		microseconds := w.Run(prepare + "\nstart=$EPOCHREALTIME\n" + script)
		return float64(w.number(microseconds)) / 1e6
	}
}

// timeCommand returns a side that runs prepare, and then times a command to its end.
func (w *world) timeCommand(prepare, command string) side {
	return w.timeScript(prepare, command+" >/dev/null\n"+printElapsed)
}

func (r *report) conversions() {
	type target struct{ speed, memory, size float64 }
	targets := map[string]target{"vmlinux": {6, 1. / 4, 0.85}, "ceph-mon": {4, 1. / 3, 0.85}, "libjvm": {4, 1. / 3, 0.85}}
	for _, name := range []string{"vmlinux", "libjvm", "ceph-mon", "go-compile", "python-lto", "libc", "libstdcxx"} {
		var peaks, sizes [2]samples
		converter := func(i int, command, out string) side {
			// A child of this process would count our own memory as its peak.
			run := r.timeCommand("", "/usr/bin/time -f %M -o peak "+command+" -o "+out)
			return func() float64 {
				seconds := run()
				peaks[i] = append(peaks[i], float64(r.number(r.Run("cat peak")))*1024)
				sizes[i] = samples{float64(r.number(r.Run("stat -c %s " + out)))}
				return seconds
			}
		}
		times := inTurns(
			converter(0, "gsymfs convert src/"+name, "ours/"+name+".gsym"),
			converter(1, "llvm-gsymutil --quiet --convert src/"+name, "theirs/"+name+".gsym"),
		)
		want := cmp.Or(targets[name], target{3, 1. / 3, 1})
		r.faster("Convert `"+name+"`", "llvm-gsymutil", times, want.speed)
		r.bars = append(r.bars, bar{name, times[0].median(), times[1].median()})
		r.smaller("… peak memory", peaks[:], megabytes, want.memory)
		r.smaller("… size of the GSYM", sizes[:], megabytes, want.size)
	}
}

// sampleAddresses draws from all of a binary's code alike.
func (w *world) sampleAddresses(binary string, n int) []uint64 {
	functions := w.Functions(binary)
	rng := rand.New(rand.NewPCG(1, 0))
	ends := []uint64{0}
	for _, fn := range functions {
		ends = append(ends, ends[len(ends)-1]+fn.Size)
	}
	addresses := make([]uint64, n)
	for i := range addresses {
		at := rng.Uint64N(ends[len(functions)])
		fn := sort.Search(len(functions), func(i int) bool { return ends[i+1] > at })
		addresses[i] = functions[fn].Start + at - ends[fn]
	}
	return addresses
}

func (w *world) writeAddresses(name string, addresses []uint64) {
	var text []byte
	for _, address := range addresses {
		text = fmt.Appendf(text, "%#x\n", address)
	}
	w.Write(name, text)
}

func (r *report) lookups() {
	for _, name := range []string{"vmlinux", "libjvm", "ceph-mon"} {
		r.writeAddresses("addresses", r.sampleAddresses("src/"+name, 200_000))
		r.faster("200,000 addresses from `"+name+".gsym`", "llvm-symbolizer", inTurns(
			r.timeCommand("", "gsymfs lookup ours/"+name+".gsym <addresses"),
			r.timeCommand("", "llvm-symbolizer --gsym-file-directory=ours --obj=src/"+name+" <addresses"),
		), 5)
	}
	one := fmt.Sprintf(" src/libjvm %#x", r.sampleAddresses("src/libjvm", 1)[0])
	times := inTurns(
		r.timeCommand("rm -rf cache", "gsymfs lookup"+one),
		r.timeCommand("", "gsymfs lookup"+one),
		r.timeCommand("", "llvm-symbolizer --obj"+one),
	)
	r.faster("One address in `libjvm`, warm cache", "llvm-symbolizer", times[1:], 20)
	r.faster("One address in `libjvm`, empty cache", "llvm-symbolizer", []samples{times[0], times[2]}, 1)
}

// readAll opens, reads and closes a file for each address, with no system call besides.
func readAll(tb testing.TB, dir string, addresses []uint64) {
	tb.Helper()
	buf := make([]byte, 64<<10)
	for _, address := range addresses {
		fd, err := syscall.Open(fmt.Sprintf("%s/%#x", dir, address), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err == nil {
			_, err = syscall.Read(fd, buf)
			err = errors.Join(err, syscall.Close(fd))
		}
		if err != nil {
			tb.Fatalf("%#x: %v", address, err)
		}
	}
}

func (r *report) mounted() {
	const reads, cats = 10_000, 1000
	m := r.mount()
	r.Run("mkdir floor plain")
	r.start(fmt.Sprintf("env %s=floor /proc/%d/exe", constantVariable, os.Getpid()))
	defer r.Run("fusermount3 -uz floor")
	r.until("the constant server answers", func() bool { return exists(r.Join("floor/a")) })

	pool := r.sampleAddresses("src/libjvm", 2*(1+rounds)*(reads+cats))
	fresh := func(n int) (addresses []uint64) {
		addresses, pool = pool[:n], pool[n:]
		return addresses
	}
	each := func(dir string) side {
		return func() float64 {
			addresses := fresh(reads)
			return timed(func() { readAll(r.t, r.Join(dir), addresses) }) / reads
		}
	}
	times := inTurns(each("mnt/libjvm/lookup"), each("floor/libjvm/lookup"))
	r.smaller("Open, read and close a new address, against a constant server", times, duration, 1.25)

	loop := func(prepare, dir string) side {
		return func() float64 {
			r.writeAddresses("addresses", fresh(cats))
			return r.timeCommand(prepare, "while read -r a; do cat "+dir+"/$a; done <addresses")() / cats
		}
	}
	r.faster("A shell loop of `cat`", "ordinary files", inTurns(
		loop("", "mnt/libjvm/lookup"),
		loop("while read -r a; do echo frames >plain/$a; done <addresses", "plain"),
	), 0.6)
	m.stop(syscall.SIGTERM)
}

// profiles times perf on a profile of Go's compiler at work.
func (r *report) profiles() {
	r.needPerf()
	r.setenv("HOME="+r.Path, "GOCACHE="+r.Run("go env GOCACHE"))
	r.Run(`gsymfs links gsymfs
		mkdir gnu llvm
		ln -s $(which addr2line) gnu
		ln -s $(which llvm-addr2line) llvm/addr2line

		go list -export -deps -f '{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}' go/types >imports
		perf record -N -q -e cpu-clock:u -F 4000 -o perf.data src/go-compile -p go/types -std -importcfg imports -o types.o \
			$(go list -f '{{range .GoFiles}}{{$.Dir}}/{{.}} {{end}}' go/types)`)
	perfWith := func(tool string) side {
		return r.timeCommand("", "PERF_EXEC_PATH=$PWD/"+tool+" perf script -i perf.data -F ip,srcline 2>/dev/null")
	}
	times := inTurns(perfWith("gsymfs"), perfWith("gnu"), perfWith("llvm"))
	r.faster("`perf script -F ip,srcline`", "GNU addr2line", times[:2], 8)
	r.faster("…", "llvm-addr2line", []samples{times[0], times[2]}, 1)
}

func (r *report) remote() {
	r.startS3()
	one := fmt.Sprintf("gsymfs lookup src/libjvm %#x", r.sampleAddresses("src/libjvm", 1)[0])
	r.Run("rm -rf cache")
	r.Run(one)
	// Both go on to fill the local cache after their first answer.
	first := func(flags string) side {
		return r.timeScript("rm -rf cache", one+flags+" | { read -r _; "+printElapsed+"; cat >/dev/null; }")
	}
	r.faster("First answer for `libjvm` from a remote cache", "converting", inTurns(first(""), first(" --remote-cache=")), 3)
}
