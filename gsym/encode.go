package gsym

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/gsymfs/gsymfs/internal/span"
)

// An encoder holds the buffers for encoding one function at a time.
type encoder struct {
	unknown  FileID
	nameless StringID

	lines, inlines draft
	rows           []Row
	calls          []Inline
	ends           []int        // for each call, the index after the calls inside it
	open           []int        // calls whose end is not known yet
	claims         []span.Claim // a stack, with a stretch for each level being written
	sorted         []span.Claim
	ranges         []Range
}

func (e *encoder) encode(fn *Function) body {
	e.lines.reset()
	e.inlines.reset()
	e.encodeInlines(fn)
	e.selectRows(fn)
	// Readers ignore inlined calls that come without lines.
	if len(e.rows) > 1 || e.rows[0] != (Row{fn.Start, e.unknown, 0}) || len(e.inlines.data) > 0 {
		e.encodeRows()
	}
	return newBody(&e.lines, &e.inlines)
}

func (e *encoder) encodeInlines(fn *Function) {
	if len(fn.Inlines) == 0 {
		return
	}
	e.calls, e.open = fn.Inlines, e.open[:0]
	e.ends = slices.Grow(e.ends[:0], len(e.calls))[:len(e.calls)]
	for i := range e.calls {
		for n := len(e.open); n > 0 && e.calls[e.open[n-1]].Depth >= e.calls[i].Depth; n-- {
			e.ends[e.open[n-1]], e.open = i, e.open[:n-1]
		}
		e.ends[i], e.open = len(e.calls), append(e.open, i)
	}
	// The root keeps name 0 until the record's own is known.
	e.claims = append(e.claims[:0], span.Claim{Range: fn.Range})
	if !e.node(Frame{}, e.claims, fn.Start, 0, len(e.calls)) {
		e.inlines.reset()
	}
	e.calls = nil
}

// node writes a call with the given ranges, and inside it the calls from first
// up to end. It reports whether any of those remained.
func (e *encoder) node(call Frame, ranges []span.Claim, base uint64, first, end int) bool {
	out, level := &e.inlines, len(e.claims)
	children := e.place(ranges, first, end)

	out.uleb(uint64(len(ranges)))
	for _, r := range ranges {
		out.uleb(r.Start - base)
		out.uleb(r.Size())
	}
	parent := len(children) > 0
	out.data = append(out.data, byte(min(len(children), 1)))
	out.mark()
	out.data = binary.LittleEndian.AppendUint32(out.data, uint32(call.Name))
	out.uleb(uint64(call.File))
	out.uleb(uint64(call.Line))

	for len(children) > 0 {
		i, n := children[0].Owner, 1
		for n < len(children) && children[n].Owner == i {
			n++
		}
		in := &e.calls[i]
		child := Frame{cmp.Or(in.Name, e.nameless), cmp.Or(in.CallFile, e.unknown), in.CallLine}
		e.node(child, children[:n], ranges[0].Start, i+1, e.ends[i])
		children = children[n:]
	}
	if parent {
		out.data = append(out.data, 0)
	}
	e.claims = e.claims[:level]
	return parent
}

// place pushes onto e.claims the ranges of one level of calls, cut to their
// caller's and made disjoint, and returns them grouped by call.
func (e *encoder) place(caller []span.Claim, first, end int) []span.Claim {
	level, ascending := len(e.claims), true
	for i := first; i < end; i = e.ends[i] {
		own := e.calls[i].Ranges
		if len(own) > 1 {
			e.ranges = append(e.ranges[:0], own...)
			own = span.NewSet(e.ranges)
		}
		for _, r := range own {
			for _, outer := range span.EndingAfter(caller, r.Start) {
				part := r.Intersect(outer.Range)
				if part.Empty() {
					break
				}
				if last := len(e.claims) - 1; last >= level && e.claims[last].End > part.Start {
					ascending = false
				}
				e.claims = append(e.claims, span.Claim{Range: part, Owner: i})
			}
		}
	}
	if !ascending && e.overlap(e.claims[level:]) {
		e.claims = span.Flatten(e.claims[:level], e.sorted)
		slices.SortStableFunc(e.claims[level:], func(a, b span.Claim) int { return a.Owner - b.Owner })
	}
	return e.claims[level:]
}

// overlap reports whether two claims share an address, and leaves a copy of them in e.sorted.
func (e *encoder) overlap(claims []span.Claim) bool {
	e.sorted = append(e.sorted[:0], claims...)
	slices.SortFunc(e.sorted, func(a, b span.Claim) int { return cmp.Compare(a.Start, b.Start) })
	for i := 1; i < len(e.sorted); i++ {
		if e.sorted[i].Start < e.sorted[i-1].End {
			return true
		}
	}
	return false
}
