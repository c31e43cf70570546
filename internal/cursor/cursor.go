// Package cursor reads integers and strings from untrusted bytes.
//
// A Cursor checks every read and keeps the first error, so a decoder reads
// straight through a record and checks once. After an error the cursor is at
// its end and every read gives zero, which ends the decoder's loops.
package cursor

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
)

// A Cursor is a position in a byte slice. Copies move independently.
type Cursor struct {
	data []byte
	pos  int
	big  bool
	err  error
}

// New returns a cursor at the start of data.
func New(data []byte, order binary.ByteOrder) Cursor {
	return Cursor{data: data, big: order == binary.BigEndian}
}

// At returns a cursor at an offset into data.
func At(data []byte, offset uint64, order binary.ByteOrder) Cursor {
	c := New(data, order)
	c.Seek(offset)
	return c
}

// Err returns the first error.
func (c *Cursor) Err() error { return c.err }

// Pos returns the offset of the next read.
func (c *Cursor) Pos() uint64 { return uint64(c.pos) }

// Len returns the number of unread bytes.
func (c *Cursor) Len() int { return len(c.data) - c.pos }

// Rest returns a view of the unread bytes.
func (c *Cursor) Rest() []byte { return c.data[c.pos:] }

// Failf records an error at the current offset, unless there is one already.
func (c *Cursor) Failf(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("%w at offset %#x", fmt.Errorf(format, args...), c.pos)
	}
	c.pos = len(c.data)
}

func (c *Cursor) cutOff() { c.Failf("data is cut off") }

// Seek moves to an offset from the start.
func (c *Cursor) Seek(offset uint64) {
	switch {
	case c.err != nil:
	case offset > uint64(len(c.data)):
		c.pos = len(c.data)
		c.Failf("offset %#x is past the end, which is", offset)
	default:
		c.pos = int(offset)
	}
}

// Limit hides all but the next n bytes.
func (c *Cursor) Limit(n uint64) {
	if n > uint64(c.Len()) {
		c.cutOff()
		return
	}
	c.data = c.data[:c.pos+int(n)]
}

// Skip moves past n bytes.
func (c *Cursor) Skip(n uint64) {
	if n > uint64(c.Len()) {
		c.cutOff()
		return
	}
	c.pos += int(n)
}

// Bytes returns a view of the next n bytes.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > uint64(c.Len()) {
		c.cutOff()
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.data[start:c.pos:c.pos]
}

// Count checks that n items of at least size bytes each can still follow, so
// that a caller may allocate for them. It returns n, or 0 after an error.
func (c *Cursor) Count(n uint64, size int) int {
	if n > uint64(c.Len()/size) {
		c.Failf("count %d is more than the data holds", n)
		return 0
	}
	return int(n)
}

// CString returns a view of a NUL-terminated string, without the NUL.
func (c *Cursor) CString() []byte {
	n := bytes.IndexByte(c.Rest(), 0)
	if n < 0 {
		c.Failf("string has no end")
		return nil
	}
	s := c.data[c.pos : c.pos+n : c.pos+n]
	c.pos += n + 1
	return s
}

// U8 reads a byte.
func (c *Cursor) U8() uint8 {
	if c.pos >= len(c.data) {
		c.cutOff()
		return 0
	}
	c.pos++
	return c.data[c.pos-1]
}

// U16 reads two bytes.
func (c *Cursor) U16() uint16 { return uint16(c.Uint(2)) }

// U32 reads four bytes.
func (c *Cursor) U32() uint32 {
	if rest := c.Rest(); len(rest) >= 4 && !c.big {
		c.pos += 4
		return binary.LittleEndian.Uint32(rest)
	}
	return uint32(c.Uint(4))
}

// U64 reads eight bytes.
func (c *Cursor) U64() uint64 { return c.Uint(8) }

// Uint reads an unsigned integer of 0 to 8 bytes.
func (c *Cursor) Uint(size int) uint64 {
	var v uint64
	switch rest := c.Rest(); {
	case len(rest) >= 8:
		v = binary.LittleEndian.Uint64(rest)
	case len(rest) >= size:
		var word [8]byte
		copy(word[:], rest)
		v = binary.LittleEndian.Uint64(word[:])
	default:
		c.cutOff()
		return 0
	}
	c.pos += size
	unused := uint(64 - 8*size)
	if c.big {
		return bits.ReverseBytes64(v) >> unused
	}
	return v << unused >> unused
}

// ULEB reads an unsigned LEB128 value. Bits past the 64th are dropped, as
// assemblers pad values that a linker may change.
func (c *Cursor) ULEB() uint64 {
	if pos := c.pos; uint(pos) < uint(len(c.data)) && c.data[pos] < 0x80 {
		c.pos++
		return uint64(c.data[pos])
	}
	var v uint64
	for i, b := range c.Rest() {
		v |= uint64(b&0x7f) << (7 * uint(i))
		if b < 0x80 {
			c.pos += i + 1
			return v
		}
	}
	c.cutOff()
	return 0
}

// ULEBPair reads two unsigned LEB128 values, faster than two calls if both are small.
func (c *Cursor) ULEBPair() (first, second uint64) {
	if rest := c.Rest(); len(rest) >= 2 && rest[0]|rest[1] < 0x80 {
		c.pos += 2
		return uint64(rest[0]), uint64(rest[1])
	}
	return c.ULEB(), c.ULEB()
}

// SLEB reads a signed LEB128 value.
func (c *Cursor) SLEB() int64 {
	start := c.pos
	v := c.ULEB()
	unused := uint(max(0, 64-7*(c.pos-start)))
	return int64(v) << unused >> unused
}

// AppendSLEB appends v as signed LEB128. The unsigned form is
// [binary.AppendUvarint].
func AppendSLEB(dst []byte, v int64) []byte {
	for v < -64 || v > 63 {
		dst = append(dst, byte(v)|0x80)
		v >>= 7
	}
	return append(dst, byte(v)&0x7f)
}
