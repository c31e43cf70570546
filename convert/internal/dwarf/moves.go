package dwarf

import (
	"iter"
	"math"
	"sort"

	"github.com/gsymfs/gsymfs/internal/span"
)

// An AddressMap says where code has gone since its DWARF was written: when a library was prelinked,
// or when an object file was linked and left its DWARF behind. Its moves ascend and do not overlap.
type AddressMap []Move

// Shifted returns the map that adds a distance to every address that has room for it.
func Shifted(by int64) AddressMap {
	if by < 0 {
		return AddressMap{{span.Range{Start: uint64(-by), End: math.MaxUint64}, 0}}
	}
	return AddressMap{{span.Range{End: math.MaxUint64 - uint64(by)}, uint64(by)}}
}

// A Move is a range of the DWARF's addresses, and where that starts now.
type Move struct {
	span.Range
	To uint64
}

func (m Move) moved() span.Range { return span.Range{Start: m.To, End: m.To + m.Size()} }

// within yields the moves of r, cut to it.
func (m AddressMap) within(r span.Range) iter.Seq[Move] {
	return func(yield func(Move) bool) {
		first := sort.Search(len(m), func(i int) bool { return m[i].End > r.Start })
		for _, move := range m[first:] {
			part := move.Intersect(r)
			if part.Empty() || !yield(Move{part, move.To + part.Start - move.Start}) {
				return
			}
		}
	}
}

// appendMoved appends where the parts of r are now. Those that stayed together make one range.
func (m AddressMap) appendMoved(dst []span.Range, r span.Range) []span.Range {
	first := len(dst)
	for move := range m.within(r) {
		if last := len(dst) - 1; last >= first && dst[last].End == move.To {
			dst[last].End += move.Size()
		} else {
			dst = append(dst, move.moved())
		}
	}
	return dst
}

// move cuts each sequence into the parts that moved together, and translates their rows.
func (t *LineTable) move(d *Data) {
	before := *t
	t.Sequences, t.rows = nil, make([]Row, 0, len(t.rows))
	for i := range before.Sequences {
		s := &before.Sequences[i]
		for move := range d.Moves.within(s.Range) {
			part := t.appendRows(before.Rows(s), move)
			switch {
			case s.Start == 0 && !d.ZeroIsCode:
				// It is still marked as discarded, and reaches as far into the code as it did.
				part.Start, t.rows[part.from].Address = 0, 0
			case s.Start == move.Start:
				part.Opening.File, part.Opening.Line = s.Opening.File, s.Opening.Line
			}
			t.Sequences = append(t.Sequences, part)
		}
	}
}

// appendRows adds those of a sequence's rows that apply to a move within it, and returns them as a sequence.
func (t *LineTable) appendRows(rows []Row, move Move) Sequence {
	s := Sequence{Range: move.moved(), from: len(t.rows)}
	first := sort.Search(len(rows), func(i int) bool { return rows[i].Address > move.Start }) - 1
	for _, row := range rows[first:] {
		if row.Address >= move.End {
			break
		}
		row.Address = move.To + max(row.Address, move.Start) - move.Start
		t.rows = append(t.rows, row)
	}
	s.Opening, s.to = t.rows[s.from], len(t.rows)
	return s
}
