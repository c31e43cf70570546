package radix

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAgainstComparisonSort(t *testing.T) {
	type item [2]uint64
	for seed := range uint64(200) {
		dice := rand.New(rand.NewPCG(seed, 0))
		mask, items := dice.Uint64()&dice.Uint64()>>(seed%64), make([]item, dice.IntN(300))
		for i := range items {
			items[i] = item{dice.Uint64()&mask | 1<<63, dice.Uint64()}
		}
		want := slices.SortedFunc(slices.Values(items), func(a, b item) int { return slices.Compare(a[:], b[:]) })
		Sort(items, func(i *item) uint64 { return i[0] }, func(a, b item) int { return cmp.Compare(a[1], b[1]) })
		if !slices.Equal(items, want) {
			t.Fatalf("seed %d: out of order", seed)
		}
	}
}
