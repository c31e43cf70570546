package testbin

import (
	"encoding/binary"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// GSYMVersion2 rewrites a sound GSYM file of version 1 in version 2, with an ID of any length.
// No tool that the tests can install writes that version. This uses neither the Reader nor the Builder.
func GSYMVersion2(data, id []byte) []byte {
	w := widener{order: binary.LittleEndian}
	if data[0] == 'G' {
		w.order = binary.BigEndian
	}
	c := cursor.At(data, 6, w.order)
	width := c.U8()
	c.Skip(1)
	base, count := c.U64(), c.U32()
	stringsAt, stringsSize := c.U32(), c.U32()
	strings := data[stringsAt : stringsAt+stringsSize]
	c.Skip(gsym.MaxUUID)
	addresses := c.Bytes(uint64(count) * uint64(width))
	c.Skip(-c.Pos() & 3)
	var offsets, records []byte
	for range count {
		offsets = w.order.AppendUint64(offsets, uint64(len(records)))
		record := cursor.At(data, uint64(c.U32()), w.order)
		records = padTo(w.record(records, &record), 4)
	}
	numFiles := c.U32()
	files := w.offsets(w.order.AppendUint32(nil, numFiles), &c, 2*numFiles)

	out := w.order.AppendUint16(data[:4:4], 2)
	out = w.order.AppendUint64(append(out, width, 0), base)
	out = w.order.AppendUint32(out, count)
	const bodyStart = 160 // after a directory of up to six sections
	var body []byte
	for i, section := range [][]byte{addresses, offsets, strings, files, records, id} {
		if len(section) > 0 {
			body = padTo(body, 8)
			out = w.order.AppendUint32(out, uint32(i+1))
			out = w.order.AppendUint64(out, uint64(bodyStart+len(body)))
			out = w.order.AppendUint64(out, uint64(len(section)))
			body = append(body, section...)
		}
	}
	out = append(out, make([]byte, bodyStart-len(out))...)
	return append(out, body...)
}

func padTo(data []byte, multiple int) []byte {
	return append(data, make([]byte, -len(data)&(multiple-1))...)
}

// A widener copies from a cursor, and makes each string's offset 8 bytes wide.
type widener struct{ order gsym.ByteOrder }

func (w widener) offsets(out []byte, c *cursor.Cursor, count uint32) []byte {
	for range count {
		out = w.order.AppendUint64(out, uint64(c.U32()))
	}
	return out
}

func (w widener) record(out []byte, c *cursor.Cursor) []byte {
	out = append(out, c.Bytes(4)...)
	out = w.offsets(out, c, 1)
	for {
		kind := c.U32()
		out = w.order.AppendUint32(out, kind)
		out = w.sized(out, c, []rewrite{w.verbatim, w.verbatim, w.inlines, w.merged, w.callSites}[kind])
		if kind == 0 {
			return out
		}
	}
}

type rewrite func(out []byte, c *cursor.Cursor) []byte

// sized rewrites bytes that follow their length.
func (w widener) sized(out []byte, c *cursor.Cursor, content rewrite) []byte {
	inner := cursor.New(c.Bytes(uint64(c.U32())), w.order)
	payload := content(nil, &inner)
	return append(w.order.AppendUint32(out, uint32(len(payload))), payload...)
}

func (widener) verbatim(out []byte, c *cursor.Cursor) []byte { return append(out, c.Rest()...) }

func (w widener) inlines(out []byte, c *cursor.Cursor) []byte {
	for c.Len() > 0 {
		ranges := c.ULEB()
		out = binary.AppendUvarint(out, ranges)
		if ranges == 0 {
			continue
		}
		for range 2 * ranges {
			out = binary.AppendUvarint(out, c.ULEB())
		}
		out = w.offsets(append(out, c.U8()), c, 1)
		out = binary.AppendUvarint(out, c.ULEB())
		out = binary.AppendUvarint(out, c.ULEB())
	}
	return out
}

func (w widener) merged(out []byte, c *cursor.Cursor) []byte {
	out = append(out, c.Bytes(4)...)
	for c.Len() > 0 {
		out = w.sized(out, c, w.record)
	}
	return out
}

func (w widener) callSites(out []byte, c *cursor.Cursor) []byte {
	out = append(out, c.Bytes(4)...)
	for c.Len() > 0 {
		out = append(out, c.Bytes(9)...) // the return address and the flags
		patterns := c.U32()
		out = w.offsets(w.order.AppendUint32(out, patterns), c, patterns)
	}
	return out
}
