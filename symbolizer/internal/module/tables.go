package module

import (
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

// The layouts in this file are an interface, which docs/tree.md states.

// SymbolTable returns a view of a text with a line for each function.
func (m *Module) SymbolTable() ([]byte, error) { return m.symbolTable() }

// HasSymbolTable reports whether SymbolTable would return at once.
func (m *Module) HasSymbolTable() bool { return m.hasSymbolTable.Load() }

func (m *Module) formatSymbolTable() ([]byte, error) {
	defer m.hasSymbolTable.Store(true)
	const blockLines = 64
	blocks := make([][]byte, (m.Len()+blockLines-1)/blockLines)
	err := parallel.For(len(blocks), m.newTable, func(t *table, block int) error {
		t.reset()
		for i := block * blockLines; i < min(m.Len(), (block+1)*blockLines); i++ {
			if err := t.addSymbol(i); err != nil {
				return err
			}
		}
		blocks[block] = slices.Clone(t.text)
		return nil
	})
	return slices.Concat(blocks...), err
}

// FunctionTable returns a text with a heading for function i, and a line for each of its rows.
func (m *Module) FunctionTable(i int) ([]byte, error) {
	t := m.newTable()
	err := t.addFunction(i)
	return t.text, err
}

// InlinedTable returns a text with a line for each of the [Module.CallSites] of name i.
func (m *Module) InlinedTable(i int) ([]byte, error) {
	sites, err := m.CallSites(i)
	t := m.newTable()
	for _, site := range sites {
		t.addCallSite(site)
	}
	return t.text, err
}

// SourceTable returns a text with a line for each of the [Module.LineRanges] of source file i.
func (m *Module) SourceTable(i int) ([]byte, error) {
	size, err := m.SourceTableSize(i) // so that a text of a hundred megabytes is never copied
	if err != nil {
		return nil, err
	}
	ranges, err := m.LineRanges(i)
	t := &table{m: m, name: m.NewNamer(), text: make([]byte, 0, size)}
	for _, r := range ranges {
		t.addLineRange(r)
	}
	return t.text, err
}

// SourceTableSize returns the length of SourceTable(i). It measures each file once, and no other with it.
func (m *Module) SourceTableSize(i int) (int64, error) {
	x, err := m.sourcesWith(i)
	if err != nil {
		return 0, err
	}
	if x.sizes[i].Load() == 0 {
		x.sizes[i].Store(m.measureLineRanges(m.rangesByAddress(x.code[i]), x.widths))
	}
	return x.sizes[i].Load(), nil
}

// FunctionTableSize returns the length of FunctionTable(i), if enough have been wanted to measure them all.
func (m *Module) FunctionTableSize(i int) (int64, bool) { return sizeFrom(m.functionSizes, i) }

// InlinedTableSize is [Module.FunctionTableSize] for InlinedTable(i).
func (m *Module) InlinedTableSize(i int) (int64, bool) { return sizeFrom(m.inlinedSizes, i) }

// tableSizes has the length of each table of one kind.
type tableSizes []atomic.Int64

func sizeFrom(all *deferred[tableSizes], i int) (int64, bool) {
	if !all.isDue() {
		return 0, false
	}
	sizes, err := all.get()
	if err != nil || i < 0 || i >= len(sizes) { // to make the table says what is wrong, if it is affected
		return 0, false
	}
	return sizes[i].Load(), true
}

func (m *Module) measureFunctions() (tableSizes, error) {
	sizes := make(tableSizes, m.Len())
	return sizes, m.measureEach(func(t *table, i int) error {
		t.reset()
		err := t.addFunction(i)
		sizes[i].Store(t.size())
		return err
	})
}

func (m *Module) measureInlined() (tableSizes, error) {
	x, err := m.inlined()
	if err != nil {
		return nil, err
	}
	sizes := make(tableSizes, len(x.names))
	return sizes, m.measureEach(func(t *table, i int) error {
		return m.eachCallSite(i, func(callee gsym.StringID, site CallSite) {
			t.reset()
			t.addCallSite(site)
			sizes[x.numbers[callee]].Add(t.size())
		})
	})
}

// measureLineRanges deals out small blocks, since the cost lies in new names and those come in clusters.
func (m *Module) measureLineRanges(ranges []LineRange, widths *memo[gsym.StringID, width]) int64 {
	const blockLines = 128
	blocks := slices.Collect(slices.Chunk(ranges, blockLines))
	var size atomic.Int64
	_ = parallel.For(len(blocks), func() *table { return &table{m: m, widths: widths} }, func(t *table, block int) error {
		t.reset()
		for _, r := range blocks[block] {
			t.addLineRange(r)
		}
		size.Add(t.size())
		return nil
	})
	return size.Load()
}

// measureEach calls measure for every function, with a table that only counts the bytes of names.
// A C++ program's tables run to gigabytes, and its demangled names to a hundred megabytes.
func (m *Module) measureEach(measure func(t *table, i int) error) error {
	widths := m.newWidths()
	return parallel.For(m.Len(), func() *table { return &table{m: m, widths: widths} }, measure)
}

// A width is the length of a demangled name in a table.
type width int32

func (width) size() int { return 0 }

func (m *Module) newWidths() *memo[gsym.StringID, width] {
	return newMemo(func(id gsym.StringID) width {
		return width(len(names.Text(names.Demangle(m.reader.String(id)))))
	}, unlimited)
}

// A table is a text with tabs between its fields.
type table struct {
	m    *Module
	name func(gsym.StringID) *Name
	text []byte

	// If widths is set, demangled names are left out of text, and only counted.
	widths  *memo[gsym.StringID, width]
	counted int64
}

func (m *Module) newTable() *table { return &table{m: m, name: m.Name} }

func (t *table) reset() {
	t.text = t.text[:0]
	t.counted = 0
}

func (t *table) size() int64 { return int64(len(t.text)) + t.counted }

func (t *table) addSymbol(i int) error {
	r, id, err := t.m.reader.Symbol(i)
	stored := t.m.reader.String(id)
	t.addAddress(r.Start)
	t.text = strconv.AppendUint(t.text, r.Size(), 10)
	t.add("\t", names.Text(stored), "\t", names.Text(names.Demangle(stored)), "\n")
	return err
}

func (t *table) addFunction(i int) error {
	fn, source, err := t.m.Function(i)
	if err != nil {
		return err
	}
	t.add("function\t")
	t.addName(fn.Name)
	t.add("\nname\t", names.Text(t.m.reader.String(fn.Name)), "\nstart\t")
	t.text = names.AppendHex(t.text, fn.Start)
	t.add("\nsize\t", strconv.FormatUint(fn.Size(), 10), "\nsource\t")
	t.addLocation(source)
	t.add("\n\n")
	for _, row := range InnermostFrames(fn) {
		t.addAddress(row.Address)
		t.addFrame(row.Frame)
	}
	return nil
}

func (t *table) addCallSite(site CallSite) {
	t.addAddress(site.Start)
	t.addAddress(site.End)
	t.addFrame(site.Caller)
}

func (t *table) addLineRange(r LineRange) {
	t.text = append(strconv.AppendUint(t.text, uint64(r.Line), 10), '\t')
	t.addAddress(r.Start)
	t.addAddress(r.End)
	t.addName(r.Name)
	t.text = append(t.text, '\t')
	t.addName(r.Outer)
	t.text = append(t.text, '\n')
}

func (t *table) add(texts ...string) {
	for _, text := range texts {
		t.text = append(t.text, text...)
	}
}

// addAddress adds a field that others follow.
func (t *table) addAddress(address uint64) {
	t.text = append(names.AppendHex(t.text, address), '\t')
}

// addFrame adds the last two fields of a line.
func (t *table) addFrame(f gsym.Frame) {
	t.addName(f.Name)
	t.text = append(t.text, '\t')
	t.addLocation(f)
	t.text = append(t.text, '\n')
}

func (t *table) addName(id gsym.StringID) {
	if t.widths != nil {
		t.counted += int64(*t.widths.get(id))
		return
	}
	name := t.name(id)
	t.add(escapeUnless(name.Plain, name.Demangled))
}

func (t *table) addLocation(f gsym.Frame) {
	path := t.m.Path(f.File)
	t.text = AppendLocation(t.text, escapeUnless(path.Plain, path.Text), int(f.Line))
}

func escapeUnless(plain bool, text string) string {
	if plain {
		return text
	}
	return names.Text(text)
}
