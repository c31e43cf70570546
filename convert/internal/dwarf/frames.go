package dwarf

import (
	"encoding/binary"
	"math"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// CallFrames is a section of call frame information (section 6.4.1): an FDE for
// each function, and the CIEs that say how to read them.
type CallFrames struct {
	Data        []byte
	Order       binary.ByteOrder
	AddressSize int
	// EH marks the dialect of .eh_frame, whose pointers may count from where they
	// are stored. Address is then that of the section.
	EH      bool
	Address uint64
}

// A pointerEncoding is a DW_EH_PE value: a format, and what it counts from.
type pointerEncoding uint8

const (
	pointerAddress pointerEncoding = 0x00
	pointerULEB    pointerEncoding = 0x01
	pointer2       pointerEncoding = 0x02
	pointer4       pointerEncoding = 0x03
	pointer8       pointerEncoding = 0x04
	pointerSigned  pointerEncoding = 0x08
	pointerFormat  pointerEncoding = 0x0f
	pointerPCRel   pointerEncoding = 0x10
)

// AppendStarts appends the first address of each FDE. It passes over those that
// it cannot read.
func (f *CallFrames) AppendStarts(dst []uint64) []uint64 {
	encodings := map[uint64]pointerEncoding{} // by the offset of their CIE
	for c := cursor.New(f.Data, f.Order); c.Len() > 0; {
		offset, entry := c.Pos(), c
		size := readLength(&entry)
		if entry.Err() != nil {
			break
		}
		c.Seek(entry.Pos() + uint64(entry.Len()))
		if f.EH {
			size = 4
		}
		idAt, id := entry.Pos(), entry.Uint(int(size))
		encoding, isFDE := pointerAddress, id != math.MaxUint64>>(64-8*size)
		if f.EH {
			encoding, isFDE = encodings[idAt-id]
		}
		if isFDE {
			start := f.readPointer(&entry, encoding)
			if entry.Err() == nil && encoding&^(pointerFormat|pointerPCRel) == 0 {
				dst = append(dst, start)
			}
		} else if f.EH && id == 0 {
			encoding := f.readCIE(&entry)
			if entry.Err() == nil {
				encodings[offset] = encoding
			}
		}
	}
	return dst
}

// readCIE reads as far as the encoding of addresses, in a CIE of .eh_frame.
func (f *CallFrames) readCIE(c *cursor.Cursor) pointerEncoding {
	version, augmentation := c.U8(), c.CString()
	c.ULEB() // code alignment
	c.SLEB() // data alignment
	if version == 1 {
		c.U8() // the return address's register
	} else {
		c.ULEB()
	}
	for _, letter := range augmentation {
		switch letter {
		case 'R':
			return pointerEncoding(c.U8())
		case 'z':
			c.ULEB() // the size of what the other letters add
		case 'L':
			c.U8()
		case 'P':
			f.readPointer(c, pointerEncoding(c.U8()))
		case 'S', 'B', 'G': // flags, with no data
		default:
			c.Failf("unknown augmentation %q", letter)
		}
	}
	return pointerAddress
}

func (f *CallFrames) readPointer(c *cursor.Cursor, encoding pointerEncoding) uint64 {
	var base, value uint64
	if encoding&pointerPCRel != 0 {
		base = f.Address + c.Pos()
	}
	switch encoding & pointerFormat {
	case pointerAddress, pointerAddress | pointerSigned:
		value = c.Uint(f.AddressSize)
	case pointerULEB:
		value = c.ULEB()
	case pointerULEB | pointerSigned:
		value = uint64(c.SLEB())
	case pointer2:
		value = uint64(c.U16())
	case pointer2 | pointerSigned:
		value = uint64(int16(c.U16()))
	case pointer4:
		value = uint64(c.U32())
	case pointer4 | pointerSigned:
		value = uint64(int32(c.U32()))
	case pointer8, pointer8 | pointerSigned:
		value = c.U64()
	default:
		c.Failf("unknown pointer encoding %#x", uint8(encoding))
	}
	if f.AddressSize == 4 {
		return uint64(uint32(base + value))
	}
	return base + value
}
