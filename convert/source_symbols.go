package convert

import (
	"context"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/internal/span"
)

// fromSymbols is the source for code that only symbols describe. It gives that
// code any lines that an earlier source had no function for.
func fromSymbols(ctx context.Context, c *conversion, known *collected) error {
	taken := span.NewSet(append(known.covered(), c.layout.overlays...))
	type batch struct {
		records []*gsym.Record
		err     error
	}
	batches := parallel.Runs(c.options.Jobs, c.symbols.claims, func(claims []span.Claim) (b batch) {
		b.err = mmap.Guard(func() (err error) {
			b.records, err = encodeSymbols(ctx, c, claims, taken, &known.loose)
			return err
		})
		return b
	})
	for _, b := range batches {
		if b.err != nil {
			return b.err
		}
		known.records = append(known.records, b.records...)
	}
	return nil
}

// encodeSymbols makes a record for each part of the symbols' claims that is not taken.
func encodeSymbols(ctx context.Context, c *conversion, claims []span.Claim, taken span.Set, lines *looseIndex) ([]*gsym.Record, error) {
	var records []*gsym.Record
	var fn gsym.Function
	for _, claim := range claims {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		s := &c.symbols.code[claim.Owner]
		for gap := range taken.Gaps(claim.Range) {
			// Without a size, a symbol says nothing of what follows a known function.
			if s.Size == 0 && gap.Start != s.Address {
				break
			}
			fn.Range = gap
			fn.Name = c.builder.String(s.Name)
			fn.Rows = lines.appendRows(fn.Rows[:0], s.Address, gap)
			if record, err := c.builder.Encode(&fn); err == nil { // only a symbol of over 4 GiB fails
				records = append(records, record)
			}
		}
	}
	return records, nil
}
