package gsym

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// An Index makes many lookups in one file faster. The format has to be read
// from a function's start; an Index notes shortcuts into each large function
// when it is first looked up. It is safe for concurrent use, and gives the same
// frames as its Reader.
type Index struct {
	reader    *Reader
	functions []atomic.Pointer[shortcuts]
	room      atomic.Int64
}

// NewIndex returns an Index that adds shortcuts until they take about limit
// bytes. All of a file's take about as much as the file.
func NewIndex(r *Reader, limit int64) *Index {
	x := &Index{reader: r, functions: make([]atomic.Pointer[shortcuts], r.Len())}
	x.room.Store(limit)
	return x
}

// Lookup is [Reader.Lookup], except that it may allocate.
func (x *Index) Lookup(address uint64, buf []Frame) (Location, error) {
	return x.reader.lookup(address, buf, x)
}

// shortcutStride is about how many bytes, of code or of calls, lie between shortcuts.
const shortcutStride = 128

// shortcuts lead into one record's chunks. A nil pointer is valid, and has none.
type shortcuts struct {
	// The record's headers are far apart, so reading them again costs three cache misses.
	record  record
	decoder lineDecoder
	alone   bool       // no earlier record has its start
	lines   []lineStop // by address
	levels  [][]childRange
	root    int32 // the root's level, counted from 1
}

// A lineStop is the state of a lineDecoder just after a row.
type lineStop struct {
	Row
	pos int
}

// A childRange is a range of one of a node's children. A level is all those of one node, by address.
type childRange struct {
	start, end uint32 // from the function's start
	node       uint32 // where the child is in the chunk
	level      int32  // the child's own, counted from 1; 0 if it has none
}

// known returns function i and its shortcuts, if it has some and is the one for address.
func (x *Index) known(i int, address uint64) (*record, *shortcuts) {
	if x != nil && i >= 0 {
		if s := x.functions[i].Load(); s != nil && s.alone && s.record.Contains(address) {
			return &s.record, s
		}
	}
	return nil, nil
}

func (x *Index) shortcutsFor(i int, rec *record) *shortcuts {
	lines, inlines := rec.chunks[chunkLines], rec.chunks[chunkInlines]
	if x == nil || len(lines)+len(inlines) < 4*shortcutStride {
		return nil
	}
	if s := x.functions[i].Load(); s != nil || x.room.Load() <= 0 {
		return s
	}
	s := &shortcuts{lines: make([]lineStop, 0, min(len(lines), int(rec.Size()/shortcutStride))+1)}
	s.record, s.decoder, s.alone = *rec, newLineDecoder(lines, rec.Start), i == 0 || x.reader.Start(i-1) != rec.Start
	s.findLines(s.decoder)
	b := levelBuilder{shortcuts: s, c: cursor.New(inlines, rec.order), start: rec.Start}
	b.node(rec.Start, 0)
	if b.c.Err() == nil && len(b.open) > 0 {
		s.root = b.open[0].level
	}
	const fixed, perStop, perRange, perSlice = 320, 24, 16, 32
	size := fixed + perStop*cap(s.lines)
	for _, level := range s.levels {
		size += perSlice + perRange*cap(level)
	}
	x.room.Add(-int64(size))
	x.functions[i].Store(s)
	return s
}

func (s *shortcuts) findLines(d lineDecoder) {
	for d.seek(d.state.Address); d.pending; d.seek(d.state.Address + min(shortcutStride, math.MaxUint64-d.state.Address)) {
		if last := len(s.lines) - 1; last >= 0 && d.state.Address <= s.lines[last].Address {
			return // the address has wrapped
		}
		s.lines = append(s.lines, lineStop{d.state, d.pos})
	}
}

// linesNear returns a decoder of rec's lines, at the last stop at or below address.
func (s *shortcuts) linesNear(rec *record, address uint64) lineDecoder {
	if s == nil {
		return newLineDecoder(rec.chunks[chunkLines], rec.Start)
	}
	d := s.decoder
	if i := sort.Search(len(s.lines), func(i int) bool { return s.lines[i].Address > address }); i > 0 {
		d.state, d.pos, d.pending = s.lines[i-1].Row, s.lines[i-1].pos, true
	}
	return d
}

func (s *shortcuts) rootLevel() []childRange {
	if s == nil || s.root == 0 {
		return nil
	}
	return s.levels[s.root-1]
}

// child returns where the child that holds an offset is, or 0, and that child's level.
func (s *shortcuts) child(level []childRange, offset uint64) (node uint64, below []childRange) {
	i := sort.Search(len(level), func(i int) bool { return uint64(level[i].end) > offset })
	if i == len(level) || uint64(level[i].start) > offset {
		return 0, nil
	}
	if level[i].level != 0 {
		below = s.levels[level[i].level-1]
	}
	return uint64(level[i].node), below
}

type levelBuilder struct {
	*shortcuts
	c     cursor.Cursor
	start uint64
	open  []childRange // a stack, with the ranges of each node being read and of its children
}

// node reads a node and those inside it, and pushes its ranges. It returns
// false at the end of a list. On anything odd it fails, which leaves no shortcuts.
func (b *levelBuilder) node(base uint64, depth int) bool {
	const deepest = 1 << 12
	c, at, own := &b.c, uint32(b.c.Pos()), len(b.open)
	for range c.Count(c.ULEB(), 2) {
		start := base + c.ULEB() - b.start
		size := c.ULEB()
		if start > math.MaxUint32 || size > math.MaxUint32-start || depth > deepest {
			c.Failf("out of range")
		}
		b.open = append(b.open, childRange{start: uint32(start), end: uint32(start + size), node: at})
	}
	if len(b.open) == own {
		return false
	}
	if parent, _ := readCall(c, b.record.width); !parent {
		return true
	}
	children := len(b.open)
	for b.node(b.start+uint64(b.open[own].start), depth+1) {
	}
	if level := b.open[children:]; c.Pos()-uint64(at) > shortcutStride && sortDisjoint(level) {
		b.levels = append(b.levels, slices.Clone(level))
		for i := own; i < children; i++ {
			b.open[i].level = int32(len(b.levels))
		}
	}
	b.open = b.open[:children]
	return true
}

// sortDisjoint reports whether a search can stand in for taking the first match.
func sortDisjoint(level []childRange) bool {
	slices.SortFunc(level, func(a, b childRange) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(level); i++ {
		if level[i].start < level[i-1].end {
			return false
		}
	}
	return true
}
