package pdb

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"sort"

	"github.com/gsymfs/gsymfs/convert/internal/codeview"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A layout says where the code that records describe has ended up. A tool that reorders
// a linked program leaves the records as they were, and adds a table of its moves, OMAP.
type layout struct {
	sections codeview.Sections // as the linker had them
	moves    []move            // ascending; none if nothing was reordered
}

// A move applies to the addresses up to the next one's. A target of 0 means that they were deleted.
type move struct{ from, to uint64 }

func (f *File) readLayout() (*layout, error) {
	l := &layout{}
	c := readAll(f.dbi.inSlot(omapFromSource))
	for c.Len() > 0 {
		m := move{uint64(c.U32()), uint64(c.U32())}
		if len(l.moves) > 0 && m.from < l.moves[len(l.moves)-1].from {
			c.Failf("the addresses are not in order")
		}
		l.moves = append(l.moves, m)
	}
	if c.Err() != nil {
		return nil, fmt.Errorf("the OMAP table: %w", c.Err())
	}
	sections, err := f.readSections(originalHeaders)
	switch {
	case err != nil:
		return nil, err
	case len(sections) > 0 && len(l.moves) == 0:
		return nil, errors.New("the code was reordered, and the OMAP table is missing")
	case len(sections) == 0:
		sections = f.Sections
	}
	for _, s := range sections {
		l.sections = append(l.sections, s.Range)
	}
	return l, nil
}

// rebase adds the image's base to the addresses where code is now.
func (l *layout) rebase(base uint64) {
	if !l.isReordered() {
		for i, s := range l.sections {
			l.sections[i] = span.Range{Start: base + s.Start, End: base + s.End}
		}
	}
	for i, m := range l.moves {
		if m.to != 0 {
			l.moves[i].to += base
		}
	}
}

func (l *layout) isReordered() bool { return len(l.moves) > 0 }

// parts yields each part of r that stayed in one piece, and where it starts now.
func (l *layout) parts(r span.Range) iter.Seq2[span.Range, uint64] {
	return func(yield func(span.Range, uint64) bool) {
		if !l.isReordered() {
			yield(r, r.Start)
			return
		}
		moves := l.moves[max(0, sort.Search(len(l.moves), func(i int) bool { return l.moves[i].from > r.Start })-1):]
		for len(moves) > 0 && moves[0].from < r.End {
			first := moves[0]
			moves = moves[1:]
			for len(moves) > 0 && moves[0].from < r.End && first.to != 0 && moves[0].to-first.to == moves[0].from-first.from {
				moves = moves[1:]
			}
			moved := span.Range{Start: first.from, End: math.MaxUint64}
			if len(moves) > 0 {
				moved.End = moves[0].from
			}
			part := moved.Intersect(r)
			if first.to != 0 && !part.Empty() && !yield(part, first.to+part.Start-first.from) {
				return
			}
		}
	}
}

// movePart returns the part of a function that was moved to an address.
func movePart(fn *codeview.Function, part span.Range, to uint64) *codeview.Function {
	shift := func(r span.Range) span.Range {
		return span.Range{Start: r.Start - part.Start + to, End: r.End - part.Start + to}
	}
	moved := &codeview.Function{Function: gsym.Function{Range: shift(part), Name: fn.Name}, HasLines: fn.HasLines}
	// The first row is at the function's start, so one is in force at the part's.
	first := sort.Search(len(fn.Rows), func(i int) bool { return fn.Rows[i].Address > part.Start }) - 1
	for _, row := range fn.Rows[first:] {
		if row.Address >= part.End {
			break
		}
		row.Address = max(row.Address, part.Start) - part.Start + to
		moved.Rows = append(moved.Rows, row)
	}
	for _, call := range fn.Inlines {
		ranges := call.Ranges
		call.Ranges = nil
		for _, r := range ranges {
			if r.Overlaps(part) {
				call.Ranges = append(call.Ranges, shift(r.Intersect(part)))
			}
		}
		// The calls inside one that is left out have no code here either.
		if len(call.Ranges) > 0 {
			moved.Inlines = append(moved.Inlines, call)
		}
	}
	return moved
}
