package batch

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// The addresses for which lookup has no answer.
const (
	uncovered = 0xdead
	damaged   = 0xbad
)

var errDamaged = errors.New("damaged")

// lookup answers with a line number that is the address. It knows no function by name.
func lookup(address symbolizer.Address, answer *symbolizer.Answer) (uint64, error) {
	switch {
	case address.Function != "":
		return 0, fmt.Errorf("%w: no such name", symbolizer.ErrNotFound)
	case address.Value == uncovered:
		return 0, symbolizer.ErrNotFound
	case address.Value == damaged:
		return 0, errDamaged
	}
	frame := symbolizer.Frame{Function: "f()", Name: "_Z1fv", File: "a.c", Line: int(address.Value)}
	*answer = symbolizer.Answer{Address: address.Value, Frames: []symbolizer.Frame{frame}}
	return address.Value, nil
}

// hits returns the output for addresses that have an answer.
func hits(addresses ...int) string {
	var text strings.Builder
	for _, address := range addresses {
		fmt.Fprintf(&text, "%#x\tf()\ta.c:%[1]d\n", address)
	}
	return text.String()
}

// A recorder is a Batch that keeps its output and its errors.
type recorder struct {
	Batch
	out  strings.Builder
	errs []error
}

func newRecorder() *recorder {
	r := &recorder{}
	r.Batch = Batch{Lookup: lookup, Out: &r.out, OnError: func(err error) { r.errs = append(r.errs, err) }}
	return r
}

func useCores(t *testing.T, n int) {
	t.Helper()
	old := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(old) })
}

func TestAnswersKeepTheirOrderAcrossBlocks(t *testing.T) {
	useCores(t, 4)
	synctest.Test(t, func(t *testing.T) {
		const count = 9*blockLines + 1
		var lines []string
		var want strings.Builder
		for address := range count {
			lines = append(lines, fmt.Sprintf("%x", address))
			want.WriteString(hits(address))
		}
		r := newRecorder()
		r.Lookup = func(address symbolizer.Address, answer *symbolizer.Answer) (uint64, error) {
			time.Sleep(time.Duration(count - address.Value)) // so that later blocks finish first
			return lookup(address, answer)
		}
		if err := r.Answer(lines); err != nil {
			t.Fatal(err)
		}
		if r.out.String() != want.String() {
			t.Errorf("the answers are not those of the lines, in order:\n%s", r.out.String())
		}
	})
}

func TestLineEndings(t *testing.T) {
	for name, input := range map[string]string{
		"LF":               "1\n2\n3\n",
		"CRLF":             "1\r\n2\r\n3\r\n",
		"CR":               "1\r2\r3\r",
		"no final newline": "1\n2\n3",
		"byte order mark":  "\ufeff1\n2\n3\n",
		"blanks and space": "\n 1\t\n \r\n\n2 \n3\n\n",
	} {
		for _, in := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			r := newRecorder()
			err := r.AnswerAll(in)
			if got := r.out.String(); err != nil || got != hits(1, 2, 3) || r.Misses != 0 {
				t.Errorf("%s, from a %T: got %q, %d misses and the error %v", name, in, got, r.Misses, err)
			}
		}
	}
}

func TestALineIsAnsweredBeforeTheNextArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, client := io.Pipe()
		r := newRecorder()
		result := make(chan error)
		go func() { result <- r.AnswerAll(in) }()
		for _, step := range []struct{ send, want string }{
			{"1\n", hits(1)},
			{"2\r3", hits(1, 2)},
			{"0\n", hits(1, 2, 0x30)},
		} {
			if _, err := io.WriteString(client, step.send); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			if got := r.out.String(); got != step.want {
				t.Errorf("after %q the output is %q, want %q", step.send, got, step.want)
			}
		}
		client.Close()
		if err := <-result; err != nil {
			t.Error(err)
		}
	})
}

