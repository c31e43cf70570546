package convert

import (
	"slices"
	"testing"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// The encoder's work on a part grows with the calls and ranges that it is given.
func TestEachPartGetsOnlyItsOwnCalls(t *testing.T) {
	const n = 1000
	var parts []span.Claim
	var everywhere []span.Range
	for i := range uint64(n) {
		r := span.Range{Start: 10 * i, End: 10*i + 8}
		parts, everywhere = append(parts, span.Claim{Range: r}), append(everywhere, r)
	}
	var tree inlineTree
	tree.add(gsym.Inline{Ranges: everywhere[1:]}, 0)
	for i := range n {
		tree.add(gsym.Inline{Depth: 1, CallLine: uint32(i), Ranges: everywhere[i : i+1]}, 0)
	}
	trees := tree.divide(parts)
	if len(trees[0].calls) > 0 {
		t.Errorf("the first part has calls without their caller: %v", trees[0].calls)
	}
	for i := 1; i < n; i++ {
		own, calls := everywhere[i:i+1], trees[i].calls
		if len(calls) != 2 || calls[1].CallLine != uint32(i) || !slices.Equal(calls[0].Ranges, own) || !slices.Equal(calls[1].Ranges, own) {
			t.Fatalf("part %d has %v", i, calls)
		}
	}
}

func TestCallsThatSpanEveryPartAreNotCopied(t *testing.T) {
	const n = 1000
	var parts []span.Claim
	var tree inlineTree
	for i := range uint64(n) {
		parts = append(parts, span.Claim{Range: span.Range{Start: 10 * i, End: 10*i + 8}})
		tree.add(gsym.Inline{Ranges: []span.Range{{End: 10 * n}}}, 0)
	}
	if trees := tree.divide(parts); trees != nil {
		t.Errorf("each part has %d calls", len(trees[0].calls))
	}
}
