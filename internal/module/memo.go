package module

import (
	"sync"
	"sync/atomic"
)

// A memo remembers the text for each ID, since demangling costs more than a
// lookup. A shard that outgrows its share of the limit starts afresh.
type memo[ID ~uint32, V interface{ size() int }] struct {
	limit  atomic.Int64 // bytes; 0 for defaultMemoLimit
	shards [memoShards]struct {
		sync.Mutex
		values map[ID]V
		size   int
	}
}

const (
	memoShards       = 64
	defaultMemoLimit = 4 << 20
)

func (m *memo[ID, V]) get(id ID, compute func(ID) V) V {
	shard := &m.shards[uint32(id)*0x9e3779b1>>26]
	shard.Lock()
	value, ok := shard.values[id]
	shard.Unlock()
	if ok {
		return value
	}
	value = compute(id)
	shard.Lock()
	defer shard.Unlock()
	if shard.values == nil || shard.size > int(max(m.limit.Load(), defaultMemoLimit))/memoShards {
		shard.values, shard.size = map[ID]V{}, 0
	}
	const perEntry = 96
	shard.values[id], shard.size = value, shard.size+perEntry+value.size()
	return value
}
