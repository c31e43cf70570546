package convert

import (
	"sync"

	"github.com/gsymfs/gsymfs/internal/span"
)

// A rank decides between functions that describe one range, and the lowest wins.
type rank uint64

// newRank prefers a function with lines, and then the first in .debug_info.
func newRank(hasLines bool, unit, die int) rank {
	r := rank(unit)<<32 | rank(die)
	if !hasLines {
		r |= 1 << 63
	}
	return r
}

// owners records the lowest rank seen for each range. Linkers point the DWARF
// of every copy of an inline function at the one that they keep, and asking
// here first spares converting the others.
type owners struct {
	mu        sync.Mutex
	ranks     map[span.Range]rank
	displaced map[owner]bool // few, since units are converted nearly in order
}

// An owner is a function that has taken a range.
type owner struct {
	code span.Range
	rank rank
}

func newOwners(sizeHint int) *owners {
	return &owners{ranks: make(map[span.Range]rank, sizeHint), displaced: map[owner]bool{}}
}

// take reports whether a function is the best so far for its range.
func (o *owners) take(by owner) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	previous, taken := o.ranks[by.code]
	if taken && previous <= by.rank {
		return false
	}
	if taken {
		o.displaced[owner{by.code, previous}] = true
	}
	o.ranks[by.code] = by.rank
	return true
}
