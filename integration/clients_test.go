package integration

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// withPrograms adds this package's sample programs to the world.
func (w *world) withPrograms() {
	w.t.Helper()
	w.Run("cp " + testbin.Root() + "/integration/testdata/*.c .")
	w.Env = append(w.Env, "HOME="+w.Path, "CFLAGS=-g -O2 -fdebug-prefix-map="+w.Path+"=/src")
}

func (w *world) needPerf() {
	w.t.Helper()
	if _, message, status := w.Try("perf record -N -q -e cpu-clock:u -o /dev/null true"); status != 0 {
		testbin.Unavailable(w.t, "the kernel forbids perf record: "+message)
	}
}

// TestRecipes runs the page's commands in one shell. Each line that the page
// shows must be in the command's output, in order, with … for any text.
func TestRecipes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withPrograms()
	w.needPerf()
	w.NeedSymbolizerWithGSYM()
	w.Run(`mkdir build stripped; gcc $CFLAGS -no-pie app.c lib.c -o build/app; gcc $CFLAGS spin.c -o build/spin
		clang $CFLAGS -fsanitize=address $PWD/bugs.c -o build/bugs
		for name in app bugs; do strip build/$name -o stripped/$name; done
		! ASAN_OPTIONS=symbolize=0 stripped/bugs 2>crash.log`)
	w.Write("app.prof", fmt.Appendf(nil, "heap profile: 1: 1 [1: 1] @ heapprofile\n1: 1 [1: 1] @ %#x\n", number(t, w.CallTo("build/app", "probe"))+5))
	w.mountAt("build", "mnt")

	var commands []string
	var patterns []*regexp.Regexp
	for _, block := range regexp.MustCompile("(?s)```console\n\\$ (.*?)\n```").FindAllStringSubmatch(string(w.Read(testbin.Root()+"/docs/recipes.md")), -1) {
		for step := range strings.SplitSeq(block[1], "\n$ ") {
			command, shown, _ := strings.Cut(step, "\n")
			pattern := strings.NewReplacer("…", "[^\n]*", "\n", "$.*?^").Replace(regexp.QuoteMeta(shown))
			commands, patterns = append(commands, strings.ReplaceAll(command, "/mnt/syms", w.Join("mnt"))), append(patterns, regexp.MustCompile("(?ms)^"+pattern))
		}
	}
	outputs := strings.Split(w.Run("set +o pipefail; exec 2>&1\n"+strings.Join(commands, "\nprintf '\\0'\n")), "\x00")
	for i, output := range outputs {
		if !patterns[i].MatchString(output) {
			t.Errorf("%s\nprinted:\n%.2000s\nwant %v", commands[i], output, patterns[i])
		}
	}
	// perf and pprof could have answered from the DWARF by themselves.
	w.wantIn("gsymfs cache ls", "  spin\n", "  bugs\n")
}

func number(t testing.TB, text string) uint64 {
	t.Helper()
	v, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestClientsOnStrippedPrograms(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withPrograms()
	// Only gsymfs knows of the debug folder, so any line has come through it.
	w.Run(`gsymfs links tools; mkdir only-gnu; mv tools/addr2line only-gnu
		split() { objcopy --only-keep-debug $1 debug/$1.debug; objcopy -S --add-gnu-debuglink=debug/$1.debug $1; }
		clang $CFLAGS -fsanitize=address $PWD/bugs.c -o asan; split asan
		clang $CFLAGS -fsanitize=thread $PWD/bugs.c -o tsan; split tsan
		gcc $CFLAGS -no-pie app.c lib.c -o app; cp app plain; split app`)
	for _, tool := range []string{"tools/llvm-symbolizer", "only-gnu/addr2line"} {
		w.wantIn("! ASAN_SYMBOLIZER_PATH=$PWD/"+tool+" ./asan 2>&1", " in peek /src/bugs.c:7\n", " in touch /src/bugs.c:11\n", " in main /src/bugs.c:23\n")
	}
	// TSan needs a smaller range of addresses than new kernels randomise.
	w.wantIn("! TSAN_SYMBOLIZER_PATH=$PWD/tools/llvm-symbolizer setarch -R ./tsan race 2>&1", "#0 peek /src/bugs.c:7 ", "#1 touch /src/bugs.c:11 ", "global 'counter' of size 4")

	w.Write("app.prof", fmt.Appendf(nil, "heap profile: 1: 1 [1: 1] @ heapprofile\n1: 1 [1: 1] @ %#x\n", number(t, w.CallTo("plain", "probe"))+5))
	for _, tools := range []string{"tools", "only-gnu"} {
		w.wantIn("pprof=$(which pprof); PATH= PPROF_TOOLS=$PWD/"+tools+" $pprof -symbolize=local -top -lines app app.prof",
			"square /src/mix.h:14 (inline)", "mix /src/mix.h:21 (inline)", "work /src/app.c:6")
	}
}

func TestAddr2lineLayout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// GNU misnames inlined C++ functions that have no linkage name, so this is C with one mangled name.
	w.Run(`gcc -g -O2 -Dscan=_Z4scanPKii app.c lib.c -o app; gcc -m32 -g -O2 -fno-pic -c app.c -o app32.o; gcc -g -O2 -c app.c; gsymfs links tools`)
	requests := fmt.Sprintf("%s %s 1 , ffffffffffffffff $(nm app | awk '/ _start/ { print $1 }') note+0x1 _Z4scanPKii", w.CallTo("app", "probe"), w.CallTo("app", "give_up")[2:])
	for _, flags := range []string{
		"-e app", "-e app -i -f", "-e app -a -i -f", "-aif -e app", "-C -i -fe app", "-i -e app", "-pie app", "-Cfsp -eapp",
		"--functions --pretty-print --inlines --addresses --exe=app", "--demangle=auto -f --basenames --exe app",
	} {
		// GNU's own name for a cold part is the DWARF's, and ours the symbol's.
		const same = " | sed -E 's/ \\(discriminator [0-9]+\\)//; s/\\.cold| \\[clone[^]]*]//g'"
		w.want("tools/addr2line "+flags+" "+requests+same, w.Run("addr2line "+flags+" "+requests+same))
		w.want("printf '%s\n' "+requests+" | gsymfs addr2line "+flags+same, w.Run("addr2line "+flags+" "+requests+same))
	}
	for _, arguments := range []string{"-afi -e app32.o -j .text 0 1000", "-afip -e app.o --section=.text.startup 4", "-afi -e app.o 4"} {
		w.want("tools/addr2line "+arguments, w.Run("addr2line "+arguments))
	}
	w.wantFailure("tools/addr2line -e absent 1", 1, "no such file")
	w.wantFailure("tools/addr2line -e app -j .absent 1", 1, "no code section")
	w.wantFailure("rm tools/addr2line; touch tools/addr2line; gsymfs links tools", 1, "is not a link to gsymfs")
}

