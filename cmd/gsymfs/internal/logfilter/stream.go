package logfilter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/terminal"
)

const (
	// holdTimeout is how long a trace is held back after its latest frame.
	holdTimeout = 250 * time.Millisecond
	// traceTimeout is how long after its latest frame a trace still counts as evidence for later ones.
	traceTimeout = 2 * time.Second
	// maxLine is how much of one line is searched. The rest is still copied.
	maxLine = 16 << 20
	// maxHeld bounds the bytes that wait for a trace to end.
	maxHeld = 4 << 20
	// preambleSize is how much of the text above a trace is searched for the name of a signal.
	preambleSize = 1 << 10
)

// A stream is the state of one log on its way through.
type stream struct {
	parser   *parser
	resolver *resolver
	out      *output
	spinner  *terminal.Spinner

	start       []byte // of the log
	line        []byte // as much of the current one as has come
	lineIsHeld  bool   // some of its frames have come
	preamble    []byte // the end of the text since the last frame
	trace       *trace
	sawFrame    bool // since lastFrameAt was set, which at every line would be slow
	lastFrameAt time.Time

	held       []byte     // the input after the first line that lacks its answer
	unanswered []heldLine // the stack lines that lack theirs
}

// A heldLine is where in the held input the answers for some frames go.
type heldLine struct {
	end     int
	newline string // the line's own; empty if the input ended without one
	frames  []*stackFrame
}

// copy takes in all of a log.
func (s *stream) copy(ctx context.Context, chunks <-chan chunk) error {
	for {
		c, err := s.nextChunk(ctx, chunks)
		if err != nil {
			return err
		}
		s.start = append(s.start, c.data[:min(len(c.data), startSize-len(s.start))]...)
		s.write(ctx, c.data)
		if errors.Is(c.err, io.EOF) {
			return s.finish(ctx)
		}
		if c.err != nil {
			return errors.Join(c.err, s.finish(ctx))
		}
	}
}

// nextChunk returns the next chunk. While there is none, it writes out what it can.
func (s *stream) nextChunk(ctx context.Context, chunks <-chan chunk) (chunk, error) {
	if err := s.out.flushIfLarge(); err != nil {
		return chunk{}, err
	}
	for {
		select {
		case c := <-chunks:
			return c, nil
		default:
		}
		if !s.trace.needsEvidence() {
			s.release(ctx)
		}
		if err := s.out.flush(); err != nil {
			return chunk{}, err
		}

		c, arrived, err := s.await(ctx, chunks)
		switch {
		case arrived || err != nil:
			return c, err
		case len(s.unanswered) > 0:
			s.release(ctx)
		default:
			s.endTrace(ctx)
		}
	}
}

// await waits for a chunk, but only until the held lines are due, or else the end of their trace.
func (s *stream) await(ctx context.Context, chunks <-chan chunk) (c chunk, arrived bool, err error) {
	s.spinner.Pause()
	defer s.spinner.Resume()
	var due <-chan time.Time
	switch {
	case len(s.unanswered) > 0:
		due = time.After(holdTimeout - time.Since(s.lastFrameAt))
	case !s.trace.isEmpty():
		due = time.After(traceTimeout - time.Since(s.lastFrameAt))
	}
	select {
	case c := <-chunks:
		return c, true, nil
	case <-due:
		return chunk{}, false, nil
	case <-ctx.Done():
		return chunk{}, false, ctx.Err()
	}
}

// write takes in more of the log, which may start and end within a line.
func (s *stream) write(ctx context.Context, data []byte) {
	s.resolver.images.recheck()
	for part := range bytes.Lines(data) {
		if len(s.unanswered) > 0 {
			s.held = append(s.held, part...)
		} else {
			s.out.write(part)
		}
		room := maxLine - len(s.line)
		s.line = append(s.line, part[:min(len(part), room)]...)
		if part[len(part)-1] == '\n' {
			s.endLine(ctx)
		}
		if len(s.held) > maxHeld {
			s.release(ctx)
		}
	}
	if s.sawFrame {
		s.sawFrame = false
		s.lastFrameAt = time.Now()
	}
}

// finish writes out all that is left at the end of the log.
func (s *stream) finish(ctx context.Context) error {
	s.endLine(ctx)
	s.endTrace(ctx)
	return s.out.flush()
}

func (s *stream) endLine(ctx context.Context) {
	hasFrames := false
	for _, r := range s.parser.parse(s.line) {
		if r.isText {
			s.addText(ctx, []byte(r.text))
			continue
		}
		s.addRecord(ctx, &r)
		hasFrames = hasFrames || len(r.frames) > 0 || r.declares()
	}
	if hasFrames {
		s.preamble = s.preamble[:0]
		s.sawFrame = true
	} else {
		s.addText(ctx, s.line)
	}
	s.line = s.line[:0]
	s.lineIsHeld = false
}

