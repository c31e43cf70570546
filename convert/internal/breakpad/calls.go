package breakpad

import (
	"cmp"
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A callTree puts a function's inlined calls in the order of [gsym.Function.Inlines].
//
// By the format, a call's caller is whichever has its address, one level up. Google's dump_syms writes
// each call after its caller. Mozilla's goes level by level, and one of its records can have several callers.
type callTree struct {
	calls  []gsym.Inline // in the file's order
	ranges []span.Range  // of all the calls, to allocate seldom

	callers   []span.Set
	levels    [][]span.Claim // the disjoint ranges at each depth, whose owners index calls
	nested    []gsym.Inline
	maxRanges int
}

func (t *callTree) reset() { t.calls, t.ranges = t.calls[:0], t.ranges[:0] }

// add adds a call whose ranges are those from first on, unless there are none.
func (t *callTree) add(call gsym.Inline, first int) {
	call.Ranges = span.NewSet(t.ranges[first:])
	if len(call.Ranges) > 0 {
		t.calls = append(t.calls, call)
	}
}

// maxSplit bounds the parts that a range is split into among its callers, on average. Without it a file could grow with its square.
const maxSplit = 64

// nest returns the calls of a function, unless they split past that. They last until the next reset.
func (t *callTree) nest(function span.Range) (calls []gsym.Inline, ok bool) {
	if t.isNested() {
		return t.calls, true
	}
	t.maxRanges = (1 + maxSplit) * len(t.ranges)
	t.levels = t.levels[:0]
	for i, call := range t.calls {
		for len(t.levels) <= call.Depth {
			t.levels = append(t.levels, nil)
		}
		for _, r := range call.Ranges {
			t.levels[call.Depth] = append(t.levels[call.Depth], span.Claim{Range: r, Owner: i})
		}
	}
	for depth, claims := range t.levels {
		t.levels[depth] = span.Flatten(nil, claims)
	}
	t.nested = t.nested[:0]
	t.descend(0, []span.Range{function})
	return t.nested, len(t.ranges) <= t.maxRanges
}

// isNested reports whether each call lies within the last one a level up.
func (t *callTree) isNested() bool {
	t.callers = t.callers[:0]
	for _, call := range t.calls {
		if call.Depth > len(t.callers) {
			return false
		}
		for _, r := range call.Ranges {
			if call.Depth > 0 && !t.callers[call.Depth-1].Covers(r) {
				return false
			}
		}
		t.callers = append(t.callers[:call.Depth], call.Ranges)
	}
	return true
}

// descend appends the parts of the calls at a depth that lie within a caller's ranges, each followed by those inside it.
func (t *callTree) descend(depth int, caller []span.Range) {
	if depth == len(t.levels) || len(t.ranges) > t.maxRanges {
		return
	}
	var inside []span.Claim
	for _, r := range caller {
		for _, claim := range span.EndingAfter(t.levels[depth], r.Start) {
			if claim.Start >= r.End {
				break
			}
			inside = append(inside, span.Claim{Range: claim.Intersect(r), Owner: claim.Owner})
		}
	}
	slices.SortStableFunc(inside, func(a, b span.Claim) int { return cmp.Compare(a.Owner, b.Owner) })
	for len(inside) > 0 {
		owner, first := inside[0].Owner, len(t.ranges)
		for ; len(inside) > 0 && inside[0].Owner == owner; inside = inside[1:] {
			t.ranges = append(t.ranges, inside[0].Range)
		}
		call := t.calls[owner]
		call.Ranges = t.ranges[first:]
		t.nested = append(t.nested, call)
		t.descend(depth+1, call.Ranges)
	}
}
