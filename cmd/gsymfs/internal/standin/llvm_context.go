package standin

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// appendContext appends the source around a frame's line, for --print-source-context-lines.
// As in LLVM, the file is opened by the name that is printed, so --basenames can hide it.
func (t *llvmSymbolizer) appendContext(out []byte, f *symbolizer.Frame) []byte {
	first := max(1, f.Line-t.contextLines/2)
	last := first + t.contextLines - 1
	width := len(strconv.Itoa(last - 1)) // LLVM's is a digit short for a power of ten
	for i, text := range sourceLines(t.fileName(f), first, last) {
		mark := ' '
		if first+i == f.Line {
			mark = '>'
		}
		out = fmt.Appendf(out, "%*d %c: %s\n", width, first+i, mark, text)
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

// mostSourceBytes bounds the reading of a file, whose path the binary has chosen.
const mostSourceBytes = 64 << 20

// sourceLines returns those of a file's lines from first to last that can be read. The first line is 1.
func sourceLines(path string, first, last int) []string {
	file, err := locate.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	scanner := bufio.NewScanner(io.LimitReader(file, mostSourceBytes))
	scanner.Buffer(nil, mostSourceBytes)
	var lines []string
	for number := 1; number <= last && scanner.Scan(); number++ {
		if number >= first {
			lines = append(lines, scanner.Text())
		}
	}
	return lines
}
