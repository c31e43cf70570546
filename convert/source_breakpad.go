package convert

import (
	"context"
	"slices"

	"github.com/gsymfs/gsymfs/convert/internal/breakpad"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// fromBreakpad is the source for a Breakpad symbol file. Its FUNC records become
// functions. Its PUBLIC records join the symbols, and so end where any label would.
func fromBreakpad(ctx context.Context, c *conversion, known *collected) error {
	file := c.files.inFormat(object.Breakpad)
	if file == nil {
		return nil
	}
	contents, err := breakpad.Read(ctx, file.BreakpadText(), c.files.binary.BreakpadBase(), c.builder, c.pool)
	if err != nil {
		return err
	}
	for _, warning := range contents.Warnings {
		c.warnings.addf("%s", warning)
	}
	if file == c.files.binary {
		code := extentOf(contents)
		c.layout.code = span.NewSet([]span.Range{code})
		c.layout.limits = []uint64{code.End}
	}
	if err := c.addBreakpadFunctions(contents.Functions, known); err != nil {
		return err
	}
	return c.addPublics(contents.Publics, contents.Limits)
}

// extentOf returns the addresses that may be code, for lack of a binary. Nothing says where a last PUBLIC ends.
func extentOf(contents *breakpad.Contents) (code span.Range) {
	for _, fn := range contents.Functions {
		code.End = max(code.End, fn.Range().End)
	}
	for _, public := range contents.Publics {
		code.End = max(code.End, public.Address+1)
	}
	for _, limit := range contents.Limits {
		code.End = max(code.End, limit)
	}
	return code
}

func (c *conversion) addBreakpadFunctions(functions []breakpad.Function, known *collected) error {
	markSharedAddresses(functions)
	taken := span.NewSet(append(known.covered(), c.layout.overlays...))
	known.records = slices.Grow(known.records, len(functions))
	for _, fn := range functions {
		record, code := fn.Record, fn.Range()
		if !c.layout.code.Covers(code) || taken.Overlaps(code) {
			continue
		}
		symbols := c.symbols.at(code.Start)
		if record.Name == 0 && len(symbols) > 0 {
			record.Name = c.builder.String(symbols[0].Name)
		}
		// For folded functions, dump_syms writes the name of one and a mixture of the lines of all.
		if c.mayBeFolded(fn, symbols) {
			var err error
			record, err = c.builder.Encode(&gsym.Function{Range: code, Name: record.Name})
			if err != nil {
				return err
			}
		}
		known.records = append(known.records, record)
	}
	return nil
}

// markSharedAddresses does what dump_syms does only on request. Otherwise it can write a FUNC for each name at an address.
func markSharedAddresses(functions []breakpad.Function) {
	names := make(map[uint64]gsym.StringID, len(functions))
	shared := map[uint64]bool{}
	for _, fn := range functions {
		start := fn.Range().Start
		if name, seen := names[start]; fn.Multiple || seen && name != fn.Name {
			shared[start] = true
		}
		names[start] = fn.Name
	}
	for i := range functions {
		functions[i].Multiple = shared[functions[i].Range().Start]
	}
}

// mayBeFolded weighs a FUNC record against the binary's symbols at its start.
// The record is marked for aliases as for folding, and only the binary tells them apart.
func (c *conversion) mayBeFolded(fn breakpad.Function, symbols []object.Symbol) bool {
	switch {
	case c.layout.icf == foldsNothing:
		return false
	case len(symbols) > 1:
		return !areAliases(symbols)
	case len(symbols) == 1 && c.layout.icf == foldsSections && c.files.binary.Has(".symtab"):
		return false // a folded function would have left its symbol
	}
	return fn.Multiple
}

// addPublics adds to the symbols those that are in code, at addresses where the binary has none.
func (c *conversion) addPublics(publics []breakpad.Public, limits []uint64) (err error) {
	modeBit := c.files.binary.ModeBit()
	code := slices.Grow(c.symbols.code, len(publics))
	for _, public := range publics {
		address := public.Address &^ modeBit
		if c.layout.code.Contains(address) && len(c.symbols.at(address)) == 0 {
			code = append(code, object.Symbol{Name: public.Name, Address: address})
		}
	}
	c.layout.limits = append(c.layout.limits, limits...)
	c.symbols, err = c.layout.placeSymbols(c.files, code, c.symbols.data, &c.warnings)
	return err
}
