package gsym

import (
	"bytes"
	"hash/maphash"
	"sync"
)

const (
	shardBits        = 6 // enough that 16 converting threads seldom meet
	shardMask        = 1<<shardBits - 1
	minSlab, maxSlab = 512, 8 << 10
)

// An interner numbers byte strings from many goroutines. The numbers depend on
// timing, so they never reach a file. The empty string is 0.
type interner struct {
	shards [shardMask + 1]shard
}

// A shard is an open-addressed table. Against a map it hashes once and holds
// no pointers in its slots.
type shard struct {
	mu    sync.Mutex
	slots []slot
	items [][]byte
	slab  []byte
}

type slot struct {
	hash uint32
	item uint32 // index into items plus one; 0 when free
}

var internSeed = maphash.MakeSeed()

func (t *interner) intern(s []byte) uint32 {
	if len(s) == 0 {
		return 0
	}
	hash := maphash.Bytes(internSeed, s)
	sh := &t.shards[hash&shardMask]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if 2*len(sh.items) >= len(sh.slots) {
		sh.grow()
	}
	at := sh.probe(uint32(hash>>32), s)
	if at.item == 0 {
		if len(s) > cap(sh.slab)-len(sh.slab) {
			sh.slab = make([]byte, 0, max(min(2*cap(sh.slab), maxSlab), minSlab, len(s)))
		}
		sh.slab = append(sh.slab, s...)
		sh.items = append(sh.items, sh.slab[len(sh.slab)-len(s):])
		*at = slot{uint32(hash >> 32), uint32(len(sh.items))}
	}
	return at.item<<shardBits | uint32(hash&shardMask)
}

// probe returns the slot that holds s, or the free one where it belongs.
func (sh *shard) probe(hash uint32, s []byte) *slot {
	for i := hash; ; i++ {
		at := &sh.slots[i&uint32(len(sh.slots)-1)]
		if at.item == 0 || at.hash == hash && bytes.Equal(sh.items[at.item-1], s) {
			return at
		}
	}
}

func (sh *shard) grow() {
	old := sh.slots
	sh.slots = make([]slot, max(16, 2*len(old)))
	for _, s := range old {
		if s.item != 0 {
			*sh.probe(s.hash, nil) = s
		}
	}
}

// The methods below take no lock: they are for use after the last intern.

// get returns the string with a number.
func (t *interner) get(id uint32) []byte {
	if id == 0 {
		return nil
	}
	return t.shards[id&shardMask].items[id>>shardBits-1]
}

// find returns the number of s, or 0.
func (t *interner) find(s []byte) uint32 {
	hash := maphash.Bytes(internSeed, s)
	if sh := &t.shards[hash&shardMask]; len(sh.slots) > 0 {
		if at := sh.probe(uint32(hash>>32), s); at.item != 0 {
			return at.item<<shardBits | uint32(hash&shardMask)
		}
	}
	return 0
}

// limit returns a number above all that were given out.
func (t *interner) limit() int {
	most := 0
	for i := range t.shards {
		most = max(most, len(t.shards[i].items))
	}
	return (most + 1) << shardBits
}
