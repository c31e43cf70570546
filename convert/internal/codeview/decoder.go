package codeview

import (
	"fmt"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/cursor"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A Module is the debug data of one object file.
type Module struct {
	Symbols     []byte // records; an object file has them among its subsections instead
	Subsections []byte
	Strings     []byte // the table that paths are in, unless a subsection is that
	Sections    Sections
	// Inlinee returns the name of the function with an ID, or 0.
	Inlinee func(id uint32) gsym.StringID
}

// Sections holds the addresses of each section, which records number from 1.
type Sections []span.Range

// Resolve returns the addresses of some bytes in a section. It fails
// for what the linker has discarded, which it moves to section 0.
func (s Sections) Resolve(section uint16, offset, size uint32) (span.Range, bool) {
	if section == 0 || int(section) > len(s) {
		return span.Range{}, false
	}
	whole := s[section-1]
	start := whole.Start + uint64(offset)
	r := span.Range{Start: start, End: start + uint64(size)}
	return r, r.End <= whole.End
}

// A Function is a procedure, a separated part of one, or a thunk. If it has no
// name, it is lines for code that no record of its module describes.
type Function struct {
	gsym.Function
	HasLines bool // of its own, and not only those of inlined calls
}

// A Decoder decodes one module after another, and reuses its memory.
type Decoder struct {
	builder *gsym.Builder
	symbols symbols
	files   files
	lines   lines
	calls   calls
	fn      Function
}

// NewDecoder returns a Decoder that stores names and paths in a builder.
func NewDecoder(builder *gsym.Builder) *Decoder { return &Decoder{builder: builder} }

// Decode calls use with each function of a module, which is valid during that call.
// Functions that the linker has folded have the same range. On an error there was no call.
func (d *Decoder) Decode(m *Module, use func(*Function)) error {
	if err := d.read(m); err != nil {
		return err
	}
	d.lines.assign(d.symbols.pieces)
	for i := range d.symbols.procedures {
		p := &d.symbols.procedures[i]
		d.calls.load(m, &d.files, p.sites(&d.symbols), d.symbols.chunksOf(p))
		name := d.builder.String(p.name)
		for _, piece := range p.pieces {
			// An empty part is kept only because annotations count it.
			if code := d.symbols.pieces[piece]; !code.Empty() {
				d.describe(name, code, d.lines.of(piece, code))
				use(&d.fn)
			}
		}
	}
	d.calls.load(m, &d.files, nil, nil)
	for r := range d.lines.outside(d.symbols.pieces) {
		d.describe(0, r, d.lines.sharedIn(r))
		if d.fn.HasLines {
			use(&d.fn)
		}
	}
	return nil
}

func (d *Decoder) read(m *Module) error {
	d.symbols.reset(m.Sections)
	d.files.reset(d.builder, m.Strings)
	d.lines.reset()
	d.calls.reset()
	if err := d.symbols.read(m.Symbols); err != nil {
		return fmt.Errorf("its symbols: %w", err)
	}
	err := EachSubsection(m.Subsections, func(kind SubsectionKind, c *cursor.Cursor) {
		switch kind {
		case symbolsSubsection:
			if err := d.symbols.read(c.Rest()); err != nil {
				c.Failf("%w", err)
			}
		case stringsSubsection:
			d.files.strings = c.Rest()
		case checksumsSubsection:
			d.files.read(c)
		case linesSubsection:
			d.lines.read(c, m.Sections)
		case inlineesSubsection:
			d.calls.readInlinees(c)
		}
	})
	if err != nil {
		return fmt.Errorf("its subsections: %w", err)
	}
	return nil
}

// describe fills d.fn from the outermost lines of some code, and the calls that are loaded.
func (d *Decoder) describe(name gsym.StringID, code span.Range, outermost []run) {
	fn := &d.fn
	fn.Name = name
	fn.Range = code
	fn.HasLines = false
	for i := range outermost {
		fn.HasLines = fn.HasLines || outermost[i].line != 0
	}
	d.calls.describe(&fn.Function, outermost)
}