func TestTheLimitOnALine(t *testing.T) {
	longest := strings.Repeat(" ", maxLine-len("2\n")) + "2\n"
	r := newRecorder()
	err := r.AnswerAll(strings.NewReader("1\n" + longest + " " + longest))
	if want := "longer than the limit of 1048576 bytes"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v, want one with %q", err, want)
	}
	if got := r.out.String(); got != hits(1, 2) {
		t.Errorf("got %q, want the answers to the lines before", got)
	}
}

func TestMisses(t *testing.T) {
	for _, c := range []struct {
		line, text, json string
		reported         error
	}{
		{line: "DEAD", text: "0xdead", json: "0xdead"},
		{line: "bad", text: "0xbad", json: "0xbad", reported: errDamaged},
		{line: "main+1a", text: "main+1a", json: "main+1a", reported: symbolizer.ErrNotFound},
		{line: "a\t\"b\x1b", text: `a\x09"b\x1b`, json: `a\u0009\"b\u001b`, reported: symbolizer.ErrSyntax},
	} {
		for asJSON, want := range map[bool]string{
			false: c.text + "\t??\t??:0\n",
			true:  `{"address":"` + c.json + `","frames":[]}` + "\n",
		} {
			r := newRecorder()
			r.JSON = asJSON
			if err := r.Answer([]string{c.line}); err != nil {
				t.Fatal(err)
			}
			if got := r.out.String(); got != want || r.Misses != 1 {
				t.Errorf("%q gave %q and %d misses, want %q and 1", c.line, got, r.Misses, want)
			}
			if got := errors.Join(r.errs...); !errors.Is(got, c.reported) {
				t.Errorf("%q reported %v, want %v", c.line, got, c.reported)
			}
		}
	}
}

func TestMissesAddUpAcrossBlocks(t *testing.T) {
	useCores(t, 2)
	const each = 2 * blockLines
	r := newRecorder()
	if err := r.Answer(slices.Repeat([]string{"1", "dead", "bad"}, each)); err != nil {
		t.Fatal(err)
	}
	if r.Misses != 2*each || len(r.errs) != each {
		t.Errorf("got %d misses and %d errors, want %d and %d", r.Misses, len(r.errs), 2*each, each)
	}
}

func TestJSON(t *testing.T) {
	r := newRecorder()
	r.JSON = true
	if err := r.Answer([]string{"10"}); err != nil {
		t.Fatal(err)
	}
	const want = `{"address":"0x10","start":"0x0","frames":[{"function":"f()","name":"_Z1fv","file":"a.c","line":16,"inlined":false}]}`
	if got := r.out.String(); got != want+"\n" {
		t.Errorf("got %q, want %q", got, want)
	}
}

var errBroken = errors.New("broken")

// A brokenWriter counts its failures.
type brokenWriter struct{ writes int }

func (w *brokenWriter) Write([]byte) (int, error) {
	w.writes++
	return 0, errBroken
}

func TestAFailedWriteIsTheLast(t *testing.T) {
	useCores(t, 4)
	synctest.Test(t, func(t *testing.T) { // which fails if a core is left waiting
		var out brokenWriter
		b := Batch{Lookup: lookup, Out: &out}
		err := b.AnswerAll(strings.NewReader(strings.Repeat("1\n", 10*blockLines)))
		if !errors.Is(err, errBroken) || out.writes != 1 {
			t.Errorf("got the error %v after %d writes, want %v after 1", err, out.writes, errBroken)
		}
	})
}

func TestAFailedReadKeepsTheEarlierAnswers(t *testing.T) {
	r := newRecorder()
	err := r.AnswerAll(io.MultiReader(strings.NewReader("1\n"), iotest.ErrReader(errBroken)))
	if got := r.out.String(); !errors.Is(err, errBroken) || got != hits(1) {
		t.Errorf("got %q and the error %v, want %q and %v", got, err, hits(1), errBroken)
	}
}
