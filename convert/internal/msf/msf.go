// Package msf reads the containers of PDB files. Each holds numbered streams of
// bytes: MSF in blocks of one size, and MSFZ in compressed chunks.
//
// A [File] is a view of its caller's bytes, and is safe for concurrent use.
package msf

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

const (
	blockedMagic = "Microsoft C/C++ MSF 7.00\r\n\x1aDS"
	chunkedMagic = "Microsoft MSFZ Container\r\n\x1aALD"

	// deleted is the size that a directory states for a stream that is gone.
	deleted = 0xffffffff
)

// HasMagic reports whether data starts as a container does.
func HasMagic(data []byte) bool {
	return bytes.HasPrefix(data, []byte(blockedMagic)) || bytes.HasPrefix(data, []byte(chunkedMagic))
}

// A File is a container whose directory has been read.
type File struct {
	streams []Stream
}

// Open reads the directory of a container.
func Open(data []byte) (*File, error) {
	read := readBlocked
	switch {
	case !HasMagic(data):
		return nil, errors.New("it is neither MSF 7 nor MSFZ")
	case bytes.HasPrefix(data, []byte(chunkedMagic)):
		read = readChunked
	}
	streams, err := read(data)
	if err != nil {
		return nil, fmt.Errorf("the directory of streams: %w", err)
	}
	return &File{streams}, nil
}

// Stream returns the stream with a number. One that is absent is empty.
func (f *File) Stream(number uint32) Stream {
	if uint64(number) >= uint64(len(f.streams)) {
		return Stream{}
	}
	return f.streams[number]
}

// A Stream is a sequence of bytes that may be scattered over the file.
type Stream struct {
	size    uint64
	storage storage
}

// A storage is where the bytes of one stream are.
type storage interface {
	// run returns a view of at least one and at most size bytes from an offset.
	// The caller has checked that they are within the stream.
	run(offset, size uint64) ([]byte, error)
}

// Size returns the number of bytes in the stream.
func (s Stream) Size() uint64 { return s.size }

// Bytes is [Stream.Read] for the whole stream.
func (s Stream) Bytes() ([]byte, error) { return s.Read(0, s.size, nil) }

// Read returns a part of the stream. That is a view of the file if the part lies
// in one piece. Otherwise it is a copy, which reuses buffer unless that is nil.
func (s Stream) Read(offset, size uint64, buffer *[]byte) ([]byte, error) {
	if offset > s.size || size > s.size-offset {
		return nil, fmt.Errorf("%d bytes at offset %#x lie past the stream's %d", size, offset, s.size)
	}
	if buffer == nil {
		buffer = new([]byte)
	}
	joined := (*buffer)[:0]
	for end := offset + size; offset < end; {
		run, err := s.storage.run(offset, end-offset)
		if err != nil || uint64(len(run)) == size {
			return run, err
		}
		joined = slices.Grow(joined, int(end-offset))
		joined = append(joined, run...)
		offset += uint64(len(run))
	}
	*buffer = joined
	return joined, nil
}
