package span

import (
	"cmp"
	"slices"
)

// A Claim is a range and the number of whoever claims it.
type Claim struct {
	Range
	Owner int
}

// Flatten appends to dst ascending, disjoint claims that cover the same
// addresses as the given ones, which it reorders. An address goes to the claim
// that starts last, then to the shortest, then to the lowest owner. So an inner
// range splits an outer one, and a partial overlap trims the earlier.
func Flatten(dst, claims []Claim) []Claim {
	slices.SortFunc(claims, func(a, b Claim) int {
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(b.Owner, a.Owner))
	})
	// In this order each claim beats all before it, so the open ones form a
	// stack, which fits in the part of the slice already read.
	open := claims[:0]
	var done uint64
	emitUntil := func(limit uint64) {
		for len(open) > 0 && done < limit {
			top := open[len(open)-1]
			if end := min(top.End, limit); end > done {
				dst = append(dst, Claim{Range{done, end}, top.Owner})
				done = end
			}
			if top.End <= done {
				open = open[:len(open)-1]
			}
		}
	}
	for _, c := range claims {
		if c.Empty() {
			continue
		}
		emitUntil(c.Start)
		open, done = append(open, c), c.Start
	}
	emitUntil(^uint64(0))
	return dst
}

// EndingAfter returns those of some flattened claims that end after address.
func EndingAfter(claims []Claim, address uint64) []Claim {
	lo, hi := 0, len(claims)
	for lo < hi {
		if mid := int(uint(lo+hi) / 2); claims[mid].End <= address {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return claims[lo:]
}
