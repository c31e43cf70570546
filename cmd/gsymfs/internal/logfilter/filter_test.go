package logfilter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gsymfs/gsymfs/internal/testbin"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// newFilter returns a filter of the binaries in a folder. With an empty one, each binary gets one note.
func newFilter(t testing.TB, dir string) *Filter {
	t.Helper()
	s, err := symbolizer.New(symbolizer.Options{DebugDirs: []string{}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	catalog, err := s.Catalog(dir)
	if err != nil {
		t.Fatal(err)
	}
	filter := &Filter{Symbolizer: s, Catalog: catalog}
	t.Cleanup(filter.Close)
	return filter
}

var (
	notes        = regexp.MustCompile(`\tgsymfs: (\S+) is not found in .*\n`)
	unplacedNote = regexp.MustCompile(`\tgsymfs: no binary in .* would settle it\n`)
)

func TestATraceIsHeldBackBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		filter := newFilter(t, t.TempDir())
		in, log := io.Pipe()
		defer log.Close()
		var out bytes.Buffer
		go func() {
			if err := filter.Run(t.Context(), in, &out); err != nil && t.Context().Err() == nil {
				t.Error(err)
			}
		}()
		for _, step := range []struct {
			send string
			wait time.Duration
			want string
		}{
			{"no newline yet", 0, "no newline yet"},
			{"\n./a(+0x1) [0x1001]\n./b(+0x1) [0x2001]\n", holdTimeout - time.Millisecond, "\n./a(+0x1) [0x1001]\n"},
			{"", time.Millisecond, "(a)./b(+0x1) [0x2001]\n(b)"},
			// The end of a trace is not waited for once the log has gone on.
			{"./c(+0x1) [0x3001]\none\ntwo\n", 0, "./c(+0x1) [0x3001]\n"},
			{"three\nfour\n", 0, "(c)one\ntwo\nthree\nfour\n"},
			// A build ID needs no evidence.
			{"#0 0x1  (/d+0x1) (BuildId: ab)\n", 0, "#0 0x1  (/d+0x1) (BuildId: ab)\n(d)"},
			// Bare addresses wait no longer than others.
			{"    @     0x55555555516d (unknown)\n", holdTimeout - time.Millisecond, "    @     0x55555555516d (unknown)\n"},
			{"", time.Millisecond, "(unplaced)"},
			// Other lines do not prolong the wait.
			{"RIP: 0010:f+0x1/0x2\n", holdTimeout / 2, "RIP: 0010:f+0x1/0x2\n"},
			{"RAX: 0\n", holdTimeout / 2, "(vmlinux)RAX: 0\n"},
		} {
			if _, err := io.WriteString(log, step.send); err != nil {
				t.Fatal(err)
			}
			time.Sleep(step.wait)
			synctest.Wait()
			got := notes.ReplaceAllString(unplacedNote.ReplaceAllString(out.String(), "(unplaced)"), "($1)")
			if got != step.want {
				t.Errorf("%v after %q came %q, want %q", step.wait, step.send, got, step.want)
			}
			out.Reset()
		}
	})
}

// oneFunction returns a binary whose only function, _ZN2ns3f13Ev, has line 1 for 16 bytes, and then line 85.
func oneFunction(start, end uint64) []byte {
	model := testbin.Model{
		Encoding: testbin.Encoding{Version: 5, AddressSize: 8, OffsetSize: 4},
		Units:    [][]*testbin.Call{{{Callee: 13, Ranges: [][2]uint64{{start, end}}}}},
	}
	return model.ELF(model.DWARF())
}

