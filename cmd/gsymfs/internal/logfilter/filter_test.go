package logfilter

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// newFilter returns a filter whose source is empty, so that each binary gets one note.
func newFilter(t testing.TB) *Filter {
	t.Helper()
	s, err := symbolizer.New(symbolizer.Options{DebugDirs: []string{}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	catalog, err := s.Catalog(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &Filter{Symbolizer: s, Catalog: catalog}
}

var notes = regexp.MustCompile(`\tgsymfs: (\S+) is not found in .*\n`)

func TestATraceIsHeldBackBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		filter := newFilter(t)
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
			{"\n./a(+0x1) [0x1001]\n./b(+0x1) [0x2001]\n", holdTime - time.Millisecond, "\n./a(+0x1) [0x1001]\n"},
			{"", time.Millisecond, "(a)./b(+0x1) [0x2001]\n(b)"},
			// The end of a trace is not waited for once the log has gone on.
			{"./c(+0x1) [0x3001]\none\ntwo\n", 0, "./c(+0x1) [0x3001]\n"},
			{"three\nfour\n", 0, "(c)one\ntwo\nthree\nfour\n"},
			// A build ID needs no evidence.
			{"#0 0x1  (/d+0x1) (BuildId: ab)\n", 0, "#0 0x1  (/d+0x1) (BuildId: ab)\n(d)"},
			// Other lines do not prolong the wait.
			{"RIP: 0010:f+0x1/0x2\n", holdTime / 2, "RIP: 0010:f+0x1/0x2\n"},
			{"RAX: 0\n", holdTime / 2, "(vmlinux)RAX: 0\n"},
		} {
			if _, err := io.WriteString(log, step.send); err != nil {
				t.Fatal(err)
			}
			time.Sleep(step.wait)
			synctest.Wait()
			if got := notes.ReplaceAllString(out.String(), "($1)"); got != step.want {
				t.Errorf("%v after %q came %q, want %q", step.wait, step.send, got, step.want)
			}
			out.Reset()
		}
	})
}

func FuzzInputComesOutUnchanged(f *testing.F) {
	f.Add("./a(f+0x1) [0x1001]\r\n#1 0x2 in g (/b+0x3)\nSUMMARY: x (/b+0x3)")
	f.Add("CPU: 0 Comm: sh 6.1 #1\nRIP: 0010:f+0x1/0x2 [m]\nCode: 00 <01> 0\nCall trace:\n? f+0x1/0x2 (P)\n")
	f.Add("a[1]: segfault at 0 ip 1001 sp 0 error 4 in a[1,1000+1000]\n1: 0x10001\n{{{bt:0:0x1}}}")
	filter := newFilter(f)
	filter.Maps, _ = symbolizer.ParseMaps("10000-20000 r-xp 0 0:0 0 /absent")
	f.Fuzz(func(t *testing.T, log string) {
		var out strings.Builder
		log = strings.ReplaceAll(log, "\t", " ") + "\n"
		if err := filter.Run(t.Context(), strings.NewReader(log), &out); err != nil {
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
