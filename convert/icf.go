package convert

import (
	"cmp"
	"math"
	"slices"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// Identical code folding (ICF) leaves one copy of several functions, and each
// tool leaves another part of their DWARF at its address:
//
//	gold   every DIE, and every line sequence
//	lld    one DIE, and every line sequence
//	BOLT   every DIE, but only one has inlined calls and a line sequence
//	ld64   one DIE, and one line sequence
//
// This file pairs a DIE with its own sequence. Symbols are paired in names.go,
// and aliases.go judges those of functions that left no DWARF.

// isFoldedAway recognises a function that BOLT dropped by its inlined calls, which went with it.
func (w *worker) isFoldedAway(fn *function, part span.Range) bool {
	next := fn.mark + 1
	hadCalls := next < len(w.marks) && w.marks[next].Role == dwarf.RoleInlined && int(w.marks[next].Parent) == fn.mark
	return hadCalls && w.folding == foldsFunctions && len(w.symbols.at(part.Start)) > 1 && !w.hasCalls(fn)
}

// far is the distance between lines of different files.
const far = math.MaxUint32

// distance returns how many lines a row comes after a place, or far.
func (l *unitLines) distance(from gsym.Row, to dwarf.Row) uint32 {
	if from.Line == 0 || to.Line < from.Line || l.file(uint64(to.File)) != from.File {
		return far
	}
	return to.Line - from.Line
}

// dropTwins sorts w.claims, and leaves one function of the unit to each range.
func (w *worker) dropTwins() {
	slices.SortFunc(w.claims, func(a, b span.Claim) int {
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Owner, b.Owner))
	})
	clear(w.twins)
	for rest := w.claims; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Range == rest[0].Range {
			n++
		}
		if n > 1 {
			kept := w.keptTwin(rest[:n])
			for _, claim := range rest[:n] {
				w.twins[claim] = claim == kept
			}
		}
		rest = rest[n:]
	}
}

// keptTwin returns the function that still has inlined calls, or else the one
// declared closest above the code's first line.
func (w *worker) keptTwin(twins []span.Claim) span.Claim {
	start := twins[0].Start
	sequences := w.lines.covering(start)
	if sequences == nil {
		return twins[0]
	}
	opening := sequences[0].Opening
	if opening.Address != start {
		opening = w.lines.rowsFrom(sequences[0], start)[0]
	}
	misfit := func(claim span.Claim) uint64 {
		fn := &w.functions[claim.Owner]
		distance := uint64(w.lines.distance(w.declarationOf(fn), opening))
		if !w.hasCalls(fn) {
			distance += far + 1
		}
		return distance
	}
	return slices.MinFunc(twins, func(a, b span.Claim) int { return cmp.Compare(misfit(a), misfit(b)) })
}

func (w *worker) declarationOf(fn *function) gsym.Row {
	return w.lines.declaration(w.entries.At(w.marks[fn.mark]))
}

func (w *worker) hasCalls(fn *function) bool {
	if !fn.treeSeen {
		fn.treeSeen, fn.hasCalls = true, w.readTree(fn.mark) == nil && w.tree.hasCalls
	}
	return fn.hasCalls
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
		if declared := l.declaration(f.entry); declared.Line != 0 {
			candidates = l.closestBelow(candidates, &f, declared)
		} else {
			candidates = l.closestAround(candidates, &f)
		}
	}
	best := candidates[0]
	alike := !slices.ContainsFunc(candidates, func(s *dwarf.Sequence) bool { return !slices.Equal(l.rowsIn(s, r), l.rowsIn(best, r)) })
	if alike || l.declaration(tree.function).Line != 0 || best == first && l.listsOnce(best.Start) {
		return best
	}
	return nil
}

// listsOnce reports whether just one of the unit's ranges starts at address. Of
// several folded functions, lld then kept the first, and tombstoned the others.
func (l *unitLines) listsOnce(address uint64) bool {
	if l.starts == nil {
		l.starts = map[uint64]int{}
		ranges, _ := l.unit.Ranges() // without them, the answer is no
		for _, r := range ranges {
			l.starts[r.Start]++
		}
	}
	return l.starts[address] == 1
}

// A frame is a function or an inlined call, without the calls inside it.
type frame struct {
	entry   dwarf.Ref
	isOuter bool
	code    []span.Range
	call    gsym.Row // where it makes one of those calls
}

// frame returns call i as far as it is within r, or the function itself for -1.
func (t *inlineTree) frame(i int, r span.Range) frame {
	f, ranges, depth := frame{entry: t.function, isOuter: i < 0}, []span.Range{r}, -1
	if i >= 0 {
		f.entry.Offset, ranges, depth = t.offsets[i], t.calls[i].Ranges, t.calls[i].Depth
	}
	var inner []span.Range
	for _, call := range t.calls[i+1:] {
		if call.Depth <= depth {
			break
		}
		if call.Depth == depth+1 {
			inner, f.call = append(inner, call.Ranges...), gsym.Row{File: call.CallFile, Line: call.CallLine}
		}
	}
	calls := span.NewSet(inner)
	for _, part := range ranges {
		f.code = slices.AppendSeq(f.code, calls.Gaps(part.Intersect(r)))
	}
	return f
}

// nearest returns the least distances from a place to the rows that a sequence
// has for a frame: to those above the place, and to those below.
func (l *unitLines) nearest(s *dwarf.Sequence, f *frame, place gsym.Row) (above, below uint32) {
	above, below = far, far
	note := func(row dwarf.Row) {
		below = min(below, l.distance(place, row))
		if row.Line != 0 && row.Line <= place.Line && l.file(uint64(row.File)) == place.File {
			above = min(above, place.Line-row.Line)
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

func keep(candidates []*dwarf.Sequence, fits func(i int) bool) (kept []*dwarf.Sequence) {
	for i, s := range candidates {
		if fits(i) {
			kept = append(kept, s)
		}
	}
	return kept
}
