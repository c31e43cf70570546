// Package lookup prints the lookup command's answers.
package lookup

import (
	"bytes"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/batch"
	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/render"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// maxLine bounds a line of input, with its line ending.
const maxLine = 1 << 20

// A Printer prints an answer for every address, so that a script can pair them up.
type Printer struct {
	Space Space
	JSON  bool
	Style render.Style
	Out   io.Writer
	// Warn is told why an address has no answer, unless it is only that no function covers it.
	Warn func(error)
	// BeforeBulk is [batch.Engine.BeforeBulk].
	BeforeBulk func()
	// AfterRead, if set, is called when input has arrived and before it is answered. It may replace the Space.
	AfterRead func()

	missed   atomic.Bool
	sawBulk  bool
	mistakes int // the distinct requests that were mistyped
}

// Print answers some addresses. It ignores blank ones, and space around the others.
func (p *Printer) Print(addresses []string) error { return p.newEngine().Answer(addresses) }

// PrintLines is [Printer.Print] for each line of in. A line ends in LF, CRLF or CR.
func (p *Printer) PrintLines(in io.Reader) error {
	if p.AfterRead != nil {
		in = watchedReader{in, p.AfterRead}
	}
	return batch.AnswerLines(p.newEngine(), crAsLF{in}, maxLine)
}

// Missed reports whether any address has had no answer.
func (p *Printer) Missed() bool { return p.missed.Load() }

func (p *Printer) newEngine() *batch.Engine[string] {
	return &batch.Engine[string]{
		NewResponder: func() batch.Responder[string] { return (&responder{Printer: p}).respond },
		Out:          p.Out,
		Warn:         p.warn,
		BeforeBulk:   p.beforeBulk,
	}
}

func (p *Printer) beforeBulk() {
	p.sawBulk = true
	if p.BeforeBulk != nil {
		p.BeforeBulk()
	}
}

// A responder is one core's share of a Printer.
type responder struct {
	*Printer
	answer symbolizer.Answer
	prefix []byte
}

func (r *responder) respond(out *batch.Replies, line string) {
	line = strings.TrimSpace(line)
	if line == "" {
		return
	}
	address, err := symbolizer.ParseAddress(line)
	if err != nil {
		r.respondToOther(out, line, err)
		return
	}
	if hint := r.checkHexWord(line); hint != nil {
		out.Warn(hint)
	}
	r.addAnswer(out, line, address)
}

// respondToOther answers a request that is no address, and so can only be a source line.
func (r *responder) respondToOther(out *batch.Replies, request string, whyNoAddress error) {
	line, isSourceLine := parseSourceLine(request)
	if !isSourceLine {
		r.addMiss(out, request, whyNoAddress)
		return
	}
	starts, err := line.startsIn(r.Space, r.Style.Paths)
	if err != nil {
		r.addMiss(out, request, err)
		return
	}
	for _, start := range starts {
		r.addAnswer(out, request, symbolizer.Address{Value: start})
	}
}

func (r *responder) addAnswer(out *batch.Replies, request string, address symbolizer.Address) {
	printed, err := r.Space.Lookup(address, &r.answer)
	built := func() time.Time { return r.Space.BuildTime(address) }
	switch {
	case err != nil && address.Function != "":
		r.addMiss(out, request, err)
	case err != nil:
		r.addMiss(out, string(names.AppendHex(nil, address.Value)), err)
	case r.JSON:
		out.Text = r.Style.AppendJSON(out.Text, &r.answer, built)
	default:
		r.prefix = names.AppendHex(r.prefix[:0], printed)
		r.prefix = append(r.prefix, '\t')
		out.Text = r.Style.AppendLines(out.Text, r.prefix, &r.answer, built)
	}
}

func (r *responder) addMiss(out *batch.Replies, address string, why error) {
	r.missed.Store(true)
	if !isPlainMiss(why) {
		out.Warn(why)
	}
	if r.JSON {
		out.Text = append(out.Text, `{"address":"`...)
		out.Text = append(out.Text, names.JSON(address)...)
		out.Text = append(out.Text, `","frames":[]}`+"\n"...)
	} else {
		out.Text = append(out.Text, names.Text(address)...)
		out.Text = r.Style.AppendMiss(append(out.Text, '\t'))
	}
}

func isPlainMiss(err error) bool {
	return err == symbolizer.ErrNotFound //nolint:errorlint // an error that wraps it has more to say
}

// crAsLF reads each CR as LF.
type crAsLF struct{ in io.Reader }

func (r crAsLF) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	if bytes.IndexByte(p[:n], '\r') >= 0 {
		copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	}
	return n, err
}

// A watchedReader reports each read that brings data.
type watchedReader struct {
	in     io.Reader
	notify func()
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	if n > 0 {
		r.notify()
	}
	return n, err
}
