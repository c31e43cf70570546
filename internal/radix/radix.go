// Package radix sorts by address. The sorts before and after the units are the
// serial part of a conversion, and a radix sort shortens them.
package radix

import (
	"math/bits"
	"slices"
)

// Sort orders items by key, and those with one key by tie, which may be nil.
func Sort[T any](items []T, key func(*T) uint64, tie func(a, b T) int) {
	type keyed struct {
		key   uint64
		index int
	}
	from := make([]keyed, len(items))
	var differing uint64
	for i := range items {
		from[i] = keyed{key(&items[i]), i}
		differing |= from[i].key ^ from[0].key
	}
	const digit = 11
	to := make([]keyed, len(items))
	for differing != 0 {
		shift := bits.TrailingZeros64(differing)
		differing &^= (1<<digit - 1) << shift
		var next [1 << digit]int
		for _, k := range from {
			next[k.key>>shift&(1<<digit-1)]++
		}
		total := 0
		for d, count := range &next {
			next[d], total = total, total+count
		}
		for _, k := range from {
			d := k.key >> shift & (1<<digit - 1)
			to[next[d]] = k
			next[d]++
		}
		from, to = to, from
	}

	// Move the items along each cycle of the permutation, so that they are not copied.
	for i := range items {
		first, at := items[i], i
		for from[at].index != i {
			source := from[at].index
			items[at], from[at].index, at = items[source], at, source
		}
		items[at], from[at].index = first, at
	}
	for start, end := 0, 0; tie != nil && start < len(items); start = end {
		for end < len(items) && from[end].key == from[start].key {
			end++
		}
		if end-start > 1 {
			slices.SortFunc(items[start:end], tie)
		}
	}
}