func TestWhatIsAddedToALog(t *testing.T) {
	dir := testbin.NewDir(t)
	for _, release := range []string{"v1", "v2"} {
		if err := os.Mkdir(dir.Join(release), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	dir.Write("app", oneFunction(0x401000, 0x401020))
	dir.Write("v1/lib", oneFunction(0x401000, 0x401020))
	dir.Write("v2/lib", oneFunction(0x401008, 0x401020))
	filter := newFilter(t, dir.Path)

	const line1, line85 = "\tns::f13()\t/src/main.cc:1", "\tns::f13()\t/src/main.cc:85"
	for _, c := range []struct{ name, log, added string }{
		{"a return address", "./app[0x401010]\n", line1 + "\n"},
		{"a program counter", "#0 0x401010  (./app+0x401010)\n", line85 + "\n"},
		{"CRLF", "./app[0x401010]\r\n", line1 + "\r\n"},
		{"no final newline", "./app[0x401010]", "\n" + line1 + "\n"},
		{"a miss", "#0 0x402000  (./app+0x402000)", ""},
		{"a missing binary", "./other[0x401010]\n", "\tgsymfs: other is not found in DIR\n"},
		{
			"another build", "./app(_ZN2ns3f13Ev+0x8) [0x401010]\n",
			"\tgsymfs: DIR/app is another build: it has no _ZN2ns3f13Ev where the log has it\n",
		},
		{"a heading's text before a frame", "Thread 3: ./app[0x401010]\n", line1 + "\n"},
		{"a build ID that is another format's", "build id: 0123456789abcdef\n./app[0x401010]\n", line1 + "\n"},
		{
			"a build ID long before", "Module app, build-id=ab12\n" + strings.Repeat("-\n", 20) + "#0 0x0000000000401010 n/a (app)\n",
			line85 + "\n",
		},
		{"a heading long before", "Thread 7:\n-\n 0# 0x0000000000401010 in ./app\n", line1 + "\n"},
		{"the first of two traces on the last line adds nothing", "#0 0x1  (./app+0x9)\rStack dump\r./app[0x401010]", "\n" + line1 + "\n"},
		{"an address of anyone's", "[signal SIGSEGV: code=0x1 addr=0x0 pc=0x401010]\n", ""},
		{
			"another processor's address", "(r15/pc): 0x00401010\n",
			"\tgsymfs: no binary in DIR is for this log's processor\n",
		},
		{"the build that fits", "./lib(_ZN2ns3f13Ev+0x9) [0x401011]\n", line1 + "\n"},
		{"builds that agree", "./lib[0x40100c]\n", line1 + "\n"},
		{
			"builds that agree on one frame of two", "./lib[0x40100c]\r./lib[0x401011]\n",
			line1 + "\n\tgsymfs: the name lib is ambiguous: DIR/v1/lib; DIR/v2/lib\n",
		},
		{
			"builds that differ", "./lib[0x401011]\n",
			"\tgsymfs: the name lib is ambiguous: DIR/v1/lib; DIR/v2/lib\n",
		},
	} {
		var out strings.Builder
		if err := filter.Run(t.Context(), strings.NewReader(c.log), &out); err != nil {
			t.Fatal(err)
		}
		got := strings.ReplaceAll(out.String(), filter.Catalog.Dir(), "DIR")
		if want := c.log + c.added; got != want {
			t.Errorf("%s: got %q, want %q", c.name, got, want)
		}
	}
}

func TestALongLogKeepsItsOrder(t *testing.T) {
	dir := testbin.NewDir(t)
	dir.Write("app", oneFunction(0x401000, 0x401020))
	filter := newFilter(t, dir.Path)
	var log, want, out strings.Builder
	for i := 0; log.Len() < 20*chunkSize; i++ {
		line := fmt.Sprintf("text %d\n#0 0x1  (./app+%#x)\n", i, 0x401000+i%2*16)
		log.WriteString(line)
		fmt.Fprintf(&want, "%s\tns::f13()\t/src/main.cc:%d\n", line, 1+i%2*84)
	}
	if err := filter.Run(t.Context(), strings.NewReader(log.String()), &out); err != nil {
		t.Fatal(err)
	}
	if out.String() != want.String() {
		t.Errorf("the output differs: %.500s", cmp.Diff(want.String(), out.String()))
	}

	reader, broken := io.Pipe()
	reader.Close()
	if err := filter.Run(t.Context(), strings.NewReader(log.String()), broken); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("with a broken output, the error is %v", err)
	}
}

func TestAMissingBinaryIsNotedOnceInALog(t *testing.T) {
	const trace = "./a(_start+0x1) [0x1001]\n"
	var out strings.Builder
	if err := newFilter(t, t.TempDir()).Run(t.Context(), strings.NewReader(trace+trace), &out); err != nil {
		t.Fatal(err)
	}
	if got, want := notes.ReplaceAllString(out.String(), "($1)"), trace+"(a)"+trace; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFailedReadLetsOutWhatIsHeld(t *testing.T) {
	const log = "./a[0x1001]\nheld"
	errBroken := errors.New("broken")
	in := io.MultiReader(strings.NewReader(log), iotest.ErrReader(errBroken))
	var out strings.Builder
	err := newFilter(t, t.TempDir()).Run(t.Context(), in, &out)
	if got := notes.ReplaceAllString(out.String(), ""); got != log || !errors.Is(err, errBroken) {
		t.Errorf("got %q and the error %v, want %q and %v", got, err, log, errBroken)
	}
}

func FuzzInputComesOutUnchanged(f *testing.F) {
	f.Add("./a(f+0x1) [0x1001]\r\n#1 0x2 in g (/b+0x3)\nSUMMARY: x (/b+0x3)")
	f.Add("CPU: 0 Comm: sh 6.1 #1\nRIP: 0010:f+0x1/0x2 [m]\nCode: 00 <01> 0\nCall trace:\n? f+0x1/0x2 (P)\n")
	f.Add("a[1]: segfault at 0 ip 1001 sp 0 error 4 in a[1,1000+1000]\n1: 0x10001\n{{{bt:0:0x1}}}")
	for _, sample := range samples {
		f.Add(sample.log)
		f.Add(carriers["JSON"](sample.log))
	}
	f.Add(`{"frames":[{"imageOffset":1,"imageIndex":0}],"usedImages":[{"uuid":"ab","name":"app"}]}`)
	dir := testbin.NewDir(f)
	dir.Write("app", oneFunction(0x401000, 0x401020))
	filter := newFilter(f, dir.Path)
	filter.Maps, _ = symbolizer.ParseMaps("10000-20000 r-xp 0 0:0 0 /absent")
	f.Fuzz(func(t *testing.T, log string) {
		var out strings.Builder
		log = strings.ReplaceAll(log, "\t", " ") + "\n"
		if err := filter.Run(t.Context(), strings.NewReader(log), &out); err != nil && !strings.Contains(err.Error(), "UTF-16") {
			t.Fatal(err)
		}
		var copied string
		for line := range strings.Lines(out.String()) {
			if !strings.HasPrefix(line, "\t") {
				copied += line
			}
		}
		if copied != log {
			t.Errorf("%q came out as %q", log, out.String())
		}
	})
}
