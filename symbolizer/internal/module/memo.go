package module

import (
	"math/bits"
	"sync/atomic"
)

// A memo remembers the text for each ID, since demangling costs more than a
// lookup. It is a hash table of fixed size, without locks, that overwrites when a
// bucket is full, and starts afresh when its texts pass a budget.
type memo[ID ~uint32, V sized] struct {
	compute func(ID) V
	slots   []atomic.Pointer[memoized[ID, V]]
	budget  int64        // in bytes
	used    atomic.Int64 // since the last fresh start, overwritten values included
}

type sized interface{ size() int }

type memoized[ID, V any] struct {
	id    ID
	value V
}

func newMemo[ID ~uint32, V sized](compute func(ID) V, slots int, budget int64) *memo[ID, V] {
	powerOfTwo := 1 << bits.Len(uint(max(slots, 2)-1))
	return &memo[ID, V]{compute: compute, slots: make([]atomic.Pointer[memoized[ID, V]], powerOfTwo), budget: budget}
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
	if m.used.Add(int64(fresh.value.size())) > m.budget {
		m.clear()
	}
	slot.Store(fresh)
	return &fresh.value
}

func (m *memo[ID, V]) clear() {
	m.used.Store(0)
	for i := range m.slots {
		m.slots[i].Store(nil)
	}
}
