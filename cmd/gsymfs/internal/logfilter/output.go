package logfilter

import (
	"bytes"
	"io"
	"slices"
	"sync"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/batch"
	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/render"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// An output collects the log and its answers, and has those looked up on all cores while more is read.
type output struct {
	engine     batch.Engine[piece]
	out        lastByteWriter
	style      *render.Style
	expectMany func()
	next       *run
	writing    sync.WaitGroup // the run before
	err        error          // of the first write that failed; read it only after writing
	tallies    []*Tally       // one for each core; likewise
}

// A run is a stretch of the log that is written at once.
type run struct {
	text     []byte
	assigned int // how much of that is in pieces
	pieces   []piece
	binaries []*symbolizer.Binary // which the answers need until then
}

// A piece is some of the log, and the answers that follow it.
type piece struct {
	text    []byte
	frames  []*stackFrame
	newline string // of their line; empty if the input ended without one
}

func newOutput(out io.Writer, style *render.Style, expectMany func()) *output {
	o := &output{out: lastByteWriter{Writer: out}, style: style, expectMany: expectMany, next: &run{}}
	o.engine = batch.Engine[piece]{NewResponder: o.newPieceWriter, Out: &o.out}
	return o
}

// write adds some of the log.
func (o *output) write(text []byte) { o.next.text = append(o.next.text, text...) }

// answer adds the answers for the frames of the line that has just been written.
func (o *output) answer(frames []*stackFrame, newline string) {
	r := o.next
	r.pieces = append(r.pieces, piece{text: r.text[r.assigned:], frames: frames, newline: newline})
	r.assigned = len(r.text)
	if len(r.pieces) == batch.BulkSize { // the engine would say so only after more traces were checked
		o.expectMany()
	}
}

// keep takes over some binaries, and closes them once all that is added by the next flush is out.
func (o *output) keep(binaries []*symbolizer.Binary) {
	o.next.binaries = append(o.next.binaries, binaries...)
}

// flushIfLarge starts to write what has been added, if that will keep all cores busy.
func (o *output) flushIfLarge() error {
	const large = 4 * chunkSize
	if len(o.next.text) < large {
		return nil
	}
	o.writing.Wait()
	if o.err != nil {
		return o.flush() // which closes the binaries
	}
	r := o.takeRun()
	o.next.text = make([]byte, 0, large+2*chunkSize)
	o.writing.Go(func() { o.writeRun(r) })
	return nil
}

// flush returns when all that has been added is out.
func (o *output) flush() error {
	o.writing.Wait()
	o.writeRun(o.takeRun())
	return o.err
}

// endsInNewline writes out all that has been added, to see how that ends.
func (o *output) endsInNewline() bool {
	_ = o.flush() // the next flush returns the error too
	return o.out.last == '\n'
}

type lastByteWriter struct {
	io.Writer
	last byte
}

func (w *lastByteWriter) Write(p []byte) (int, error) {
	if len(p) > 0 {
		w.last = p[len(p)-1]
	}
	return w.Writer.Write(p)
}

func (o *output) takeRun() *run {
	o.answer(nil, "") // for the text after the last frame
	r := o.next
	o.next = &run{}
	return r
}

func (o *output) writeRun(r *run) {
	defer closeAll(r.binaries)
	if o.err == nil {
		o.err = o.engine.Answer(r.pieces)
	}
}

// newPieceWriter returns a responder that ends the lines under a stack line as that one ends.
func (o *output) newPieceWriter() batch.Responder[piece] {
	var scratch symbolizer.Answer
	tally := new(Tally)
	o.tallies = append(o.tallies, tally)
	return func(out *batch.Replies, p piece) {
		out.Text = append(out.Text, p.text...)
		start := len(out.Text)
		out.Text = o.appendAnswers(out.Text, p.frames, &scratch, tally)
		added := out.Text[start:]
		switch {
		case p.newline == "\r\n":
			out.Text = append(out.Text[:start], bytes.ReplaceAll(added, []byte("\n"), []byte(p.newline))...)
		case p.newline == "" && len(added) > 0:
			out.Text = slices.Insert(out.Text, start, '\n')
		}
	}
}

// appendAnswers appends the lines for the frames of one line. A stack that is all on one line
// would seem whole without a frame that has no answer, so a miss between answers shows.
func (o *output) appendAnswers(dst []byte, frames []*stackFrame, scratch *symbolizer.Answer, tally *Tally) []byte {
	before := tally.Answered
	end := len(dst) // of the lines that are more than misses
	for _, frame := range frames {
		start := len(dst)
		var answered bool
		dst, answered = frame.answer.appendTo(dst, o.style, scratch)
		if answered {
			tally.Answered++
		}
		if answered || !frame.tentative {
			tally.Frames++
		}
		if len(dst) > start {
			end = len(dst)
		} else if tally.Answered > before && frame.unwinder != noUnwinder {
			dst = o.style.AppendMiss(append(dst, '\t'))
		}
	}
	return dst[:end]
}

// total adds up the tallies.
func (o *output) total() (sum Tally) {
	o.writing.Wait()
	for _, tally := range o.tallies {
		sum.add(*tally)
	}
	return sum
}
