package dwarf

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gsymfs/gsymfs/internal/span"
)

const codeSize = 200

// randomMap cuts the code into functions, drops some, and lays the others out in another order.
// It also returns the old address of each new one.
func randomMap(random *rand.Rand) (moves AddressMap, from map[uint64]uint64) {
	for start := uint64(0); start < codeSize; {
		end := start + 1 + random.Uint64N(20)
		if random.IntN(4) > 0 {
			moves = append(moves, Move{Range: span.Range{Start: start, End: end}})
		}
		start = end
	}
	from = map[uint64]uint64{}
	next := uint64(0x1000)
	for _, i := range random.Perm(len(moves)) {
		moves[i].To = next
		for offset := range moves[i].Size() {
			from[next+offset] = moves[i].Start + offset
		}
		next += moves[i].Size() + random.Uint64N(2)
	}
	return moves, from
}

func randomRange(random *rand.Rand) span.Range {
	start := random.Uint64N(codeSize)
	return span.Range{Start: start, End: start + 1 + random.Uint64N(codeSize-start)}
}

func lineAt(t *LineTable, address uint64) (line uint32) {
	for i := range t.Sequences {
		for _, row := range t.Rows(&t.Sequences[i]) {
			if t.Sequences[i].Contains(address) && row.Address <= address {
				line = row.Line
			}
		}
	}
	return line
}

func TestMovedCodeKeepsItsRangesAndLines(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		moves, from := randomMap(random)
		code := randomRange(random)
		var before LineTable
		for address := code.Start; address < code.End; address += 1 + random.Uint64N(9) {
			before.rows = append(before.rows, Row{Address: address, Line: uint32(1 + len(before.rows))})
		}
		before.Sequences = []Sequence{{Range: code, Opening: before.rows[0], to: len(before.rows)}}

		after := before
		after.move(&Data{Moves: moves, ZeroIsCode: true})
		ranges := span.NewSet(moves.appendMoved(nil, code))
		for address := range uint64(0x1000 + 3*codeSize) {
			old, isLive := from[address]
			var want uint32
			if isLive {
				want = lineAt(&before, old)
			}
			if got := lineAt(&after, address); got != want || ranges.Contains(address) != (want != 0) {
				t.Fatalf("seed %d, at %#x: got line %d and the ranges %x, want line %d", seed, address, got, ranges, want)
			}
		}
	}
}

func TestShiftsInBothDirections(t *testing.T) {
	for by, want := range map[int64]span.Range{0x10: {Start: 0x30, End: 0x50}, -0x10: {Start: 0x10, End: 0x30}, -0x30: {End: 0x10}} {
		if got := Shifted(by).appendMoved(nil, span.Range{Start: 0x20, End: 0x40}); !slices.Equal(got, []span.Range{want}) {
			t.Errorf("by %#x: got %x, want %x", by, got, want)
		}
	}
}
