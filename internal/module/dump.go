package module

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
)

// Dump prints the GSYM for people. It goes on past a damaged function, and
// returns the first such error.
func (c *contents) Dump(w io.Writer) error {
	out, h := bufio.NewWriter(w), c.reader.Header() // out keeps its first error for Flush
	fmt.Fprintf(out, "GSYM version 1, %v, %d bytes\nID %x\nbase %#x, addresses %d bytes wide\n%d functions, %d files\n",
		h.Order, len(c.bytes), h.UUID, h.Base, h.AddressWidth, c.Len(), max(0, c.reader.NumFiles()-1))
	var damage error
	for fn, err := range c.reader.Functions() {
		if damage = cmp.Or(damage, err); err != nil {
			fmt.Fprintf(out, "\n%v\n", err)
		} else {
			fmt.Fprintln(out)
			c.dumpFunction(out, fn, "")
		}
	}
	return cmp.Or(out.Flush(), damage)
}

func (c *contents) dumpFunction(out io.Writer, fn *gsym.Function, indent string) {
	own := c.frame(gsym.Frame{Name: fn.Name})
	fmt.Fprintf(out, "%s%#x-%#x %s\n", indent, fn.Start, fn.End, own.name.text)
	if indent += "  "; own.Name != own.Function {
		fmt.Fprintf(out, "%sname %s\n", indent, names.Text(own.Name))
	}
	for _, row := range fn.Rows {
		f := c.frame(gsym.Frame{File: row.File, Line: row.Line})
		fmt.Fprintf(out, "%s%#x %s\n", indent, row.Address, f.AppendPlace(nil))
	}
	for _, call := range fn.Inlines {
		const deepestIndent = 64
		f := c.frame(gsym.Frame{Name: call.Name, File: call.CallFile, Line: call.CallLine})
		fmt.Fprintf(out, "%s%sinlined %s, called at %s:", indent, strings.Repeat("  ", min(call.Depth, deepestIndent)), f.name.text, f.AppendPlace(nil))
		for _, r := range call.Ranges {
			fmt.Fprintf(out, " %#x-%#x", r.Start, r.End)
		}
		fmt.Fprintln(out)
	}
	for _, site := range fn.CallSites {
		fmt.Fprintf(out, "%scall returning to %#x", indent, site.ReturnAddress)
		for _, pattern := range site.Patterns {
			fmt.Fprintf(out, " %q", c.reader.String(pattern))
		}
		fmt.Fprintln(out)
	}
	for i := range fn.Merged {
		fmt.Fprintf(out, "%smerged with\n", indent)
		c.dumpFunction(out, &fn.Merged[i], indent+"  ")
	}
}
