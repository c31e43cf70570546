package module

import (
	"math/bits"
	"sync/atomic"
)

// A memo remembers the text for each ID, since demangling costs more than a
// lookup. It is a hash table of fixed size, without locks, that overwrites when full.
type memo[ID ~uint32, V sized] struct {
	compute func(ID) V
	slots   []atomic.Pointer[memoized[ID, V]]
	largest int // the size of the largest value to keep
}

type sized interface{ size() int }

type memoized[ID, V any] struct {
	id    ID
	value V
}

func newMemo[ID ~uint32, V sized](compute func(ID) V, slots, largest int) memo[ID, V] {
	return memo[ID, V]{compute, make([]atomic.Pointer[memoized[ID, V]], 1<<bits.Len(uint(max(slots, 2)-1))), largest}
}

func (m *memo[ID, V]) get(id ID) *V {
	const probes = 4
	home, mask := int(uint64(id)*0x9e3779b97f4a7c15>>32), len(m.slots)-1
	slot := &m.slots[home&mask]
	for i := range probes {
		next := &m.slots[(home+i)&mask]
		if known := next.Load(); known == nil {
			slot = next
			break
		} else if known.id == id {
			return &known.value
		}
	}
	fresh := &memoized[ID, V]{id, m.compute(id)}
	if fresh.value.size() <= m.largest {
		slot.Store(fresh)
	}
	return &fresh.value
}
