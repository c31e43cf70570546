package codeview

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"sort"

	"github.com/gsymfs/gsymfs/internal/cursor"
	"github.com/gsymfs/gsymfs/internal/span"
)

// lines is a module's line tables. A compiler writes one for each piece of a
// procedure, and an assembler one for each section, whatever procedures are in it.
type lines struct {
	tables []table
	runs   []run // of all tables

	pairing pairing
	shared  []span.Claim // the tables that any procedure may use, by address

	claims []span.Claim
	ranges []span.Range
	result []run
}

type table struct {
	span.Range
	first, end int // its runs, which ascend
}

func (l *lines) reset() {
	l.tables = l.tables[:0]
	l.runs = l.runs[:0]
}

func (l *lines) read(c *cursor.Cursor, sections Sections) {
	offset, section := c.U32(), c.U16()
	c.Skip(2) // whether each block ends with columns
	code, ok := sections.Resolve(section, offset, c.U32())
	if !ok || code.Empty() {
		return
	}
	first := len(l.runs)
	for c.Len() > 0 {
		l.readBlock(c, code)
	}
	runs := l.runs[first:]
	byStart := func(a, b run) int { return cmp.Compare(a.Start, b.Start) }
	if !slices.IsSortedFunc(runs, byStart) {
		slices.SortStableFunc(runs, byStart)
	}
	// Of several rows at one address, this leaves all but the last empty.
	for i := 1; i < len(runs); i++ {
		runs[i-1].End = runs[i].Start
	}
	l.tables = append(l.tables, table{code, first, len(l.runs)})
}

// readBlock reads the rows of one file, as runs that reach to the end of the code.
func (l *lines) readBlock(c *cursor.Cursor, code span.Range) {
	const headerSize, rowSize, lineMask = 12, 8, 1<<24 - 1
	file, count, size := c.U32(), c.U32(), c.U32()
	rows := c.Bytes(rowSize * uint64(count))
	c.Skip(uint64(size) - headerSize - uint64(len(rows)))
	for ; len(rows) >= rowSize; rows = rows[rowSize:] {
		start := code.Start + uint64(binary.LittleEndian.Uint32(rows))
		line := binary.LittleEndian.Uint32(rows[4:]) & lineMask
		if start < code.End {
			l.runs = append(l.runs, run{span.Range{Start: start, End: code.End}, newPlace(file, line)})
		}
	}
}

// assign works out which tables each piece of code may use.
func (l *lines) assign(pieces []span.Range) {
	l.pairing.pair(pieces, l.tables)
	l.claims = l.claims[:0]
	for i, t := range l.tables {
		if !l.pairing.tables[i].folded {
			l.claims = append(l.claims, span.Claim{Range: t.Range, Owner: i})
		}
	}
	l.shared = span.Flatten(l.shared[:0], l.claims)
}

// of returns ascending runs that cover a piece's code exactly. They last until the next call.
func (l *lines) of(piece int, code span.Range) []run {
	switch match := l.pairing.pieces[piece]; {
	case !match.folded:
		return l.sharedIn(code)
	case match.partner == none:
		return l.cover(code, nil)
	default:
		return l.cover(code, []span.Claim{{Range: l.tables[match.partner].Range, Owner: match.partner}})
	}
}

// sharedIn is like of, for code that is not folded.
func (l *lines) sharedIn(code span.Range) []run {
	return l.cover(code, span.EndingAfter(l.shared, code.Start))
}

// cover returns the runs that some tables have in code, and runs without a line between them.
func (l *lines) cover(code span.Range, tables []span.Claim) []run {
	l.result = l.result[:0]
	done := code.Start
	skipTo := func(address uint64) {
		if address > done {
			l.result = append(l.result, run{Range: span.Range{Start: done, End: address}})
		}
	}
	for _, claim := range tables {
		part := claim.Intersect(code)
		if part.Empty() {
			break
		}
		t := &l.tables[claim.Owner]
		runs := l.runs[t.first:t.end]
		runs = runs[sort.Search(len(runs), func(i int) bool { return runs[i].End > part.Start }):]
		for _, r := range runs {
			if r.Start >= part.End {
				break
			}
			r.Range = r.Intersect(part)
			if !r.Empty() {
				skipTo(r.Start)
				l.result = append(l.result, r)
				done = r.End
			}
		}
	}
	skipTo(code.End)
	return l.result
}

// outside yields the code that has a table, and is in none of the pieces.
func (l *lines) outside(pieces []span.Range) iter.Seq[span.Range] {
	l.ranges = append(l.ranges[:0], pieces...)
	described := span.NewSet(l.ranges)
	return func(yield func(span.Range) bool) {
		for _, claim := range l.shared {
			for gap := range described.Gaps(claim.Range) {
				if !yield(gap) {
					return
				}
			}
		}
	}
}
