package gsym

import (
	"encoding/binary"
	"errors"
	"slices"
	"sort"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

var errBadID = errors.New("a name or a file is outside its table")

// A Location is the answer for one address.
type Location struct {
	Function Range
	Frames   []Frame // innermost first; all but the last were inlined
}

// Lookup returns the frames at address, or [ErrNotFound]. It builds them in
// buf's storage, and allocates nothing if they fit.
func (r *Reader) Lookup(address uint64, buf []Frame) (Location, error) {
	return r.lookup(address, buf, nil)
}

func (r *Reader) lookup(address uint64, buf []Frame, x *Index) (Location, error) {
	after := r.firstAbove(address)
	rec, s := x.known(after-1, address)
	if rec == nil {
		i, found, err := r.find(address, after)
		if err != nil {
			return Location{Frames: buf[:0]}, err
		}
		rec, s = &found, x.shortcutsFor(i, &found)
	}
	frames, err := rec.frames(address, buf[:0], s)
	for _, f := range frames {
		if !r.hasFrame(f) {
			err = errBadID
		}
	}
	if err != nil {
		return Location{Frames: buf[:0]}, rec.damaged(err)
	}
	return Location{Function: rec.Range, Frames: frames}, nil
}

// Find returns the number of the function that covers address, or [ErrNotFound].
func (r *Reader) Find(address uint64) (int, error) {
	i, _, err := r.find(address, r.firstAbove(address))
	return i, err
}

func (r *Reader) find(address uint64, after int) (int, record, error) {
	if after == 0 {
		return 0, record{}, ErrNotFound
	}
	// llvm-gsymutil can write several records with one start, and the first that fits counts.
	first, start := after-1, r.Start(after-1)
	for first > 0 && r.Start(first-1) == start {
		first--
	}
	for i := first; i < after; i++ {
		rec, err := r.record(i)
		if err != nil {
			return 0, record{}, err
		}
		// It also writes size 0 for a label, which reaches to the next start.
		// LLVM lets the last one reach without limit; we do not guess.
		if rec.Contains(address) || rec.Empty() && (after < r.Len() || address == start) {
			return i, rec, nil
		}
	}
	return 0, record{}, ErrNotFound
}

// firstAbove returns the first function that starts above address, or Len.
func (r *Reader) firstAbove(address uint64) int {
	if r.header.AddressWidth != 4 || r.header.Order != binary.LittleEndian || address < r.header.Base {
		return sort.Search(r.Len(), func(i int) bool { return r.Start(i) > address })
	}
	// Nearly every large file is of this kind, and here no step is a call.
	table, offset := r.addresses, address-r.header.Base
	return sort.Search(r.Len(), func(i int) bool { return uint64(binary.LittleEndian.Uint32(table[4*i:])) > offset })
}

func (rec *record) frames(address uint64, frames []Frame, s *shortcuts) ([]Frame, error) {
	frames = append(frames, Frame{Name: rec.name})
	if rec.chunks[chunkLines] == nil {
		return frames, nil
	}
	lines := s.linesNear(rec, address)
	row := lines.seek(address)
	if lines.err != nil {
		return nil, lines.err
	}
	if rec.chunks[chunkInlines] != nil {
		c := cursor.New(rec.chunks[chunkInlines], rec.order)
		frames = rec.descend(&c, address, frames, s)
		if c.Err() != nil {
			return nil, c.Err()
		}
	}
	innermost := &frames[len(frames)-1]
	innermost.File, innermost.Line = row.File, row.Line
	slices.Reverse(frames)
	return frames, nil
}

// descend follows the inline tree to address. It appends a frame for each call
// on the way, and gives the frame before it the file and line of that call.
func (rec *record) descend(c *cursor.Cursor, address uint64, frames []Frame, s *shortcuts) []Frame {
	base := rec.Start
	level, offset := s.rootLevel(), address-base
	for root := true; ; {
		count := c.Count(c.ULEB(), 2)
		if count == 0 {
			return frames
		}
		first, inside := uint64(0), false
		for i := range count {
			start, size := c.ULEBPair()
			inside = inside || address-base-start < size
			if i == 0 {
				first = base + start
			}
		}
		if !inside {
			if root {
				return frames
			}
			skipCall(c, rec.width)
			continue
		}
		parent, call := readCall(c, rec.width)
		if !root {
			caller := &frames[len(frames)-1]
			caller.File, caller.Line = call.File, call.Line
			frames = append(frames, Frame{Name: call.Name})
		}
		if !parent {
			return frames
		}
		base, root = first, false
		if level != nil {
			var node uint64
			node, level = s.child(level, offset)
			if node == 0 {
				return frames
			}
			c.Seek(node)
		}
	}
}

// readCall reads what follows a node's ranges.
func readCall(c *cursor.Cursor, width offsetWidth) (hasChildren bool, call Frame) {
	hasChildren = c.U8() != 0
	var name StringID
	if width == narrow { // a function for this would not be inlined
		name = StringID(c.U32())
	} else {
		name = stringAt(c.U64())
	}
	file, line := c.ULEBPair()
	return hasChildren, Frame{Name: name, File: FileID(file), Line: uint32(line)}
}

// skipCall moves past what follows a node's ranges, and its children. They carry no length, so
// this is where a lookup in a large function spends its time; hence the bare indexing.
func skipCall(c *cursor.Cursor, width offsetWidth) {
	data, pos, depth := c.Rest(), 0, 0
	for {
		if pos < len(data) && data[pos] != 0 {
			depth++
		}
		pos = skipULEBs(data, pos+1+int(width), 2)
		for ; depth > 0 && pos < len(data) && data[pos] == 0; pos++ {
			depth-- // at the end of a list
		}
		if depth == 0 || pos > len(data) {
			c.Skip(uint64(pos))
			return
		}
		var count uint64
		count, pos = uleb(data, pos)
		if count == 0 || count > uint64(len(data)) {
			c.Failf("a call has %d ranges", count)
			return
		}
		pos = skipULEBs(data, pos, 2*int(count))
	}
}

// uleb reads a value at pos. Past the end it returns a position that is too.
func uleb(data []byte, pos int) (v uint64, next int) {
	for shift := uint(0); pos < len(data); shift += 7 {
		b := data[pos]
		pos++
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return v, pos
		}
	}
	return 0, len(data) + 1
}

func skipULEBs(data []byte, pos, n int) int {
	for ; n > 0; pos++ {
		if pos >= len(data) {
			return len(data) + 1
		}
		n -= int(^data[pos] >> 7)
	}
	return pos
}
