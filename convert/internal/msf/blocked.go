package msf

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// blocks is the storage of a stream in an MSF file.
type blocks struct {
	file      []byte
	blockSize uint64
	numbers   []byte // of four bytes each
}

func (b *blocks) offsetOf(index uint64) uint64 {
	return uint64(binary.LittleEndian.Uint32(b.numbers[4*index:])) * b.blockSize
}

func (b *blocks) run(offset, size uint64) ([]byte, error) {
	index := offset / b.blockSize
	start := b.offsetOf(index) + offset%b.blockSize
	end := b.offsetOf(index) + b.blockSize
	for end-start < size && b.offsetOf(index+1) == end {
		index++
		end += b.blockSize
	}
	end = min(end, start+size)
	if end > uint64(len(b.file)) {
		return nil, fmt.Errorf("the file is cut off: a block lies past its %d bytes", len(b.file))
	}
	return b.file[start:end:end], nil
}

// readBlocked reads the directory of an MSF file. That is a stream itself, and so is the list of its blocks.
func readBlocked(data []byte) ([]Stream, error) {
	const blockSizeAt, directorySizeAt, blockListAt, smallestBlock = 32, 44, 52, 512
	header := cursor.At(data, blockSizeAt, binary.LittleEndian)
	blockSize := uint64(header.U32())
	if blockSize < smallestBlock || bits.OnesCount64(blockSize) != 1 {
		return nil, fmt.Errorf("%d is no size for a block", blockSize)
	}
	listSize := func(size uint64) uint64 { return (size + blockSize - 1) / blockSize * 4 }
	// next returns the stream whose list of blocks is next in c.
	next := func(c *cursor.Cursor, size uint64) Stream {
		if size > uint64(len(data)) {
			c.Failf("a stream of %d bytes is larger than the file", size)
		}
		numbers := c.Bytes(listSize(size))
		if c.Err() != nil {
			return Stream{}
		}
		return Stream{size, &blocks{data, blockSize, numbers}}
	}
	// follow returns a cursor over that stream.
	follow := func(c *cursor.Cursor, size uint64) cursor.Cursor {
		contents, err := next(c, size).Bytes()
		if err != nil {
			c.Failf("%w", err)
		}
		if c.Err() != nil {
			return *c
		}
		return cursor.New(contents, binary.LittleEndian)
	}

	header.Seek(directorySizeAt)
	directorySize := uint64(header.U32())
	header.Seek(blockListAt)
	blockList := follow(&header, listSize(directorySize))
	directory := follow(&blockList, directorySize)

	streams := make([]Stream, directory.Count(uint64(directory.U32()), 4))
	sizes := cursor.New(directory.Bytes(4*uint64(len(streams))), binary.LittleEndian)
	for i := range streams {
		if size := sizes.U32(); size != deleted {
			streams[i] = next(&directory, uint64(size))
		}
	}
	return streams, directory.Err()
}
