// Package render prints frames for lookup, symbolize and backtrace: in colour,
// with their paths rewritten, and with their source, as far as each is asked for.
//
// Colour adds only escape sequences, and source only lines that start with a tab, or a field of JSON.
package render

import (
	"time"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/sourcetext"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A Style says how frames are printed. The zero Style prints them as the tree does. It is safe for concurrent use.
type Style struct {
	Color  bool
	Paths  sourcetext.PathMap
	Source *Source // nil to read none
}

// A BuildTime returns when a frame's binary was written, or zero if that is not known. It is called only to show source.
type BuildTime func() time.Time

// A color is an escape sequence. These are readable on light and dark backgrounds.
type color string

const (
	functionColor color = "\x1b[1m"
	locationColor color = "\x1b[36m"
	noteColor     color = "\x1b[33m"
	ownLineColor  color = "\x1b[32m"
	marginColor   color = "\x1b[2m"
	noColor       color = "\x1b[0m"
)

func (s *Style) paint(dst []byte, c color, text string) []byte {
	if !s.Color {
		return append(dst, text...)
	}
	dst = append(dst, c...)
	dst = append(dst, text...)
	return append(dst, noColor...)
}

func (s *Style) isPlain() bool { return !s.Color && s.Paths.IsEmpty() && s.Source == nil }

// AppendLines is [symbolizer.Answer.AppendLines] in this style.
func (s *Style) AppendLines(dst, prefix []byte, answer *symbolizer.Answer, built BuildTime) []byte {
	if s.isPlain() {
		return answer.AppendLines(dst, prefix)
	}
	for _, frame := range answer.Frames {
		dst = append(dst, prefix...)
		dst = s.appendFrame(dst, frame, "\n", built)
	}
	return dst
}

// AppendBacktrace is [symbolizer.Backtrace.AppendLines] in this style.
func (s *Style) AppendBacktrace(dst []byte, trace *symbolizer.Backtrace, built func(*symbolizer.StackFrame) time.Time) []byte {
	return trace.AppendLinesFunc(dst, func(dst []byte, call *symbolizer.StackFrame, frame symbolizer.Frame, end string) []byte {
		return s.appendFrame(dst, frame, end, func() time.Time { return built(call) })
	})
}

// appendFrame appends a frame, the end of its line, and its source.
func (s *Style) appendFrame(dst []byte, frame symbolizer.Frame, end string, built BuildTime) []byte {
	frame.File = s.Paths.Rewrite(frame.File)
	dst = s.paint(dst, functionColor, names.Text(frame.Function))
	dst = append(dst, '\t')
	dst = s.paint(dst, locationColor, frame.Location())
	dst = append(dst, end...)
	return s.appendExcerpt(dst, frame, s.Source.around(frame, built))
}

// AppendMiss appends what stands for the frames of an address that has none, and ends the line.
func (s *Style) AppendMiss(dst []byte) []byte {
	return append(s.paint(dst, noteColor, "??\t??:0"), '\n')
}

// AppendNote appends a line that says something of the frames around it.
func (s *Style) AppendNote(dst []byte, note string) []byte {
	dst = append(dst, '\t')
	dst = s.paint(dst, noteColor, "gsymfs: "+names.Text(note))
	return append(dst, '\n')
}
