package convert

import (
	"context"
	"errors"

	"github.com/gsymfs/gsymfs/convert/internal/pclntab"
	"github.com/gsymfs/gsymfs/gsym"
)

// fromPclntab is the source for Go's runtime tables, which survive stripping.
func fromPclntab(ctx context.Context, c *conversion, known *collected) error {
	if known.hasGo {
		return nil
	}
	table, err := pclntab.Find(c.files.binary, c.builder)
	if errors.Is(err, pclntab.ErrNotGo) {
		return nil
	}
	if err != nil {
		c.warnings.addf("Go's pclntab is ignored: %v", err)
		return nil
	}
	covered := known.covered()
	var fn gsym.Function
	for i := range table.Len() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := table.Function(i, &fn); err != nil {
			c.warnings.addf("a function in Go's pclntab is ignored: %v", err)
			continue
		}
		if !c.layout.code.Covers(fn.Range) || covered.Contains(fn.Start) {
			continue
		}
		if symbols := c.symbols.at(fn.Start); len(symbols) > 0 && symbols[0].Size > 0 {
			fn.Name = c.builder.String(symbols[0].Name)
		}
		record, err := c.builder.Encode(&fn)
		if err != nil {
			c.warnings.addf("%v", err)
			continue
		}
		known.records = append(known.records, record)
	}
	return nil
}
