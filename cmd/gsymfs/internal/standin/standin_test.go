package standin

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/testbin"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// enterSamples makes the working folder one that holds a text file, "notes",
// and a binary, "app" and "my app". All of its code is from /src/main.cc:
//
//	0x401000  ns::f13(), line 1
//	0x401010  ns::f1(), line 85, inlined into ns::f13() at line 8
//	0x401040  padding
//	0x401050  ns::f14(), no line
func enterSamples(tb testing.TB) {
	tb.Helper()
	inlined := &testbin.Call{Callee: 1, Line: 8, Ranges: [][2]uint64{{0x401010, 0x401020}}}
	model := testbin.Model{
		Encoding: testbin.Encoding{Version: 5, AddressSize: 8, OffsetSize: 4},
		Units: [][]*testbin.Call{{
			{Callee: 13, Ranges: [][2]uint64{{0x401000, 0x401040}}, Inner: []*testbin.Call{inlined}},
			{Callee: 14, Ranges: [][2]uint64{{0x401050, 0x401060}}},
		}},
	}
	binary := model.ELF(model.DWARF())
	dir := testbin.NewDir(tb)
	dir.Write("app", binary)
	dir.Write("my app", binary)
	dir.Write("notes", []byte("some text"))
	tb.Chdir(dir.Path)
}

type runFunc func(context.Context, Env, []string) error

func newEnv(in io.Reader, out, stderr io.Writer) Env {
	return Env{Options: symbolizer.Options{DebugDirs: []string{}}, In: in, Out: out, Err: stderr, Version: "v1.2.3"}
}

// run splits args at spaces.
func run(t *testing.T, tool runFunc, args, input string) (stdout, stderr string, err error) {
	t.Helper()
	var out, messages strings.Builder
	err = tool(t.Context(), newEnv(strings.NewReader(input), &out, &messages), strings.Fields(args))
	return out.String(), messages.String(), err
}

// A session is a run of a tool that succeeds.
type session struct {
	name, args, input string
	stdout, stderr    string
}

func checkSessions(t *testing.T, tool runFunc, sessions []session) {
	t.Helper()
	enterSamples(t)
	for _, s := range sessions {
		t.Run(s.name, func(t *testing.T) {
			stdout, stderr, err := run(t, tool, s.args, s.input)
			if err != nil {
				t.Fatal(err)
			}
			if stdout != s.stdout {
				t.Errorf("%s printed\n%q, want\n%q", s.args, stdout, s.stdout)
			}
			if stderr != s.stderr {
				t.Errorf("%s warned %q, want %q", s.args, stderr, s.stderr)
			}
		})
	}
}

func TestFailures(t *testing.T) {
	enterSamples(t)
	for _, c := range []struct {
		tool runFunc
		args string
		is   error // nil if there is no sentinel
		says string
	}{
		{Addr2line, "--bogus", ErrUsage, "unknown flag: --bogus"},
		{Addr2line, "-e", ErrUsage, "needs an argument"},
		{Addr2line, "0x401000", fs.ErrNotExist, "a.out: "},
		{Addr2line, "-e notes 0x401000", object.ErrNotBinary, "notes: "},
		{Addr2line, "-e app -j .data 0", nil, "app: no code section is named .data"},
		{Addr2line, "--demangle=pascal", ErrUsage, "--demangle must be"},
		{Addr2line, "@.", syscall.EISDIR, "read .: "},
		{Symbolizer, "--color=red", ErrUsage, "--color must be"},
		{Symbolizer, "--bogus", ErrUsage, "unknown flag: --bogus"},
		{Symbolizer, "--output-style=XML", ErrUsage, "--output-style must be"},
		{Symbolizer, "--functions=all", ErrUsage, "--functions must be"},
		{Symbolizer, "--debuginfod=false", ErrUsage, "takes no value"},
		{Symbolizer, "--obj=app --build-id=ab12", ErrUsage, "not both"},
		{Symbolizer, "--obj=absent 0x401000", fs.ErrNotExist, "absent: "},
		{Symbolizer, "--obj=notes 0x401000", object.ErrNotBinary, "notes: "},
		{Symbolizer, "--build-id=xy 0x401000", nil, "BUILDID:xy: encoding/hex"},
	} {
		stdout, _, err := run(t, c.tool, c.args, "")
		if err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: the error is %v, want one with %q", c.args, err, c.says)
		}
		if c.is != nil && !errors.Is(err, c.is) {
			t.Errorf("%s: the error is %v, want %v", c.args, err, c.is)
		}
		if stdout != "" {
			t.Errorf("%s printed %q", c.args, stdout)
		}
	}
}

