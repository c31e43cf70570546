package gsym

import (
	"cmp"
	"slices"

	"github.com/gsymfs/gsymfs/internal/span"
)

// An inlineTree is an inline chunk, arranged to be walked once by ascending address.
// Its first node is the function, whose one child is the chunk's root.
type inlineTree struct {
	nodes   []inlineNode
	levels  []span.Claim // for each node, its children's ranges: ascending and disjoint
	open    []int        // the nodes that may still get children, outermost first
	pending []span.Claim // a stack, with the ranges of those children so far
}

type inlineNode struct {
	name     StringID
	callFile FileID
	callLine uint32
	isRoot   bool
	// The part of levels that the walk has yet to pass. While the node is open, first is into pending.
	first, end int
}

func (t *inlineTree) reset(function StringID) {
	t.nodes = append(t.nodes[:0], inlineNode{name: function})
	t.open = append(t.open[:0], 0)
	t.levels = t.levels[:0]
	t.pending = t.pending[:0]
}

// add takes the nodes in the order of the chunk.
func (t *inlineTree) add(call Inline) {
	t.closeAllBut(1 + call.Depth - rootDepth)
	number := len(t.nodes)
	for _, r := range call.Ranges {
		t.pending = append(t.pending, span.Claim{Range: r, Owner: number})
	}
	node := inlineNode{name: call.Name, callFile: call.CallFile, callLine: call.CallLine, first: len(t.pending)}
	if call.Depth == rootDepth {
		node.name = t.nodes[0].name
		node.isRoot = true
	}
	t.nodes = append(t.nodes, node)
	t.open = append(t.open, number)
}

// finish returns the function's node.
func (t *inlineTree) finish() *inlineNode {
	t.closeAllBut(0)
	return &t.nodes[0]
}

func (t *inlineTree) closeAllBut(outermost int) {
	for _, number := range slices.Backward(t.open[outermost:]) {
		node := &t.nodes[number]
		level := t.pending[node.first:]
		t.pending = t.pending[:node.first]
		node.first = len(t.levels)
		t.levels = append(t.levels, disjoint(level)...)
		node.end = len(t.levels)
	}
	t.open = t.open[:outermost]
}

// nextChild returns the first of a node's children within some addresses, and its first range
// there. If there is none, the range is empty and at their end. The addresses must never go back.
func (t *inlineTree) nextChild(node *inlineNode, within Range) (*inlineNode, Range) {
	for ; node.first < node.end && !within.Empty(); node.first++ {
		claim := &t.levels[node.first]
		if claim.Start >= within.End {
			break
		}
		if r := claim.Intersect(within); !r.Empty() {
			return &t.nodes[claim.Owner], r
		}
	}
	return nil, Range{Start: within.End, End: within.End}
}

// disjoint sorts the ranges of sibling calls. A Builder's never overlap, but llvm-gsymutil's can.
func disjoint(level []span.Claim) []span.Claim {
	if isAscending(level) {
		return level
	}
	byStart := func(a, b span.Claim) int { return cmp.Compare(a.Start, b.Start) }
	slices.SortFunc(level, byStart)
	if isAscending(level) {
		return level
	}
	slices.SortFunc(level, func(a, b span.Claim) int { return a.Owner - b.Owner })
	level = firstWins(level)
	slices.SortFunc(level, byStart)
	return level
}

func isAscending(claims []span.Claim) bool {
	for i := 1; i < len(claims); i++ {
		if claims[i].Start < claims[i-1].End {
			return false
		}
	}
	return true
}

// firstWins cuts from each claim what those before it hold, as a lookup takes the first call that fits.
func firstWins(claims []span.Claim) []span.Claim {
	if len(claims) <= 1 {
		return slices.Clone(claims)
	}
	half := len(claims) / 2
	kept := firstWins(claims[:half])
	ranges := make([]Range, len(kept))
	for i, claim := range kept {
		ranges[i] = claim.Range
	}
	taken := span.NewSet(ranges)
	for _, claim := range firstWins(claims[half:]) {
		for gap := range taken.Gaps(claim.Range) {
			kept = append(kept, span.Claim{Range: gap, Owner: claim.Owner})
		}
	}
	return kept
}
