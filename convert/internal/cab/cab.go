// Package cab unpacks the cabinets in which a symbol store keeps one file each.
package cab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

const (
	magic = "MSCF"
	// blockSize is the most that a block unpacks to, and also how far back it may refer.
	blockSize = 32 << 10
	// maxRatio is the most that a byte of deflate data holds.
	maxRatio = 1032
)

// A Member is the first file in a cabinet.
type Member struct {
	Name string

	size    uint64
	method  uint16
	blocks  cursor.Cursor
	reserve uint64 // the bytes between each block's header and its data
}

// First reads the headers of a cabinet.
func First(data []byte) (*Member, error) {
	const filesField, flagsField, headerSize = 16, 30, 36
	const spansCabinets, hasReserve = 1 | 2, 4
	if !bytes.HasPrefix(data, []byte(magic)) {
		return nil, errors.New("it is not a cabinet")
	}
	c := cursor.At(data, filesField, binary.LittleEndian)
	filesAt := c.U32()
	c.Seek(flagsField)
	flags := c.U16()
	c.Seek(headerSize)
	m := &Member{}
	if flags&hasReserve != 0 {
		inHeader := c.U16()
		c.Skip(1) // in each folder
		m.reserve = uint64(c.U8())
		c.Skip(uint64(inHeader))
	}
	m.blocks = cursor.At(data, uint64(c.U32()), binary.LittleEndian)
	c.Skip(2) // the count of blocks
	m.method = c.U16()

	c.Seek(uint64(filesAt))
	m.size = uint64(c.U32())
	offset, folder := c.U32(), c.U16()
	c.Skip(6) // the date, time and attributes
	m.Name = string(c.CString())
	if flags&spansCabinets != 0 || offset != 0 || folder != 0 {
		return nil, errors.New("the cabinet does not start with a whole file")
	}
	return m, c.Err()
}

// Unpack returns the file's contents.
func (m *Member) Unpack() ([]byte, error) {
	const methodMask, stored, mszip = 0xf, 0, 1
	method := m.method & methodMask
	c := m.blocks
	switch {
	case method != stored && method != mszip:
		return nil, errors.New("the cabinet is compressed with LZX or Quantum, and only MSZIP is read; unpack it first")
	case m.size > maxRatio*uint64(c.Len()):
		return nil, fmt.Errorf("the cabinet is cut off: it cannot hold the %d bytes that it claims", m.size)
	}
	contents := make([]byte, 0, m.size+blockSize)
	inflater := flate.NewReader(nil)
	for uint64(len(contents)) < m.size && c.Err() == nil {
		block, size := m.nextBlock(&c)
		if method == stored {
			contents = append(contents, block...)
			continue
		}
		done := len(contents)
		contents = contents[:done+size]
		if err := inflate(inflater, contents[done:], block, contents[max(0, done-blockSize):done]); err != nil {
			c.Failf("%w", err)
		}
	}
	if c.Err() != nil {
		return nil, fmt.Errorf("the cabinet is damaged: %w", c.Err())
	}
	return contents[:m.size], nil
}

// nextBlock returns a block's data, and the size that it unpacks to.
func (m *Member) nextBlock(c *cursor.Cursor) (block []byte, size int) {
	stated := c.U32()
	sizes := c.U32()
	c.Skip(m.reserve)
	block = c.Bytes(uint64(sizes & 0xffff))
	size = int(sizes >> 16)
	// A checksum of 0 is none, and writers disagree on whether it covers the reserve.
	if stated != 0 && m.reserve == 0 && stated != checksum(block)^sizes {
		c.Failf("a block has the wrong checksum")
	}
	if size > blockSize {
		c.Failf("a block claims %d bytes", size)
		return nil, 0
	}
	return block, size
}

// checksum combines little-endian words, but takes a last partial one as big-endian.
func checksum(data []byte) (sum uint32) {
	for ; len(data) >= 4; data = data[4:] {
		sum ^= binary.LittleEndian.Uint32(data)
	}
	var last uint32
	for _, b := range data {
		last = last<<8 | uint32(b)
	}
	return sum ^ last
}

// inflate fills dst from an MSZIP block, which may refer to the bytes before it.
func inflate(inflater io.Reader, dst, block, before []byte) error {
	deflated, ok := bytes.CutPrefix(block, []byte("CK"))
	if !ok {
		return errors.New("a block is not MSZIP")
	}
	if err := inflater.(flate.Resetter).Reset(bytes.NewReader(deflated), before); err != nil {
		return err
	}
	_, err := io.ReadFull(inflater, dst)
	return err
}
