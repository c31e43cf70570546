package standin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/markup"
	"github.com/gsymfs/gsymfs/internal/names"
)

// A markupFilter copies a log for --filter-markup. Each line depends on those before it, so it uses one core.
type markupFilter struct {
	tool   *llvmSymbolizer
	out    markupPrinter
	worker worker
	warned map[string]bool

	declared markup.Context
	summary  *moduleSummary // nil unless the last line declared something
	newline  string         // as the present line ends
}

// A moduleSummary is a line of output for a run of declarations about one module.
// Its segments come last, and sorted, so they wait for the end of the run.
type moduleSummary struct {
	module   uint64
	segments []markup.Segment
}

var (
	errDuplicateModule = errors.New("a module has that number already")
	errUnknownModule   = errors.New("no module has that number")
	errOverlap         = errors.New("it overlaps an earlier mmap")
)

func (t *llvmSymbolizer) serveMarkup(ctx context.Context) error {
	out := bufio.NewWriter(t.Out)
	in := bufio.NewReader(flushingReader{t.In, out})
	f := &markupFilter{tool: t, out: markupPrinter{Writer: out, colored: t.wantsColor()}, warned: map[string]bool{}}
	f.worker.report = f.warn
	for {
		line, err := in.ReadString('\n')
		if line != "" {
			f.filter(ctx, strings.TrimSuffix(line, "\n")+"\n")
		}
		if err == io.EOF {
			f.endSummary()
			f.out.resetColor()
			return out.Flush()
		}
		if err != nil {
			return err
		}
	}
}

// A flushingReader writes all that is pending before it waits, so that a live log is not held up.
type flushingReader struct {
	in      io.Reader
	pending *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.pending.Flush(); err != nil {
		return 0, err
	}
	return r.in.Read(p)
}

// warn gives each message once, as every frame in a missing module has the same.
func (f *markupFilter) warn(err error) {
	const most = 1000 // a log may never end
	if !f.warned[err.Error()] && len(f.warned) < most {
		f.warned[err.Error()] = true
		f.tool.warn(err)
	}
}

// filter copies a line. One with a declaration ends there, and what comes before
// that, such as a timestamp, is kept only if it starts a line of output.
func (f *markupFilter) filter(ctx context.Context, line string) {
	f.out.resetColor()
	f.newline = "\n"
	if strings.HasSuffix(line, "\r\n") {
		f.newline = "\r\n"
	}
	for rest := line; ; {
		_, e, after, found := markup.Cut(rest)
		if !found {
			break
		}
		rest = after
		if declare := declarations[e.Tag]; declare != nil {
			prefix := line[:len(line)-len(rest)-len(e.Text)]
			if err := declare(f, e, func() { f.startLine(ctx, prefix) }); err != nil {
				f.warn(fmt.Errorf("%s: %w", e.Text, err))
			}
			return
		}
	}
	f.startLine(ctx, line)
}

// startLine starts a line of output with a text that declares nothing.
func (f *markupFilter) startLine(ctx context.Context, text string) {
	f.endSummary()
	for text != "" {
		before, e, after, found := markup.Cut(text)
		f.out.text(before)
		if found {
			f.present(ctx, e)
		}
		text = after
	}
}

// declarations handle the elements that change the context. Each calls startLine before it prints.
var declarations = map[string]func(f *markupFilter, e markup.Element, startLine func()) error{
	"reset":  (*markupFilter).reset,
	"module": (*markupFilter).declareModule,
	"mmap":   (*markupFilter).declareSegment,
}

func (f *markupFilter) reset(e markup.Element, startLine func()) error {
	if f.declared.IsEmpty() {
		return nil
	}
	startLine()
	f.out.unresolved(e)
	f.out.text(f.newline)
	f.declared = markup.Context{}
	return nil
}

func (f *markupFilter) declareModule(e markup.Element, startLine func()) error {
	m, err := e.Module()
	if err != nil {
		return err
	}
	if _, taken := f.declared.Module(m.Number); taken {
		return errDuplicateModule
	}
	f.declared.AddModule(m)
	startLine()
	f.startSummary(m)
	f.out.fill("; BuildID=%s", m.BuildID.String())
	return nil
}

func (f *markupFilter) declareSegment(e markup.Element, startLine func()) error {
	s, err := e.Segment()
	if err != nil {
		return err
	}
	m, known := f.declared.Module(s.Module)
	switch {
	case !known:
		return errUnknownModule
	case f.declared.Overlaps(s):
		return errOverlap
	}
	f.declared.AddSegment(s)
	if f.summary == nil || f.summary.module != m.Number {
		startLine()
		f.startSummary(m)
		f.out.fill("; adds")
	}
	f.summary.segments = append(f.summary.segments, s)
	return nil
}

func (f *markupFilter) startSummary(m markup.Module) {
	f.summary = &moduleSummary{module: m.Number}
	f.out.highlight()
	f.out.fill(`[[[ELF module%s"%s"`, " #"+hex(m.Number)+" ", m.Name)
}

func (f *markupFilter) endSummary() {
	if f.summary == nil {
		return
	}
	slices.SortFunc(f.summary.segments, func(a, b markup.Segment) int { return cmp.Compare(a.Start, b.Start) })
	separator := " "
	for _, s := range f.summary.segments {
		f.out.fill(separator+"[%s-%s](%s)", hex(s.Start), hex(s.End-1), s.Mode)
		separator = ","
	}
	f.out.fill("]]]" + f.newline)
	f.out.restoreColor()
	f.summary = nil
}

func hex(n uint64) string { return string(names.AppendHex(nil, n)) }
