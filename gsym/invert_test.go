package gsym_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gsymfs/gsymfs/gsym"
)

func allExtents(r *gsym.Reader) (all []gsym.Extent, err error) {
	inverter := gsym.NewInverter(r)
	for i := range r.Len() {
		extents, err := inverter.Extents(i)
		if err != nil {
			return nil, err
		}
		all = append(all, extents...)
	}
	return all, nil
}

// wantInverse checks that, at each address below a limit, the extents have just the frames of a lookup.
func wantInverse(t *testing.T, r *gsym.Reader, extents []gsym.Extent, limit uint64) {
	t.Helper()
	frames := make([][]gsym.Frame, limit)
	for i, e := range extents {
		if e.Empty() || i > 0 && e.Start < extents[i-1].Start {
			t.Fatalf("extent %d is empty or out of order: %v", i, extents)
		}
		for address := e.Start; address < min(e.End, limit); address++ {
			frames[address] = append(frames[address], e.Frame)
		}
	}
	for address, got := range frames {
		slices.Reverse(got)
		want, err := r.Lookup(uint64(address), nil)
		if err != nil && !errors.Is(err, gsym.ErrNotFound) || !slices.Equal(got, want.Frames) {
			t.Fatalf("at %#x the extents have %v, and a lookup gives %v and the error %v", address, got, want.Frames, err)
		}
	}
}

func TestExtentsAreTheInverseOfLookups(t *testing.T) {
	for seed := range uint64(60) {
		dice := rand.New(rand.NewPCG(seed, 0))
		functions := 1 + dice.IntN(12)
		size := uint64(1) << (2 + seed%9)
		r := open(t, randomSketch(dice, functions, size).build(t, gsym.Header{}))
		extents, err := allExtents(r)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		wantInverse(t, r, extents, 110+uint64(functions+1)*size)
	}
}

// Changed bytes give what a Builder never writes and other writers may: functions that overlap, share
// a start or have no size, and calls that overlap or stick out. A file that fails a lookup must fail here too.
func TestExtentsOfOddFilesAreTheInverseOrAnError(t *testing.T) {
	const functions, size = 4, 64
	inverted, refused := 0, 0
	for seed := range uint64(12) {
		dice := rand.New(rand.NewPCG(seed, 0))
		sound := randomSketch(dice, functions, size).build(t, gsym.Header{})
		for at, old := range sound {
			for _, changed := range []byte{0, old + 1, old - 1, byte(dice.IntN(size)), sound[max(0, at-1)]} {
				data := bytes.Clone(sound)
				data[at] = changed
				r, err := gsym.NewReader(data)
				if err != nil {
					continue
				}
				switch extents, err := allExtents(r); {
				case err == nil:
					wantInverse(t, r, extents, 110+(functions+1)*size)
					inverted++
				case errors.Is(err, gsym.ErrFormat):
					refused++
				default:
					t.Fatalf("seed %d, with %#x at %d: %v", seed, changed, at, err)
				}
			}
		}
	}
	if inverted == 0 || refused == 0 {
		t.Errorf("%d files were inverted, and %d refused", inverted, refused)
	}
}
