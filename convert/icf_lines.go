package convert

import (
	"math"
	"slices"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// This file pairs a function with its own line sequence, where ICF has left several.

// far is the distance between lines of different files.
const far = math.MaxUint32

// distance returns how many lines a row comes after a source line, or far.
func (l *unitLines) distance(from gsym.Row, to dwarf.Row) uint32 {
	if from.Line == 0 || to.Line < from.Line || l.file(uint64(to.File)) != from.File {
		return far
	}
	return to.Line - from.Line
}

// choose returns the sequence that is a function's own in r, or nil if that
// cannot be told. Each frame narrows the choice, starting with the outer one:
// the lines of its own code must be next to where its DIE puts it.
func (l *unitLines) choose(candidates []*dwarf.Sequence, r span.Range, tree *inlineTree) *dwarf.Sequence {
	if len(candidates) == 1 {
		return candidates[0]
	}
	const mostFrames = 16 // instances of a template can be alike in all
	first := candidates[0]
	for _, s := range candidates {
		r.End = min(r.End, s.End)
	}
	for i := -1; i < min(len(tree.calls), mostFrames) && len(candidates) > 1; i++ {
		f := tree.frame(i, r)
		if declared := l.declaration(f.die); declared.Line != 0 {
			candidates = l.closestBelow(candidates, &f, declared)
		} else {
			candidates = l.closestAround(candidates, &f)
		}
	}
	best := candidates[0]
	alike := !slices.ContainsFunc(candidates, func(s *dwarf.Sequence) bool {
		return !slices.Equal(l.rowsIn(s, r), l.rowsIn(best, r))
	})
	if alike || l.declaration(tree.function).Line != 0 || best == first && l.listsOnce(best.Start) {
		return best
	}
	return nil
}

// listsOnce reports whether just one of the unit's ranges starts at address. Of
// several folded functions, lld then kept the first, and tombstoned the others.
// At address 0 the first may as well be discarded.
func (l *unitLines) listsOnce(address uint64) bool {
	if l.starts == nil {
		l.starts = map[uint64]int{}
		ranges, _ := l.unit.Ranges() // without them, the answer is no
		for _, r := range ranges {
			l.starts[r.Start]++
		}
	}
	return address != 0 && l.starts[address] == 1
}

// A frame is a function or an inlined call, without the calls inside it.
type frame struct {
	die     dwarf.Ref
	isOuter bool
	code    []span.Range
	call    gsym.Row // where it makes one of those calls
}

// frame returns call i as far as it is within r, or the function itself for -1.
func (t *inlineTree) frame(i int, r span.Range) frame {
	f := frame{die: t.function, isOuter: i < 0}
	ranges, depth := []span.Range{r}, -1
	if i >= 0 {
		f.die.Offset = t.offsets[i]
		ranges, depth = t.calls[i].Ranges, t.calls[i].Depth
	}
	var inner []span.Range
	for _, call := range t.calls[i+1:] {
		if call.Depth <= depth {
			break
		}
		if call.Depth == depth+1 {
			inner = append(inner, call.Ranges...)
			f.call = gsym.Row{File: call.CallFile, Line: call.CallLine}
		}
	}
	calls := span.NewSet(inner)
	for _, part := range ranges {
		f.code = slices.AppendSeq(f.code, calls.Gaps(part.Intersect(r)))
	}
	return f
}

// nearest returns the least distances from a source line to the rows that a sequence
// has for a frame: to those above that line, and to those below.
func (l *unitLines) nearest(s *dwarf.Sequence, f *frame, from gsym.Row) (above, below uint32) {
	above, below = far, far
	note := func(row dwarf.Row) {
		below = min(below, l.distance(from, row))
		if row.Line != 0 && row.Line <= from.Line && l.file(uint64(row.File)) == from.File {
			above = min(above, from.Line-row.Line)
		}
	}
	// GCC opens with the function's own line, even if an inlined call replaces it at once.
	if f.isOuter && s.Opening != l.Rows(s)[0] {
		note(s.Opening)
	}
	for _, code := range f.code {
		for _, row := range l.rowsIn(s, code) {
			if row.Address >= code.Start {
				note(row)
			}
		}
	}
	return above, below
}

// closestBelow keeps the sequences whose lines come soonest after a frame's declaration.
func (l *unitLines) closestBelow(candidates []*dwarf.Sequence, f *frame, declared gsym.Row) []*dwarf.Sequence {
	distances := make([]uint32, len(candidates))
	for i, s := range candidates {
		_, distances[i] = l.nearest(s, f, declared)
	}
	least := slices.Min(distances)
	return keep(candidates, func(i int) bool { return distances[i] == least })
}

// closestAround is for -gline-tables-only, which declares nothing. A frame's
// lines are then the nearest above or the nearest below a call that it makes.
func (l *unitLines) closestAround(candidates []*dwarf.Sequence, f *frame) []*dwarf.Sequence {
	above, below := make([]uint32, len(candidates)), make([]uint32, len(candidates))
	for i, s := range candidates {
		above[i], below[i] = l.nearest(s, f, f.call)
	}
	leastAbove, leastBelow := slices.Min(above), slices.Min(below)
	if leastAbove == far && leastBelow == far {
		return candidates
	}
	return keep(candidates, func(i int) bool {
		return above[i] != far && above[i] == leastAbove || below[i] != far && below[i] == leastBelow
	})
}

// keep returns the candidates that fit, in a new slice, or nil.
func keep(candidates []*dwarf.Sequence, fits func(i int) bool) (kept []*dwarf.Sequence) {
	for i, s := range candidates {
		if fits(i) {
			kept = append(kept, s)
		}
	}
	return kept
}