func TestSymbolizerLayout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run("clang -g -O2 -Wl,--build-id=0xabcdef12 app.cc lib.c -lstdc++ -o app; gsymfs links tools; mkdir -p ids/.build-id/ab; cp app ids/.build-id/ab/cdef12.debug")
	a, sink := w.CallTo("app", "probe"), "0x"+w.Run("nm app | awk '/ sink/ { print $1 }'")
	w.Write("requests", fmt.Appendf(nil, "CODE \"app\" %s\napp %d\nCODE app 0x1\nDATA app %s\nDATA app 0x1\nFRAME app 0x1\n\nnonsense\nBUILDID:abcdef12 %[1]s\n", a, number(t, a), sink))
	// What GSYM does not hold: columns, discriminators, where functions and variables are declared.
	const blank = ` | sed -E 's/(:[0-9]+):[0-9]+$/\1:0/; s/ \(discriminator [0-9]+\)//; s,^/.*lib.c:7$,??:?,; /Function start|Discriminator: /d; s/Column: .*/Column: 0/
		s/"(Column|Discriminator|StartLine)":[0-9]+/"\1":0/g; s/"(StartAddress|StartFileName)":"[^"]*"/"\1":""/g'`
	for _, flags := range []string{
		"", "--demangle --inlines --default-arch=x86_64", "--no-demangle --no-inlines", "--inlining -demangle=false --output-style=JSON",
		"-a", "-pa", "-s -f=none", "--output-style=GNU -a", "--verbose", "-Cip",
	} {
		for _, rest := range []string{"--debug-file-directory=ids <requests", "--obj=app " + a + " 1", "-e app --adjust-vma=16 " + fmt.Sprint(number(t, a)+16), "--debug-file-directory ids --build-id=abcdef12 " + a} {
			w.want("tools/llvm-symbolizer "+flags+" "+rest, w.Run("llvm-symbolizer "+flags+" "+rest+blank))
		}
	}
	w.wantFailure("tools/llvm-symbolizer --obj=absent 1", 1, "no such file")
	w.want("cp app 'my app'; printf '%s\n' 'absent 1' 'app.c 1' 'CODE my app "+a+"' | tools/llvm-symbolizer | head -n 7", "??\n??:0:0\n\n??\n??:0:0\n\nsquare(int)")
}

// converse sends each request to a command, and waits for its reply before sending the next.
func (w *world) converse(command string, exchanges ...[2]string) {
	w.t.Helper()
	cmd := w.Command(command)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		w.t.Fatal(err)
	}
	for _, exchange := range exchanges {
		reply := make([]byte, len(exchange[1]))
		_, err := io.WriteString(in, exchange[0])
		if _, readErr := io.ReadFull(out, reply); errors.Join(err, readErr) != nil || string(reply) != exchange[1] {
			w.t.Errorf("%s answered %q with %q, want %q", command, exchange[0], reply, exchange[1])
		}
	}
	if err := errors.Join(in.Close(), cmd.Wait()); err != nil {
		w.t.Error(err)
	}
}

func TestPipesAnswerAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.withApp()
	const zero = "0x0000000000000000\n??\n??:0\n"
	// This is how perf has probed and asked since 6.4.
	w.converse("gsymfs addr2line -e src/app -a -i -f", [2]string{",\n", zero},
		[2]string{a[2:] + "\n,\n", fmt.Sprintf("0x%016s\n%s\n%s", a[2:], strings.ReplaceAll(appFrames, "\t", "\n"), zero)})
	w.converse("gsymfs lookup src/app", [2]string{a + "\n", prefixed(a+"\t", appFrames) + "\n"}, [2]string{"work+0\n", "0x"})
	line := "#0 0x1  (src/app+" + a + ")\n"
	w.converse("gsymfs symbolize", [2]string{"no newline yet", "no newline yet"}, [2]string{"\n" + line, "\n" + line + prefixed("\t", appFrames) + "\n"})
}
