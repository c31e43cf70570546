package logfilter

import (
	"strings"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/markup"
)

// markupState reads LLVM's symbolizer markup. It passes over an element that is malformed.
type markupState struct{ declared markup.Context }

var markupRoles = [...]addressRole{
	markup.Unstated:      roleUnwound,
	markup.ReturnAddress: roleReturn,
	markup.Instruction:   rolePC,
}

func (s *markupState) parse(line string) (record, bool) {
	if !strings.Contains(line, markup.Opening) {
		return record{}, false
	}
	r := record{maxGap: stackGap}
	for {
		_, e, rest, found := markup.Cut(line)
		if !found {
			return r, true
		}
		line = rest
		switch e.Tag {
		case "reset":
			s.declared = markup.Context{}
		case "module":
			if module, err := e.Module(); err == nil {
				s.declared.AddModule(module)
			}
		case "mmap":
			if segment, err := e.Segment(); err == nil {
				s.declared.AddSegment(segment)
			}
		case "bt", "pc":
			if location, err := e.Location(); err == nil {
				r.frames = s.appendFrame(r.frames, location)
			}
		}
	}
}

// appendFrame skips an address that is in no module.
func (s *markupState) appendFrame(frames []stackFrame, l markup.Location) []stackFrame {
	module, address, found := s.declared.Find(l.Address)
	if !found {
		return frames
	}
	frame := stackFrame{reference: reference{path: module.Name, id: module.BuildID}, role: markupRoles[l.Kind], number: unnumbered}
	frame.Value = address
	return append(frames, frame)
}
