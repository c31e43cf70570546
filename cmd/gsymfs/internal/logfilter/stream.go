package logfilter

import (
	"bufio"
	"bytes"
	"context"
	"time"
)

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

// A stream is the state of one log on its way through.
type stream struct {
	parser *parser
	judge  *judge
	out    *bufio.Writer // keeps its first error for the next flush

	line      []byte // as much of it as has come
	heading   []byte // the end of the text since the last frame
	trace     *trace
	lastFrame time.Time

	held       []byte     // the input after the first line that lacks its answer
	unanswered []heldLine // the stack lines that lack theirs
	finished   bool       // the last line had no newline, and has been given one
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
		if len(s.unanswered) > 0 {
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
		if len(s.unanswered) > 0 {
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
	default:
		s.trace.spaced = true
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
		s.unanswered = append(s.unanswered, heldLine{len(s.held), newlineOf(line), frames})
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
	if len(s.trace.frames) > 0 && s.trace.gap > s.trace.maxGap {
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
	if len(s.unanswered) == 0 {
		return
	}
	s.judge.answer(ctx, s.trace)
	written := 0
	for _, line := range s.unanswered {
		_, _ = s.out.Write(s.held[written:line.end])
		written = line.end
		for _, frame := range line.frames {
			s.writeAdded(frame.added, line.newline)
		}
	}
	_, _ = s.out.Write(s.held[written:])
	s.held, s.unanswered = s.held[:0], s.unanswered[:0]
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
