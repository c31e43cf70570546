package pdb

import (
	"errors"
	"fmt"

	"github.com/gsymfs/gsymfs/convert/internal/codeview"
	"github.com/gsymfs/gsymfs/gsym"
)

// Modules is the object files of a program, and what their records share.
type Modules struct {
	builder  *gsym.Builder
	list     []module
	strings  []byte
	layout   *layout
	inlinees *inlinees
	exports  *exports
}

// Modules reads the list of modules, whose addresses will count from base. Names and paths will be stored in builder.
func (f *File) Modules(builder *gsym.Builder, base uint64) (*Modules, error) {
	m := &Modules{builder: builder, inlinees: newInlinees(f.streams, builder)}
	var err error
	m.list, err = f.readModules()
	if err != nil {
		return nil, fmt.Errorf("the list of modules: %w", err)
	}
	m.strings, err = f.readStrings()
	if err != nil {
		return nil, fmt.Errorf("the table of strings: %w", err)
	}
	m.layout, err = f.readLayout()
	if err != nil {
		return nil, err
	}
	m.layout.rebase(base)
	m.exports = newExports(m.list, m.strings)
	return m, nil
}

// Len returns the number of modules.
func (m *Modules) Len() int { return len(m.list) }

// Name returns the path of a module's object file.
func (m *Modules) Name(index int) string { return string(m.list[index].name) }

// Size returns the bytes of debug data in a module.
func (m *Modules) Size(index int) int64 { return int64(m.list[index].stream.Size()) }

// A Decoder decodes one module after another, and reuses its memory.
type Decoder struct {
	modules *Modules
	records *codeview.Decoder
	buffer  []byte
}

// NewDecoder returns a Decoder for one goroutine.
func (m *Modules) NewDecoder() *Decoder {
	return &Decoder{modules: m, records: codeview.NewDecoder(m.builder)}
}

// Decode is [codeview.Decoder.Decode] for the module with an index.
func (d *Decoder) Decode(index int, use func(*codeview.Function)) error {
	m, entry := d.modules, &d.modules.list[index]
	if entry.stream.Size() == 0 || entry.symbols.size+entry.subsections.size == 0 {
		return nil
	}
	data, err := entry.stream.Read(0, entry.subsections.offset+entry.subsections.size, &d.buffer)
	if err != nil {
		return err
	}
	symbols, subsections := data[:entry.symbols.size], data[entry.subsections.offset:]
	if len(symbols) > 0 && !codeview.HasSignature(symbols) {
		return errors.New("its symbols are not in the C13 format")
	}
	imports, err := readImports(subsections)
	if err != nil {
		return fmt.Errorf("its subsections: %w", err)
	}
	module := &codeview.Module{
		Symbols:     symbols[min(len(symbols), codeview.SignatureSize):],
		Subsections: subsections,
		Strings:     m.strings,
		Sections:    m.layout.sections,
		Inlinee:     func(id uint32) gsym.StringID { return m.inlinees.name(m.exports.translate(id, imports)) },
	}
	if !m.layout.isReordered() {
		return d.records.Decode(module, use)
	}
	return d.records.Decode(module, func(fn *codeview.Function) {
		for part, to := range m.layout.parts(fn.Range) {
			use(movePart(fn, part, to))
		}
	})
}
