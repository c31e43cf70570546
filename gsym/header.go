package gsym

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// NewReader returns a Reader over data, which it does not copy and which must
// not change while the Reader is in use.
func NewReader(data []byte) (*Reader, error) {
	order := orderOf(data)
	if order == nil {
		return nil, fmt.Errorf("%w: the magic number is missing", ErrFormat)
	}
	c := cursor.At(data, 4, order)
	r := &Reader{header: Header{Order: order}, version: int(c.U16())}
	err := c.Err()
	switch {
	case err != nil:
	case r.version == version1:
		err = r.readVersion1(&c, data)
	case r.version == version2:
		err = r.readVersion2(&c, data)
	default:
		err = fmt.Errorf("version %d, and only versions %d and %d are read", r.version, version1, version2)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	return r, nil
}

func validWidth(w int) bool { return w == 1 || w == 2 || w == 4 || w == 8 }

// readVersion1 finds the tables, most of which follow the header in a fixed order.
func (r *Reader) readVersion1(c *cursor.Cursor, data []byte) error {
	width, idSize := uint64(c.U8()), c.U8()
	r.header.AddressWidth, r.header.Base = int(width), c.U64()
	count, stringsAt, stringsSize := uint64(c.U32()), c.U32(), c.U32()
	id := c.Bytes(MaxUUID)
	if !validWidth(int(width)) || idSize > MaxUUID {
		c.Failf("address width %d or ID length %d is impossible", width, idSize)
	}
	r.width, r.count, r.records = narrow, int(count), data
	r.addresses = c.Bytes(count * width)
	c.Skip(uint64(padding(len(r.addresses))))
	r.offsets = c.Bytes(count * uint64(narrow))
	r.readFiles(c)
	c.Seek(uint64(stringsAt))
	r.strings = c.Bytes(uint64(stringsSize))
	if c.Err() != nil {
		return c.Err()
	}
	r.header.UUID = id[:idSize]
	return nil
}

func (r *Reader) readFiles(c *cursor.Cursor) {
	count := c.U32()
	r.files = c.Bytes(uint64(count) * 2 * uint64(r.width))
	r.numFiles = int(count)
}

// readVersion2 finds the tables through the directory that follows the header.
func (r *Reader) readVersion2(c *cursor.Cursor, data []byte) error {
	width, encoding := uint64(c.U8()), c.U8()
	r.header.AddressWidth, r.header.Base = int(width), c.U64()
	count := uint64(c.U32())
	sections, err := readDirectory(c, data)
	if err != nil {
		return err
	}
	r.width, r.count, r.records = wide, int(count), sections[sectionRecords]
	r.addresses = sections[sectionAddresses]
	r.offsets = sections[sectionOffsets]
	r.strings = sections[sectionStrings]
	// The ID can lie anywhere. A copy keeps the header usable when that part of a lazy mapping is not.
	r.header.UUID = bytes.Clone(sections[sectionUUID])
	files := cursor.New(sections[sectionFiles], r.header.Order)
	r.readFiles(&files)
	switch {
	case !validWidth(int(width)):
		return fmt.Errorf("the address width is %d, and only 1, 2, 4 and 8 are read", width)
	case encoding != 0:
		return fmt.Errorf("the strings are in encoding %d, and only encoding 0 is read", encoding)
	case uint64(len(r.addresses)) != count*width || uint64(len(r.offsets)) != count*uint64(wide):
		return fmt.Errorf("the addresses or the offsets are not those of %d functions", count)
	case uint64(len(r.strings)) > math.MaxUint32:
		return errors.New("the strings take over 4 GiB, which is more than is read")
	case files.Err() != nil:
		return fmt.Errorf("the table of files: %w", files.Err())
	}
	return nil
}

// A sectionType says what an entry in the directory of version 2 leads to.
type sectionType uint32

const (
	sectionEnd sectionType = iota
	sectionAddresses
	sectionOffsets
	sectionStrings
	sectionFiles
	sectionRecords
	sectionUUID // the only one that may be missing
)

// A directory holds the contents of each section, by type.
type directory [sectionUUID + 1][]byte

func readDirectory(c *cursor.Cursor, data []byte) (d directory, err error) {
	for {
		kind, offset, size := sectionType(c.U32()), c.U64(), c.U64()
		switch end := uint64(len(data)); {
		case c.Err() != nil:
			return d, c.Err()
		case kind == sectionEnd:
			return d, d.checkComplete()
		case kind > sectionUUID: // LLVM may add types without a new version
		case d[kind] != nil:
			return d, fmt.Errorf("there are two sections of type %d", kind)
		case offset > end || size > end-offset:
			return d, fmt.Errorf("the file is cut off: the section of type %d lies past its %d bytes", kind, end)
		default:
			d[kind] = data[offset : offset+size]
		}
	}
}

func (d *directory) checkComplete() error {
	for kind := sectionAddresses; kind < sectionUUID; kind++ {
		if d[kind] == nil {
			return fmt.Errorf("there is no section of type %d", kind)
		}
	}
	return nil
}
