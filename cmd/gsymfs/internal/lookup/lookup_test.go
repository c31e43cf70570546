package lookup

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// The addresses for which a fakeSpace has no answer.
const (
	uncovered = 0xdead
	damaged   = 0xbad
)

var errDamaged = errors.New("damaged")

// A fakeSpace answers with a line number that is the address. It knows no function by name.
type fakeSpace struct{}

func (fakeSpace) BuildTime(symbolizer.Address) time.Time { return time.Time{} }

func (fakeSpace) Lookup(address symbolizer.Address, answer *symbolizer.Answer) (uint64, error) {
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

// A recorder is a Printer that keeps its output and its errors.
type recorder struct {
	Printer
	out  strings.Builder
	errs []error
}

func newRecorder() *recorder {
	r := &recorder{}
	r.Printer = Printer{Space: fakeSpace{}, Out: &r.out, Warn: func(err error) { r.errs = append(r.errs, err) }}
	return r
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
			err := r.PrintLines(in)
			if got := r.out.String(); err != nil || got != hits(1, 2, 3) || r.Missed() {
				t.Errorf("%s, from a %T: got %q, missed: %v, and the error %v", name, in, got, r.Missed(), err)
			}
		}
	}
}

func TestALineIsAnsweredBeforeTheNextArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, client := io.Pipe()
		r := newRecorder()
		result := make(chan error)
		go func() { result <- r.PrintLines(in) }()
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
	err := r.PrintLines(strings.NewReader("1\n" + longest + " " + longest))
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
			if err := r.Print([]string{c.line}); err != nil {
				t.Fatal(err)
			}
			if got := r.out.String(); got != want || !r.Missed() {
				t.Errorf("%q gave %q, missed: %v; want %q and a miss", c.line, got, r.Missed(), want)
			}
			if got := errors.Join(r.errs...); !errors.Is(got, c.reported) {
				t.Errorf("%q reported %v, want %v", c.line, got, c.reported)
			}
		}
	}
}

func TestOnlyTheFirstMistakesGetAMessage(t *testing.T) {
	const count = 1000
	var requests []string
	for i := range count {
		requests = append(requests, fmt.Sprint("wrong", i))
	}
	r := newRecorder()
	if err := r.Print(append(requests, "bad")); err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(r.out.String(), "\t??:0\n"); got != count+1 {
		t.Errorf("there are %d misses", got)
	}
	if len(r.errs) < maxMistakes || !slices.Equal(r.errs[maxMistakes:], []error{errMoreMistakes, errDamaged}) {
		t.Errorf("the messages are %q", r.errs)
	}
}

func TestJSON(t *testing.T) {
	r := newRecorder()
	r.JSON = true
	if err := r.Print([]string{"10"}); err != nil {
		t.Fatal(err)
	}
	const want = `{"address":"0x10","start":"0x0","frames":[{"function":"f()","name":"_Z1fv","file":"a.c","line":16,"inlined":false}]}`
	if got := r.out.String(); got != want+"\n" {
		t.Errorf("got %q, want %q", got, want)
	}
}
