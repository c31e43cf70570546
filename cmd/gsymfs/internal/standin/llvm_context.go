package standin

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// appendContext appends the source around a frame's line, for --print-source-context-lines.
// As in LLVM, the file is opened by the name that is printed, so --basenames can hide it.
func (t *llvmSymbolizer) appendContext(out []byte, f *symbolizer.Frame) []byte {
	file, err := t.sources.Read(t.fileName(f))
	if err != nil { // of which LLVM says nothing
		return out
	}
	first := max(1, f.Line-t.contextLines/2)
	last := first + t.contextLines - 1
	width := len(strconv.Itoa(last - 1)) // LLVM's is a digit short for a power of ten
	for _, line := range file.Lines(first, last) {
		mark := ' '
		if line.Number == f.Line {
			mark = '>'
		}
		out = fmt.Appendf(out, "%*d %c: %s\n", width, line.Number, mark, withTabs(line.Text))
	}
	return out
}

// shortEscapes respells some of [names.JSON]'s escapes as LLVM has them. The first pair keeps it in step.
var shortEscapes = strings.NewReplacer(`\\`, `\\`, `\u000a`, `\n`, `\u0009`, `\t`)

// appendJSONContext appends the same as a member of the frame's object, if there is any.
func (t *llvmSymbolizer) appendJSONContext(out []byte, f *symbolizer.Frame) []byte {
	source := t.appendContext(nil, f)
	if len(source) == 0 {
		return out
	}
	return fmt.Appendf(out, `,"Source":"%s"`, shortEscapes.Replace(names.JSON(string(source))))
}

// withTabs escapes every other control character.
func withTabs(text string) string {
	pieces := strings.Split(text, "\t")
	for i, piece := range pieces {
		pieces[i] = names.Text(piece)
	}
	return strings.Join(pieces, "\t")
}
