// Package symbolize copies a log, and adds frames under each stack line that it knows.
//
// Every byte of input comes out unchanged, as soon as it arrives. An added line
// starts with a tab, and is a frame or a note that starts with "gsymfs:".
package symbolize

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/catalog"
	"github.com/gsymfs/gsymfs/internal/lineio"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/procmaps"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

// MaxLine is how much of one line is searched. The rest is still copied.
const MaxLine = 16 << 20

// A Filter symbolizes one log.
type Filter struct {
	Resolver *resolve.Resolver
	Catalog  *catalog.Catalog // nil to use the paths in the log
	Maps     procmaps.Maps    // nil to leave bare addresses alone

	patterns
	matches map[reference]*match
	answer  module.Answer

	// What earlier lines have said.
	interrupted bool // the last frame was a signal trampoline
	kernelID    object.ID
	markup      markupContext
}

// Run copies in to out.
func (f *Filter) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	f.patterns, f.matches = compile(), map[reference]*match{}
	w := bufio.NewWriterSize(out, 64<<10) // keeps its first error for the next flush
	in = lineio.Flushing(in, w)
	var line []byte
	for buf := make([]byte, 64<<10); ; {
		n, err := in.Read(buf)
		for piece := range bytes.Lines(buf[:n]) {
			_, _ = w.Write(piece)
			line = append(line, piece[:min(len(piece), MaxLine-len(line))]...)
			if piece[len(piece)-1] != '\n' {
				continue
			}
			added := f.annotate(ctx, line)
			if bytes.HasSuffix(line, []byte("\r\n")) {
				added = bytes.ReplaceAll(added, []byte("\n"), []byte("\r\n"))
			}
			_, _ = w.Write(added)
			line = line[:0]
		}
		if errors.Is(err, io.EOF) {
			if added := f.annotate(ctx, line); len(added) > 0 {
				_, _ = w.Write(append([]byte("\n"), added...))
			}
			return w.Flush()
		} else if err != nil {
			return err
		}
	}
}

// annotate returns the lines to add under one.
func (f *Filter) annotate(ctx context.Context, raw []byte) (added []byte) {
	// Most lines of a log are not stack lines, and regexp is slow.
	if f.Maps == nil && !slices.ContainsFunc(clues, func(clue []byte) bool { return bytes.Contains(raw, clue) }) {
		return nil
	}
	line := string(raw)
	if strings.Contains(line, "\x1b") || strings.Contains(line, "#033") {
		line = f.colour.ReplaceAllLiteralString(line, "")
	}
	for part := range strings.SplitSeq(line, "\r") { // as after a progress bar
		for _, frame := range f.parse(part) {
			added = f.appendFrames(ctx, added, frame)
		}
	}
	return added
}

var clues = [][]byte{[]byte("0x"), []byte("0X"), []byte(" ip"), []byte("{{{"), []byte("Comm: ")}