func TestHelpListsTheToolsFlags(t *testing.T) {
	for flag, tool := range map[string]runFunc{"-j, --section": Addr2line, "--output-style": Symbolizer} {
		stdout, _, err := run(t, tool, "--help", "")
		if err != nil || !strings.HasPrefix(stdout, "Usage: ") || !strings.Contains(stdout, flag) {
			t.Errorf("--help gave %q, %v; want a usage with %s", stdout, err, flag)
		}
	}
}

// A client sends its next request only once it has the reply to the last.
func TestEachReplyComesBeforeTheNextRequest(t *testing.T) {
	type exchange struct{ request, reply string }
	for name, c := range map[string]struct {
		tool      runFunc
		args      string
		exchanges []exchange
	}{
		"addr2line": {Addr2line, "-e app", []exchange{
			{"401000\n,\n", "/src/main.cc:1\n??:0\n"},
			{"401010\n4010", "/src/main.cc:85\n"}, // half a request holds nothing back
			{"50\n", "/src/main.cc:?\n"},
		}},
		"llvm-symbolizer": {Symbolizer, "--obj=app", []exchange{
			{"0x401000\n", "ns::f13()\n/src/main.cc:1:0\n\n"},
			{"nonsense\n", "??\n??:0:0\n\n"},
		}},
		"markup": {Symbolizer, "--filter-markup", []exchange{
			{"{{{symbol:_Z1fv}}}\nhalf a", "f()\n"},
			{" line\n", "half a line\n"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			enterSamples(t)
			synctest.Test(t, func(t *testing.T) {
				in, client := io.Pipe()
				var out strings.Builder
				result := make(chan error)
				go func() { result <- c.tool(t.Context(), newEnv(in, &out, io.Discard), strings.Fields(c.args)) }()
				for _, e := range c.exchanges {
					if _, err := io.WriteString(client, e.request); err != nil {
						t.Fatal(err)
					}
					synctest.Wait()
					if out.String() != e.reply {
						t.Errorf("after %q came %q, want %q", e.request, out.String(), e.reply)
					}
					out.Reset()
				}
				client.Close()
				if err := <-result; err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func TestManyRequestsGetTheRepliesOfSingleOnes(t *testing.T) {
	enterSamples(t)
	const repeats = 500
	for _, c := range []struct {
		tool        runFunc
		args, input string
	}{
		{Addr2line, "-aCfie app", "401010\n,\n\n_ZN2ns3f13Ev+1\n"},
		{Symbolizer, "", "app 0x401010\nabsent 0x1\nmy app 0x401050\nDATA app 0x1\nnotes 0x1\n"},
	} {
		replies, warnings, _ := run(t, c.tool, c.args, c.input)
		stdout, stderr, err := run(t, c.tool, c.args, strings.Repeat(c.input, repeats))
		if err != nil || replies == "" || stdout != strings.Repeat(replies, repeats) || stderr != warnings {
			t.Errorf("%q, repeated, gave the error %v, the warnings %q and the replies %.500q", c.input, err, stderr, stdout)
		}
	}
}

// A readerFunc runs when a reader gets as far as it, and holds nothing.
type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestOneBuildAnswersForTheWholeRun(t *testing.T) {
	enterSamples(t)
	remove := readerFunc(func() {
		if err := os.Remove("app"); err != nil {
			t.Error(err)
		}
	})
	in := io.MultiReader(strings.NewReader("app 0x401000\n"), remove, strings.NewReader("./app 0x401000\n"))
	var out strings.Builder
	if err := Symbolizer(t.Context(), newEnv(in, &out, &out), nil); err != nil {
		t.Fatal(err)
	}
	if want := strings.Repeat("ns::f13()\n/src/main.cc:1:0\n\n", 2); out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestABrokenPipeEndsTheRun(t *testing.T) {
	enterSamples(t)
	errBroken := errors.New("broken")
	reader, brokenOut := io.Pipe()
	reader.CloseWithError(errBroken)
	for name, env := range map[string]Env{
		"input":  newEnv(iotest.ErrReader(errBroken), io.Discard, io.Discard),
		"output": newEnv(strings.NewReader("401000\n"), brokenOut, io.Discard),
	} {
		if err := Addr2line(t.Context(), env, []string{"-e", "app"}); !errors.Is(err, errBroken) {
			t.Errorf("with a broken %s, the error is %v", name, err)
		}
	}
}
