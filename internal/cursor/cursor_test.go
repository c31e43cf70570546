package cursor

import (
	"encoding/binary"
	"math"
	"testing"
)

func TestValues(t *testing.T) {
	for _, v := range []int64{0, 1, -1, 63, 64, -64, -65, 1 << 40, math.MaxInt64, math.MinInt64} {
		c := New(binary.AppendUvarint(AppendSLEB(nil, v), uint64(v)), binary.LittleEndian)
		if signed, unsigned := c.SLEB(), c.ULEB(); signed != v || unsigned != uint64(v) || c.Len() != 0 || c.Err() != nil {
			t.Errorf("%d came back as %d and %d; error %v", v, signed, unsigned, c.Err())
		}
	}
	for order, want := range map[binary.ByteOrder][2]uint64{binary.LittleEndian: {0x030201, 0x07060504}, binary.BigEndian: {0x010203, 0x04050607}} {
		c := New([]byte{1, 2, 3, 4, 5, 6, 7}, order)
		if got := [2]uint64{c.Uint(3), uint64(c.U32())}; got != want {
			t.Errorf("%v: got %x, want %x", order, got, want)
		}
	}
}

func TestKeepsTheFirstError(t *testing.T) {
	for want, read := range map[string]func(*Cursor){
		"data is cut off at offset 0x1":                      func(c *Cursor) { c.ULEB() },
		"string has no end at offset 0x1":                    func(c *Cursor) { c.CString() },
		"count 2 is more than the data holds at offset 0x1":  func(c *Cursor) { c.Count(2, 2) },
		"offset 0x9 is past the end, which is at offset 0x3": func(c *Cursor) { c.Seek(9) },
	} {
		c := At([]byte{1, 0x80, 0x80}, 1, binary.LittleEndian)
		read(&c)
		c.Seek(0)
		if c.U8() != 0 || c.Err() == nil || c.Err().Error() != want {
			t.Errorf("got %v, want %s", c.Err(), want)
		}
	}
}