// addRecord takes a record from the current line.
func (s *stream) addRecord(ctx context.Context, r *record) {
	if !s.trace.accepts(r) || s.startsAnotherCrash(r) {
		s.endTrace(ctx)
	}
	if r.kernel != nil {
		s.resolver.kernel.update(r.kernel)
	}
	if r.firmwareHash != nil {
		s.resolver.placer.firmwareHash = *r.firmwareHash
	}
	// glog names the signal between its program counter and its stack.
	if last := s.trace.last(); len(r.frames) > 0 && (last == nil || last.isPCRegister && last.needsPlacing()) {
		s.trace.mentionsSignal = s.trace.mentionsSignal || s.mentionsSignalBefore(&r.frames[0])
	}
	frames := s.trace.add(r)
	if len(frames) > 0 {
		s.hold(frames)
		s.preamble = s.preamble[:0]
	}
	if s.trace.isEndedBy(r) {
		s.endTrace(ctx)
	}
}

// startsAnotherCrash tells that from another thread. With bare addresses, nothing else would part two builds that were loaded alike.
func (s *stream) startsAnotherCrash(r *record) bool {
	if len(r.frames) == 0 || len(s.trace.frames) == 0 || s.trace.last().isPCRegister {
		return false
	}
	switch first := &r.frames[0]; {
	case !first.needsPlacing() || first.inKernel || first.line != 0 || first.number > 0: // Go has a signal's name within its stacks
		return false
	case r.newStack && first.arch == "":
		return true
	}
	return mentionsSignal(tail(s.preamble, preambleSize))
}

// hold keeps a place for the answers to some frames of the current line.
func (s *stream) hold(frames []*stackFrame) {
	if n := len(s.unanswered); n > 0 && s.lineIsHeld {
		s.unanswered[n-1].frames = append(s.unanswered[n-1].frames, frames...)
		return
	}
	newline := newlineOf(s.line)
	if s.lineIsHeld && newline == "" && s.out.endsInNewline() { // the answers for an earlier trace of this line have ended it
		newline = "\n"
	}
	s.unanswered = append(s.unanswered, heldLine{end: len(s.held), newline: newline, frames: slices.Clip(frames)})
	s.lineIsHeld = true
}

// mentionsSignalBefore searches the text above the current line, and the part of the line before a frame.
func (s *stream) mentionsSignalBefore(frame *stackFrame) bool {
	start := s.line[:min(len(s.line), preambleSize)]
	prefix, _, _ := bytes.Cut(start, []byte(cmp.Or(frame.groupKey().path, "\n")))
	return mentionsSignal(tail(s.preamble, preambleSize)) || mentionsSignal(prefix)
}

// addText takes a line that has no frame.
func (s *stream) addText(ctx context.Context, line []byte) {
	if len(bytes.TrimSpace(line)) == 0 {
		s.trace.gapHasBlank = true
		return
	}
	if !s.trace.isEmpty() && isJournalField(line) {
		return
	}
	if len(s.preamble) > 16*preambleSize { // to trim it at every line would slow ordinary logs
		s.preamble = append(s.preamble[:0], tail(s.preamble, preambleSize)...)
	}
	s.preamble = append(s.preamble, tail(line, preambleSize)...)
	if len(s.trace.frames) > 0 && s.trace.gap <= stackGap && bytes.Contains(line, []byte("()")) && isFrameWithoutAddress(line) {
		s.trace.gapHasFrame = true
		return
	}
	s.trace.gap++
	if !s.trace.isEmpty() && s.trace.gap > s.trace.maxGap {
		s.endTrace(ctx)
	}
}

func newlineOf(line []byte) string {
	switch {
	case bytes.HasSuffix(line, []byte("\r\n")):
		return "\r\n"
	case bytes.HasSuffix(line, []byte("\n")):
		return "\n"
	case len(line) == maxLine: // its ending was not kept
		return "\n"
	}
	return ""
}

func (s *stream) endTrace(ctx context.Context) {
	s.release(ctx)
	s.trace = newTrace()
}

// release answers the frames so far, and writes out all that is held.
func (s *stream) release(ctx context.Context) {
	if len(s.unanswered) == 0 {
		return
	}
	s.out.keep(s.resolver.resolve(ctx, s.trace))
	written := 0
	for _, line := range s.unanswered {
		s.out.write(s.held[written:line.end])
		written = line.end
		s.out.answer(line.frames, line.newline)
	}
	s.out.write(s.held[written:])
	s.held = s.held[:0]
	s.unanswered = s.unanswered[:0]
}
