package symbolizer

import (
	"slices"
	"strconv"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
)

// A Frame is a function, and a line in it. Its strings are the binary's, so they
// may hold any character; the methods that format a frame escape them.
type Frame struct {
	Function string // demangled, with its parameters
	Name     string // as stored, so perhaps mangled
	File     string // empty if it is not known
	Line     int    // 0 for code that belongs to no line
	Inlined  bool   // into the next frame
}

// newFrame also reports whether the frame is plain; see [Answer.IsPlain].
func newFrame(m *module.Module, f gsym.Frame) (frame Frame, plain bool) {
	name := m.Name(f.Name)
	path := m.Path(f.File)
	frame = Frame{Function: name.Demangled, Name: name.Stored, File: path.Text, Line: int(f.Line)}
	return frame, name.Plain && path.Plain
}

func frameOf(m *module.Module, f gsym.Frame) Frame {
	frame, _ := newFrame(m, f)
	return frame
}

// Location returns "file:line", with control characters written as \x09. An unknown file is "??".
func (f Frame) Location() string {
	return string(module.AppendLocation(nil, names.Text(f.File), f.Line))
}

// String returns the function, a tab and the [Frame.Location], escaped in the same way.
func (f Frame) String() string { return string(f.Append(nil)) }

// Append appends what [Frame.String] returns.
func (f Frame) Append(dst []byte) []byte { return f.escaped().appendVerbatim(dst) }

func (f Frame) escaped() *Frame {
	f.Function = names.Text(f.Function)
	f.File = names.Text(f.File)
	return &f
}

func (f *Frame) appendVerbatim(dst []byte) []byte {
	dst = append(dst, f.Function...)
	return module.AppendLocation(append(dst, '\t'), f.File, f.Line)
}

// An Answer is what is known of an address. The zero Answer is ready for [Binary.LookupInto],
// which overwrites its Frames.
type Answer struct {
	Address uint64  // link-time
	Start   uint64  // of the outer function
	Frames  []Frame // the innermost first; none for a miss

	found []gsym.Frame
	plain bool
}

func (a *Answer) reset(address uint64) {
	*a = Answer{Address: address, Frames: a.Frames[:0], found: a.found[:0]}
}

func (a *Answer) fill(m *module.Module, location gsym.Location) {
	a.Start = location.Function.Start
	a.Frames = slices.Grow(a.Frames, len(location.Frames))
	a.found = location.Frames
	a.plain = true
	for i, f := range location.Frames {
		frame, plain := newFrame(m, f)
		frame.Inlined = i < len(location.Frames)-1
		a.Frames = append(a.Frames, frame)
		a.plain = a.plain && plain
	}
}

// IsPlain reports whether the frames are known to hold nothing that a terminal or JSON
// needs escaped. To print those takes no pass over their strings, which can be long.
func (a *Answer) IsPlain() bool { return a.plain }

// AppendLines appends a line for each frame: the prefix, and then the [Frame.String].
// The frames must be as the lookup left them.
func (a *Answer) AppendLines(dst, prefix []byte) []byte {
	for i := range a.Frames {
		dst = append(dst, prefix...)
		if a.plain {
			dst = a.Frames[i].appendVerbatim(dst)
		} else {
			dst = a.Frames[i].Append(dst)
		}
		dst = append(dst, '\n')
	}
	return dst
}

// AppendJSON appends the answer as one line of JSON. It is written by
// hand because a batch spends most of its time here. The frames must be as the lookup left them.
func (a *Answer) AppendJSON(dst []byte) []byte {
	if a.plain {
		return a.AppendJSONFunc(dst, appendVerbatimFields)
	}
	return a.AppendJSONFunc(dst, func(dst []byte, f Frame) []byte { return f.AppendJSONFields(dst) })
}

// AppendJSONFunc is [Answer.AppendJSON] with a function in the place of [Frame.AppendJSONFields].
func (a *Answer) AppendJSONFunc(dst []byte, appendFields func(dst []byte, f Frame) []byte) []byte {
	dst = names.AppendHex(append(dst, `{"address":"`...), a.Address)
	dst = names.AppendHex(append(dst, `","start":"`...), a.Start)
	dst = appendJSONFrames(append(dst, `","frames":`...), a.Frames, appendFields)
	return append(dst, "}\n"...)
}

func appendJSONFrames(dst []byte, frames []Frame, appendFields func([]byte, Frame) []byte) []byte {
	return appendJSONArray(dst, frames, func(f *Frame, dst []byte) []byte {
		dst = appendFields(append(dst, '{'), *f)
		return append(dst, '}')
	})
}

// AppendJSONFields appends the frame as an object of JSON without its braces, so that a caller can add fields.
func (f Frame) AppendJSONFields(dst []byte) []byte {
	f.Function = names.JSON(f.Function)
	f.Name = names.JSON(f.Name)
	f.File = names.JSON(f.File)
	return appendVerbatimFields(dst, f)
}

func appendVerbatimFields(dst []byte, f Frame) []byte {
	dst = append(append(dst, `"function":"`...), f.Function...)
	dst = append(append(dst, `","name":"`...), f.Name...)
	dst = append(append(dst, `","file":"`...), f.File...)
	dst = strconv.AppendInt(append(dst, `","line":`...), int64(f.Line), 10)
	return strconv.AppendBool(append(dst, `,"inlined":`...), f.Inlined)
}
