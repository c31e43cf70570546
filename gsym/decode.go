package gsym

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

var errLinesCutOff = errors.New("the line table is cut off")

// A lineDecoder runs a line chunk.
type lineDecoder struct {
	data    []byte
	pos     int
	lo      uint32 // the lowest line step of a special opcode
	window  uint32 // how many line steps there are
	inverse uint32 // 65536/window rounded up, which divides a byte exactly
	state   Row
	pending bool // state is a row that no call has returned yet
	err     error
}

func newLineDecoder(data []byte, start uint64) lineDecoder {
	c := cursor.New(data, binary.LittleEndian)
	lo, hi, line := c.SLEB(), c.SLEB(), c.ULEB()
	if hi < lo {
		c.Failf("the line steps run from %d down to %d", lo, hi)
	}
	if c.Err() != nil {
		return lineDecoder{err: c.Err()}
	}
	window := uint32(min(uint64(hi-lo), 255)) + 1
	return lineDecoder{
		data: c.Rest(), lo: uint32(lo), window: window, inverse: (1<<16 + window - 1) / window,
		state: Row{Address: start, File: 1, Line: uint32(line)},
	}
}

// seek returns the last unread row at or below address, or a zero Row.
func (d *lineDecoder) seek(address uint64) (found Row) {
	data, pos, row := d.data, d.pos, d.state
	if d.pending {
		found = row
	}
	for d.pending = false; pos < len(data); {
		op := uint32(data[pos])
		pos++
		var operand uint64
		switch {
		case op >= opSpecial:
			step := (op - opSpecial) * d.inverse >> 16
			row.Line += d.lo + op - opSpecial - step*d.window
			row.Address += uint64(step)
		case op == opAdvanceLine:
			start := pos
			operand, pos = uleb(data, pos)
			unused := uint(max(0, 64-7*(pos-start)))
			row.Line += uint32(int64(operand) << unused >> unused)
			continue
		case op == opSetFile:
			operand, pos = uleb(data, pos)
			row.File = FileID(operand)
			continue
		case op == opAdvanceAddress:
			operand, pos = uleb(data, pos)
			row.Address += operand
		default:
			return found
		}
		if row.Address > address {
			d.pos, d.state, d.pending = pos, row, true
			return found
		}
		found = row
	}
	if d.err == nil {
		d.err = errLinesCutOff
	}
	return found
}

// decodeRows returns the rows that matter to a lookup: the last at each
// address, unless it repeats the row before.
func decodeRows(data []byte, start uint64) ([]Row, error) {
	var rows []Row
	d := newLineDecoder(data, start)
	for address := start; ; address = d.state.Address {
		row := d.seek(address)
		if last := len(rows) - 1; row != (Row{}) && (last < 0 || !samePlace(rows[last], row)) {
			rows = append(rows, row)
		}
		if !d.pending {
			return rows, d.err
		}
	}
}

func samePlace(a, b Row) bool { return a.File == b.File && a.Line == b.Line }

func (rec *record) decode(withMerged bool) (Function, error) {
	fn := Function{Range: rec.Range, Name: rec.name}
	for kind, payload := range rec.chunks {
		if payload == nil {
			continue
		}
		var err error
		c := cursor.New(payload, rec.order)
		switch chunkType(kind) {
		case chunkLines:
			fn.Rows, err = decodeRows(payload, rec.Start)
		case chunkInlines:
			fn.Inlines, err = rec.decodeInlines(&c)
		case chunkMerged:
			if withMerged { // they do not nest
				fn.Merged, err = rec.decodeMerged(&c)
			}
		case chunkCallSites:
			fn.CallSites, err = rec.decodeCallSites(&c)
		}
		if err != nil {
			return Function{}, err
		}
	}
	return fn, nil
}

func (rec *record) decodeInlines(c *cursor.Cursor) ([]Inline, error) {
	var inlines []Inline
	var ranges []Range // of all the calls, to allocate seldom
	err := rec.walkInlines(c, func(call Inline) {
		first := len(ranges)
		ranges = append(ranges, call.Ranges...)
		call.Ranges = slices.Clip(ranges[first:])
		inlines = append(inlines, call)
	})
	return inlines, err
}

// walkInlines visits each call in an inline chunk. Its Ranges last only until the next.
func (rec *record) walkInlines(c *cursor.Cursor, visit func(Inline)) error {
	return rec.walkTree(c, func(node Inline) {
		if node.Depth != rootDepth {
			visit(node)
		}
	})
}

// rootDepth is that of an inline chunk's root, which is the function itself.
const rootDepth = -1

// walkTree is walkInlines, with the root first.
func (rec *record) walkTree(c *cursor.Cursor, visit func(Inline)) error {
	var ranges []Range
	bases := []uint64{rec.Start} // what ranges count from, at each open level
	for {
		depth := rootDepth + len(bases) - 1
		ranges = ranges[:0]
		for range c.Count(c.ULEB(), 2) {
			offset, size := c.ULEBPair()
			from := bases[depth+1] + offset
			ranges = append(ranges, Range{Start: from, End: from + min(size, math.MaxUint64-from)})
		}
		if len(ranges) == 0 {
			bases = bases[:depth+1]
		} else {
			parent, call := readCall(c, rec.width)
			visit(Inline{depth, call.Name, call.File, call.Line, ranges})
			if parent {
				bases = append(bases, ranges[0].Start)
			}
		}
		if len(bases) <= 1 {
			return c.Err()
		}
	}
}

func (rec *record) decodeMerged(c *cursor.Cursor) ([]Function, error) {
	var merged []Function
	for range c.Count(uint64(c.U32()), 4) {
		inner := cursor.New(c.Bytes(uint64(c.U32())), rec.order)
		twin := readRecord(&inner, rec.Start, rec.order, rec.width)
		fn, err := twin.decode(false)
		if err := errors.Join(inner.Err(), err); err != nil {
			return nil, err
		}
		merged = append(merged, fn)
	}
	return merged, c.Err()
}

func (rec *record) decodeCallSites(c *cursor.Cursor) ([]CallSite, error) {
	sites := make([]CallSite, c.Count(uint64(c.U32()), 13))
	for i := range sites {
		offset, flags := c.U64(), c.U8()
		patterns := make([]StringID, c.Count(uint64(c.U32()), int(rec.width)))
		for j := range patterns {
			patterns[j] = stringAt(c.Uint(int(rec.width)))
		}
		sites[i] = CallSite{rec.Start + offset, flags&1 != 0, flags&2 != 0, patterns}
	}
	return sites, c.Err()
}
