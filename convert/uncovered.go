package convert

import (
	"cmp"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/internal/span"
)

// fromSymbols makes records for the code that only symbols describe.
func (c *conversion) fromSymbols(covered span.Set, lines *looseIndex) ([]*gsym.Record, error) {
	type outcome struct {
		records []*gsym.Record
		err     error
	}
	var all outcome
	for _, run := range parallel.Runs(c.symbols.claims, func(claims []span.Claim) (o outcome) {
		o.err = mmap.Guard(func() error {
			o.records = c.encodeClaims(claims, covered, lines)
			return nil
		})
		return o
	}) {
		all = outcome{append(all.records, run.records...), cmp.Or(all.err, run.err)}
	}
	return all.records, all.err
}

func (c *conversion) encodeClaims(claims []span.Claim, covered span.Set, lines *looseIndex) (records []*gsym.Record) {
	var fn gsym.Function
	for _, claim := range claims {
		s := &c.symbols.code[claim.Owner]
		for gap := range covered.Gaps(claim.Range) {
			// Without a size, a symbol says nothing of what follows a known function.
			if s.Size == 0 && gap.Start != s.Address {
				break
			}
			fn = gsym.Function{Range: gap, Name: c.builder.String(s.Name), Rows: lines.appendRows(fn.Rows[:0], s.Address, gap)}
			if record, err := c.builder.Encode(&fn); err == nil { // only a symbol of over 4 GiB fails
				records = append(records, record)
			}
		}
	}
	return records
}

// aliases returns the code symbols that no record restates in name, start and size.
func (c *conversion) aliases(records []*gsym.Record) []Symbol {
	byStart := make(map[uint64]*gsym.Record, len(records))
	for _, r := range records {
		byStart[r.Range().Start] = r
	}
	var aliases []Symbol
	for _, s := range c.symbols.code {
		r := byStart[s.Address]
		if r == nil || r.Name != c.builder.String(s.Name) || s.Size != 0 && s.Size != r.Range().Size() || c.symbols.isSplit(r.Range()) {
			aliases = append(aliases, Symbol{string(s.Name), s.Address, s.Size})
		}
	}
	return aliases
}
