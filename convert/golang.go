package convert

import (
	"errors"

	"github.com/gsymfs/gsymfs/convert/internal/pclntab"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// fromPclntab makes records for the Go functions that DWARF did not cover.
func (c *conversion) fromPclntab(covered span.Set) []*gsym.Record {
	table, err := pclntab.Find(c.files.binary, c.builder)
	if err != nil {
		if !errors.Is(err, pclntab.ErrNotGo) {
			c.warnings.addf("Go's pclntab is ignored: %v", err)
		}
		return nil
	}
	var records []*gsym.Record
	var fn gsym.Function
	for i := range table.Len() {
		if err := table.Function(i, &fn); err != nil {
			c.warnings.addf("a function in Go's pclntab is ignored: %v", err)
			continue
		}
		if !c.code.Covers(fn.Range) || covered.Contains(fn.Start) {
			continue
		}
		if symbols := c.symbols.at(fn.Start); len(symbols) > 0 && symbols[0].Size > 0 {
			fn.Name = c.builder.String(symbols[0].Name)
		}
		if record, err := c.builder.Encode(&fn); err != nil {
			c.warnings.addf("%v", err)
		} else {
			records = append(records, record)
		}
	}
	return records
}
