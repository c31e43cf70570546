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
	powerOfTwo := 1 << bits.Len(uint(max(slots, 2)-1))
	return memo[ID, V]{compute: compute, slots: make([]atomic.Pointer[memoized[ID, V]], powerOfTwo), largest: largest}
}

func (m *memo[ID, V]) get(id ID) *V {
	const probes, fibonacciHash = 4, 0x9e3779b97f4a7c15
	home := int(uint64(id) * fibonacciHash >> 32)
	mask := len(m.slots) - 1
	slot := &m.slots[home&mask]
	for i := range probes {
		next := &m.slots[(home+i)&mask]
		known := next.Load()
		if known == nil {
			slot = next
			break
		}
		if known.id == id {
			return &known.value
		}
	}
	fresh := &memoized[ID, V]{id, m.compute(id)}
	if fresh.value.size() <= m.largest {
		slot.Store(fresh)
	}
	return &fresh.value
}
