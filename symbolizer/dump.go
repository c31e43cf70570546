package symbolizer

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
)

// Dump prints the whole conversion for people, in a layout that may change.
// It goes on past a damaged function, and returns the first such error.
func (b *Binary) Dump(w io.Writer) error {
	m, err := b.use()
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // it keeps its first error for Flush
	header := m.Reader().Header()
	fmt.Fprintf(out, "GSYM version 1, %v, %d bytes\n", header.Order, len(m.GSYM()))
	fmt.Fprintf(out, "ID %x\n", header.UUID)
	fmt.Fprintf(out, "base %#x, addresses %d bytes wide\n", header.Base, header.AddressWidth)
	fmt.Fprintf(out, "%d functions, %d files\n", m.Len(), max(0, m.Reader().NumFiles()-1))
	var damage error
	for fn, err := range m.Reader().Functions() {
		fmt.Fprintln(out)
		if err != nil {
			fmt.Fprintln(out, err)
			damage = cmp.Or(damage, err)
			continue
		}
		dumpFunction(out, m, fn, "")
	}
	return cmp.Or(out.Flush(), damage)
}

func dumpFunction(out io.Writer, m *module.Module, fn *gsym.Function, indent string) {
	name := m.Name(fn.Name)
	fmt.Fprintf(out, "%s%#x-%#x %s\n", indent, fn.Start, fn.End, names.Text(name.Demangled))
	indent += "  "
	if name.Stored != name.Demangled {
		fmt.Fprintf(out, "%sname %s\n", indent, names.Text(name.Stored))
	}
	for _, row := range fn.Rows {
		frame := frameOf(m, gsym.Frame{File: row.File, Line: row.Line})
		fmt.Fprintf(out, "%s%#x %s\n", indent, row.Address, frame.Location())
	}
	for _, call := range fn.Inlines {
		const deepestIndent = 64
		nested := indent + strings.Repeat("  ", min(call.Depth, deepestIndent))
		frame := frameOf(m, gsym.Frame{Name: call.Name, File: call.CallFile, Line: call.CallLine})
		fmt.Fprintf(out, "%sinlined %s, called at %s:", nested, names.Text(frame.Function), frame.Location())
		for _, r := range call.Ranges {
			fmt.Fprintf(out, " %#x-%#x", r.Start, r.End)
		}
		fmt.Fprintln(out)
	}
	for _, site := range fn.CallSites {
		fmt.Fprintf(out, "%scall returning to %#x", indent, site.ReturnAddress)
		for _, pattern := range site.Patterns {
			fmt.Fprintf(out, " %q", m.Reader().String(pattern))
		}
		fmt.Fprintln(out)
	}
	for i := range fn.Merged {
		fmt.Fprintf(out, "%smerged with\n", indent)
		dumpFunction(out, m, &fn.Merged[i], indent+"  ")
	}
}
