package standin

import (
	"cmp"
	"strings"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func (t *tool) functionName(f *symbolizer.Frame) string {
	if t.demangle {
		return f.Function
	}
	return f.Name
}

// A pathStyle is how much of a source file's path is printed.
type pathStyle uint8

const (
	wholePaths    pathStyle = iota
	baseNames               // --basenames
	relativePaths           // --relativenames, for which the lookup has shortened them
)

func (t *tool) fileName(f *symbolizer.Frame) string {
	if t.paths == baseNames {
		return f.File[strings.LastIndexByte(f.File, '/')+1:]
	}
	return f.File
}

// appendSeparator ends a field of a text reply, which has a line to itself unless the reply is pretty-printed.
func (t *tool) appendSeparator(out []byte, pretty string) []byte {
	if t.pretty {
		return append(out, pretty...)
	}
	return append(out, '\n')
}

// inlinedBy starts each frame after the first, under --pretty-print.
const inlinedBy = " (inlined by) "

// A stack is the frames at an address, the innermost first. A miss has none.
type stack struct {
	frames []symbolizer.Frame
	plain  bool // see [symbolizer.Answer.IsPlain]
	// approximate means that the innermost line is that of earlier code, under --skip-line-zero.
	approximate bool
}

// text is [textField] for one of the stack's names.
func (s stack) text(name string) string {
	if s.plain && name != "" {
		return name
	}
	return textField(name)
}

// json is [names.JSON] for one of the stack's names.
func (s stack) json(name string) string {
	if s.plain {
		return name
	}
	return names.JSON(name)
}

// textField escapes a name for a text reply, in which an unknown one is "??".
func textField(name string) string { return cmp.Or(names.Text(name), "??") }
