package render

import (
	"fmt"
	"time"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// AppendJSON is [symbolizer.Answer.AppendJSON] in this style, but never in colour.
func (s *Style) AppendJSON(dst []byte, answer *symbolizer.Answer, built BuildTime) []byte {
	if s.isPlain() {
		return answer.AppendJSON(dst)
	}
	return answer.AppendJSONFunc(dst, func(dst []byte, frame symbolizer.Frame) []byte {
		return s.appendFields(dst, frame, built)
	})
}

// AppendBacktraceJSON is [symbolizer.Backtrace.AppendJSON] in this style, but never in colour.
func (s *Style) AppendBacktraceJSON(dst []byte, trace *symbolizer.Backtrace, built func(*symbolizer.StackFrame) time.Time) []byte {
	return trace.AppendJSONFunc(dst, func(dst []byte, call *symbolizer.StackFrame, frame symbolizer.Frame) []byte {
		return s.appendFields(dst, frame, func() time.Time { return built(call) })
	})
}

func (s *Style) appendFields(dst []byte, frame symbolizer.Frame, built BuildTime) []byte {
	frame.File = s.Paths.Rewrite(frame.File)
	dst = frame.AppendJSONFields(dst)
	source := s.Source.around(frame, built)
	if len(source.lines) == 0 {
		return dst
	}
	dst = fmt.Appendf(dst, `,"source":{"newer":%t,"lines":[`, source.isNewer)
	for i, line := range source.lines {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = fmt.Appendf(dst, `{"line":%d,"text":"%s"}`, line.Number, names.JSON(line.Text))
	}
	return append(dst, "]}"...)
}
