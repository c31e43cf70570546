package fs

import (
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// An answerID is the node ID of a file in one of a binary's sub-folders. It
// holds the file's whole description, so such files cost the server no memory:
//
//	bit  63     set
//	bits 35-62  the ID of a window: a binary, and the high half of a subject
//	bits 32-34  the form
//	bits  0-31  the low half of the subject
type answerID uint64

const (
	answerBit   = 1 << 63
	windowShift = 35
	formShift   = 32
	formMask    = 1<<(windowShift-formShift) - 1
	maxWindowID = 1<<(63-windowShift) - 1
)

func (id answerID) window() uint64 { return uint64(id) &^ answerBit >> windowShift }
func (id answerID) form() form     { return form(id >> formShift & formMask) }

// A table holds the nodes that the kernel knows, until it forgets them.
type table struct {
	mu      sync.Mutex
	nodes   registry[nodeKey, node]
	windows registry[windowKey, *symbolizer.Info]
	// recent saves rendering an answer again for the open that follows its lookup.
	recent [64]renderedAnswer
}

type renderedAnswer struct {
	id   uint64
	data []byte
}

func (t *table) recentSlot(id uint64) *renderedAnswer { return &t.recent[id%uint64(len(t.recent))] }

type nodeKey struct {
	parent  uint64
	name    string
	mode    uint32
	version uint64
}

type windowKey struct {
	target  symbolizer.Target
	version uint64
	high    uint32
}

// A registry numbers values by key, and counts the kernel's references to each.
type registry[K comparable, V any] struct {
	byID  map[uint64]*slot[K, V]
	byKey map[K]*slot[K, V]
	last  uint64
	limit uint64
}

type slot[K comparable, V any] struct {
	id, inode, lookups uint64
	key                K
	value              V
	used               time.Time
}

func newRegistry[K comparable, V any](limit uint64) registry[K, V] {
	return registry[K, V]{byID: map[uint64]*slot[K, V]{}, byKey: map[K]*slot[K, V]{}, limit: limit}
}

func (r *registry[K, V]) add(key K, value V) *slot[K, V] {
	s := r.byKey[key]
	if s == nil {
		s = &slot[K, V]{id: r.unusedID(), key: key}
		r.byID[s.id] = s
		r.byKey[key] = s
	}
	s.value = value
	s.lookups++
	s.used = time.Now()
	return s
}

// unusedID counts from 1 to the limit, and then round again.
func (r *registry[K, V]) unusedID() uint64 {
	for {
		r.last = r.last%r.limit + 1
		if r.byID[r.last] == nil {
			return r.last
		}
	}
}

func (r *registry[K, V]) forget(id, lookups uint64) {
	s := r.byID[id]
	if s == nil {
		return
	}
	s.lookups -= min(lookups, s.lookups)
	if s.lookups == 0 {
		delete(r.byID, id)
		r.retire(s)
	}
}

// retire gives the slot's key a new ID from now on.
func (r *registry[K, V]) retire(s *slot[K, V]) {
	if r.byKey[s.key] == s {
		delete(r.byKey, s.key)
	}
}

func newTable(root node) *table {
	t := &table{nodes: newRegistry[nodeKey, node](answerBit - 1), windows: newRegistry[windowKey, *symbolizer.Info](maxWindowID)}
	t.nodes.add(nodeKey{}, root).inode = fuse.FUSE_ROOT_ID
	return t
}

// inodeOf derives an inode number from a path in the tree, so that it is the
// same for a placeholder and its file, and from mount to mount.
func inodeOf(parent uint64, name string) uint64 {
	return xxh3.HashStringSeed(name, parent)&^answerBit | 2
}

// add counts one lookup of n, and returns its node ID and inode number.
func (t *table) add(parent uint64, name string, n node) (id, inode uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if a, ok := n.(*answer); ok {
		window := t.windows.add(windowKey{a.binary.Target, a.binary.Version, uint32(a.subject >> 32)}, a.binary)
		id = answerBit | window.id<<windowShift | uint64(a.form)<<formShift | uint64(uint32(a.subject))
		const largest = 64 << 10
		if a.data != nil && len(a.data) <= largest {
			*t.recentSlot(id) = renderedAnswer{id, a.data}
		}
		return id, id
	}
	attr := n.attributes()
	s := t.nodes.add(nodeKey{parent, name, attr.mode, attr.version}, n)
	if above := t.nodes.byID[parent]; above != nil {
		s.inode = inodeOf(above.inode, name)
	}
	return s.id, s.inode
}

// get returns a node and its inode number, or nil. An answer may come unrendered.
func (t *table) get(id uint64, tree *tree) (node, uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id&answerBit == 0 {
		s := t.nodes.byID[id]
		if s == nil {
			return nil, 0
		}
		return s.value, s.inode
	}
	w := t.windows.byID[answerID(id).window()]
	if w == nil {
		return nil, 0
	}
	a := &answer{tree: tree, binary: w.value, form: answerID(id).form(), subject: uint64(w.key.high)<<32 | uint64(uint32(id))}
	if recent := t.recentSlot(id); recent.id == id {
		a.data = recent.data
	}
	return a, id
}

// replace makes a node stand for n until it is forgotten, and keeps lookups from
// returning it. A node is replaced only once.
func (t *table) replace(id uint64, n node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.nodes.byID[id]; s != nil && t.nodes.byKey[s.key] == s {
		s.value = n
		t.nodes.retire(s)
	}
}

func (t *table) forget(id, lookups uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id&answerBit != 0 {
		t.windows.forget(answerID(id).window(), lookups)
	} else if id != fuse.FUSE_ROOT_ID {
		t.nodes.forget(id, lookups)
	}
}

func (t *table) len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.nodes.byID) + len(t.windows.byID)
}

// idle returns the nodes that were last looked up before a time.
func (t *table) idle(before time.Time) (ids []uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, s := range t.nodes.byID {
		if id != fuse.FUSE_ROOT_ID && s.used.Before(before) {
			ids = append(ids, id)
		}
	}
	return ids
}
