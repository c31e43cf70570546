package symbolizer

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
)

// dumpBlock is how many functions are decoded while those before them are written.
const dumpBlock = 256

// Dump prints the whole conversion for people, in a layout that may change.
// It goes on past a damaged function, and returns the first such error.
func (b *Binary) Dump(w io.Writer) error {
	m, err := b.use()
	if err != nil {
		return err
	}
	d := dumper{module: m, out: bufio.NewWriterSize(w, 64<<10)}
	d.header()
	block := decodeBlock(m, 0)
	for next := len(block); ; next += len(block) {
		ahead := make(chan []decodedFunction)
		go func() { ahead <- decodeBlock(m, next) }()
		err := d.block(block)
		block = <-ahead
		if err != nil || len(block) == 0 {
			return cmp.Or(err, d.damage)
		}
	}
}

type decodedFunction struct {
	*gsym.Function
	err error
}

// decodeBlock decodes functions on all cores. It also has the module demangle and
// remember their names, which is most of the work for C++.
func decodeBlock(m *module.Module, first int) []decodedFunction {
	block := make([]decodedFunction, min(dumpBlock, m.Len()-first))
	_ = parallel.Each(len(block), func(i int) error { // each function keeps its own error
		fn, err := m.Reader().Function(first + i)
		block[i] = decodedFunction{fn, err}
		if err == nil {
			m.Name(fn.Name)
			for _, call := range fn.Inlines {
				m.Name(call.Name)
			}
		}
		return nil
	})
	return block
}

// A dumper builds each line by appending, which is several times as fast as fmt for millions of them.
type dumper struct {
	module *module.Module
	out    *bufio.Writer // it keeps its first error for Flush
	line   []byte
	damage error // the first
}

func (d *dumper) header() {
	reader := d.module.Reader()
	header := reader.Header()
	fmt.Fprintf(d.out, "GSYM version %d, %v, %d bytes\n", reader.Version(), header.Order, len(d.module.GSYM()))
	fmt.Fprintf(d.out, "ID %x\n", header.UUID)
	fmt.Fprintf(d.out, "base %#x, addresses %d bytes wide\n", header.Base, header.AddressWidth)
	fmt.Fprintf(d.out, "%d functions, %d files\n", reader.Len(), max(0, reader.NumFiles()-1))
}

// block writes some functions, and returns an error only if it cannot.
func (d *dumper) block(functions []decodedFunction) error {
	for _, fn := range functions {
		d.endLine()
		if fn.err != nil {
			d.text(fn.err.Error()).endLine()
			d.damage = cmp.Or(d.damage, fn.err)
			continue
		}
		d.function(fn.Function, "")
	}
	return d.out.Flush()
}

func (d *dumper) function(fn *gsym.Function, indent string) {
	name := d.module.Name(fn.Name)
	d.text(indent).span(fn.Range).text(" ").escaped(name.Demangled, name.Plain).endLine()
	indent += "  "
	if name.Stored != name.Demangled {
		d.text(indent).text("name ").escaped(name.Stored, name.Plain).endLine()
	}
	for _, row := range fn.Rows {
		d.text(indent).address(row.Address).text(" ").location(row.File, row.Line).endLine()
	}
	for _, call := range fn.Inlines {
		const deepestIndent = 64
		callee := d.module.Name(call.Name)
		d.text(indent).text(strings.Repeat(" ", 2*min(call.Depth, deepestIndent)))
		d.text("inlined ").escaped(callee.Demangled, callee.Plain)
		d.text(", called at ").location(call.CallFile, call.CallLine).text(":")
		for _, r := range call.Ranges {
			d.text(" ").span(r)
		}
		d.endLine()
	}
	for _, site := range fn.CallSites {
		d.text(indent).text("call returning to ").address(site.ReturnAddress)
		for _, pattern := range site.Patterns {
			d.text(" ").text(strconv.Quote(d.module.Reader().String(pattern)))
		}
		d.endLine()
	}
	for i := range fn.Merged {
		d.text(indent).text("merged with").endLine()
		d.function(&fn.Merged[i], indent+"  ")
	}
}

func (d *dumper) text(s string) *dumper {
	d.line = append(d.line, s...)
	return d
}

func (d *dumper) escaped(s string, plain bool) *dumper { return d.text(printable(s, plain)) }

func (d *dumper) address(address uint64) *dumper {
	d.line = names.AppendHex(d.line, address)
	return d
}

func (d *dumper) span(r gsym.Range) *dumper { return d.address(r.Start).text("-").address(r.End) }

func (d *dumper) location(file gsym.FileID, line uint32) *dumper {
	path := d.module.Path(file)
	d.line = module.AppendLocation(d.line, printable(path.Text, path.Plain), int(line))
	return d
}

func (d *dumper) endLine() {
	d.line = append(d.line, '\n')
	_, _ = d.out.Write(d.line) // Flush reports it
	d.line = d.line[:0]
}

// printable escapes a text, unless it is known to need none of that.
func printable(s string, plain bool) string {
	if plain {
		return s
	}
	return names.Text(s)
}
