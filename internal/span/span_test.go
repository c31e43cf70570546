package span

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAgainstEveryAddress(t *testing.T) {
	const size = 60
	for seed := range uint64(500) {
		dice := rand.New(rand.NewPCG(seed, 0))
		var claims []Claim
		var ranges []Range
		for owner := range dice.IntN(8) {
			start := dice.Uint64N(size - 20)
			r := Range{start, start + dice.Uint64N(20)}
			claims, ranges = append(claims, Claim{r, owner}), append(ranges, r)
		}
		flat, set := Flatten(nil, slices.Clone(claims)), NewSet(ranges)
		gaps := Set(slices.Collect(set.Gaps(Range{5, size})))
		for address := range uint64(size) {
			want, got := Claim{Owner: -1}, -1
			for _, c := range claims {
				if c.Contains(address) && (want.Owner < 0 || c.Start > want.Start || c.Start == want.Start && c.End < want.End) {
					want = c
				}
			}
			if rest := EndingAfter(flat, address); len(rest) > 0 && rest[0].Contains(address) {
				got = rest[0].Owner
			}
			if claimed := want.Owner >= 0; got != want.Owner || set.Contains(address) != claimed || gaps.Contains(address) != (!claimed && address >= 5) {
				t.Fatalf("at %d of %v: flattened to %v, set %v, gaps %v", address, claims, flat, set, gaps)
			}
		}
	}
}
