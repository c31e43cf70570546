// Package symbolize copies a log, and adds frames under each stack line that it knows.
//
// Every byte of input comes out unchanged. An added line starts with a tab, and
// is a frame or a note that starts with "gsymfs:".
//
// Most logs name a binary without its build ID, and the file of that name may
// have been rebuilt. So the lines of a trace are held back until it ends, and
// each build of that name is checked against all that the trace shows.
package symbolize

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/gsymfs/gsymfs/internal/catalog"
	"github.com/gsymfs/gsymfs/internal/procmaps"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

// MaxLine is how much of one line is searched. The rest is still copied.
const MaxLine = 16 << 20

const (
	// holdTime is how long a trace is held back after its latest frame.
	holdTime = 250 * time.Millisecond
	// traceLife is how long its frames then count as evidence for later ones.
	traceLife = 2 * time.Second
	// mostHeld bounds the bytes that wait for a trace to end.
	mostHeld = 4 << 20
	// headingSize is how much of the text above a trace is read for word of a signal.
	headingSize = 1 << 10
)

// A Filter symbolizes logs.
type Filter struct {
	Resolver *resolve.Resolver
	Catalog  *catalog.Catalog // nil to use the paths in the log
	Maps     procmaps.Maps    // nil to leave bare addresses alone
}

// Run copies in to out.
func (f *Filter) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	j := newJudge(f.Resolver, f.Catalog)
	defer j.close()
	s := &stream{parser: newParser(f.Maps), judge: j, trace: newTrace(), out: bufio.NewWriterSize(out, chunkSize)}
	for chunks := readAhead(ctx, in); ; {
		c, err := s.await(ctx, chunks)
		if err != nil {
			return err
		}
		s.take(ctx, c.data)
		if c.err == nil {
			continue
		}
		s.endLine(ctx)
		s.endTrace(ctx)
		if errors.Is(c.err, io.EOF) {
			return s.out.Flush()
		}
		return errors.Join(c.err, s.out.Flush())
	}
}

const chunkSize = 64 << 10

// A chunk is the outcome of one read. Its data lasts until the next is received.
type chunk struct {
	data []byte
	err  error
}

func readAhead(ctx context.Context, in io.Reader) <-chan chunk {
	chunks := make(chan chunk)
	go func() {
		for buf, other := make([]byte, chunkSize), make([]byte, chunkSize); ; buf, other = other, buf {
			n, err := in.Read(buf)
			select {
			case chunks <- chunk{buf[:n], err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	return chunks
}

// A stream is the state of one log on its way through.
type stream struct {
	parser *parser
	judge  *judge
	out    *bufio.Writer // keeps its first error for the next flush

	line      []byte // as much of it as has come
	heading   []byte // the end of the text since the last frame
	trace     *trace
	lastFrame time.Time

	held     []byte     // the input after the first line that lacks its answer
	places   []heldLine // the stack lines that lack theirs
	finished bool       // the last line had no newline, and has been given one
}

// A heldLine is where in the held input the answers for some frames go.
type heldLine struct {
	end     int
	newline string // the line's own; empty if the input ended without one
	frames  []*stackFrame
}

// await returns the next chunk. While there is none, it lets out what it can.
func (s *stream) await(ctx context.Context, chunks <-chan chunk) (chunk, error) {
	for {
		select {
		case c := <-chunks:
			return c, nil
		default:
		}
		if !s.trace.canWait() {
			s.release(ctx)
		}
		if err := s.out.Flush(); err != nil {
			return chunk{}, err
		}
		limit, expire := traceLife, s.endTrace
		if len(s.places) > 0 {
			limit, expire = holdTime, s.release
		}
		var timeout <-chan time.Time
		if len(s.trace.frames) > 0 {
			timeout = time.After(time.Until(s.lastFrame.Add(limit)))
		}
		select {
		case c := <-chunks:
			return c, nil
		case <-timeout:
			expire(ctx)
		case <-ctx.Done():
			return chunk{}, ctx.Err()
		}
	}
}

func (s *stream) take(ctx context.Context, data []byte) {
	for piece := range bytes.Lines(data) {
		if len(s.places) > 0 {
			s.held = append(s.held, piece...)
		} else {
			_, _ = s.out.Write(piece)
		}
		s.line = append(s.line, piece[:min(len(piece), MaxLine-len(s.line))]...)
		if piece[len(piece)-1] == '\n' {
			s.endLine(ctx)
		}
		if len(s.held) > mostHeld {
			s.release(ctx)
		}
	}
}

func (s *stream) endLine(ctx context.Context) {
	line := s.line
	s.line = line[:0]
	framed := false
	for _, r := range s.parser.parse(line) {
		s.addRecord(ctx, &r, line)
		framed = framed || len(r.frames) > 0
	}
	switch {
	case framed:
		s.heading, s.lastFrame = s.heading[:0], time.Now()
	case len(bytes.TrimSpace(line)) > 0:
		s.addText(ctx, line)
	}
}

func (s *stream) addRecord(ctx context.Context, r *record, line []byte) {
	if !s.trace.accepts(r) {
		s.endTrace(ctx)
	}
	if r.kernel != nil {
		s.judge.kernel.update(r.kernel)
	}
	if len(s.trace.frames) == 0 && len(r.frames) > 0 {
		prefix, _, _ := bytes.Cut(line[:min(len(line), headingSize)], []byte(r.frames[0].groupKey().path))
		s.trace.signalled = s.parser.signal.Match(s.heading[max(0, len(s.heading)-headingSize):]) || s.parser.signal.Match(prefix)
	}
	if frames := s.trace.add(r); len(frames) > 0 {
		s.places = append(s.places, heldLine{len(s.held), newlineOf(line), frames})
	}
	if r.closes || s.trace.isComplete() {
		s.endTrace(ctx)
	}
}

// addText takes a line that has no frame.
func (s *stream) addText(ctx context.Context, line []byte) {
	if len(s.heading) > 16*headingSize {
		s.heading = s.heading[:copy(s.heading, s.heading[len(s.heading)-headingSize:])]
	}
	s.heading = append(s.heading, line[max(0, len(line)-headingSize):]...)
	s.trace.gap++
	if len(s.trace.frames) > 0 && s.trace.gap > s.trace.patience {
		s.endTrace(ctx)
	}
}

func newlineOf(line []byte) string {
	switch {
	case bytes.HasSuffix(line, []byte("\r\n")):
		return "\r\n"
	case bytes.HasSuffix(line, []byte("\n")), len(line) == MaxLine:
		return "\n"
	}
	return ""
}

func (s *stream) endTrace(ctx context.Context) {
	s.release(ctx)
	s.trace = newTrace()
}

// release answers the frames so far, and lets out all that is held.
func (s *stream) release(ctx context.Context) {
	if len(s.places) == 0 {
		return
	}
	s.judge.answer(ctx, s.trace)
	written := 0
	for _, place := range s.places {
		_, _ = s.out.Write(s.held[written:place.end])
		written = place.end
		for _, frame := range place.frames {
			s.writeAdded(frame.added, place.newline)
		}
	}
	_, _ = s.out.Write(s.held[written:])
	s.held, s.places = s.held[:0], s.places[:0]
}

func (s *stream) writeAdded(added []byte, newline string) {
	switch {
	case len(added) == 0:
		return
	case newline == "\r\n":
		added = bytes.ReplaceAll(added, []byte("\n"), []byte(newline))
	case newline == "" && !s.finished:
		s.finished = true
		_ = s.out.WriteByte('\n')
	}
	_, _ = s.out.Write(added)
}
