package msf

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sort"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// maxRatio bounds what a compressed byte may claim to hold. It is deflate's most, and far above any real chunk's.
const maxRatio = 1032

// A chunkedFile is an MSFZ file. Its chunks, once unpacked, form one sequence of bytes.
type chunkedFile struct {
	data     []byte
	chunks   []chunk
	unpacked uint64 // the size of that sequence
}

type chunk struct {
	start    uint64
	contents func() ([]byte, error) // unpacks it at the first call
}

// fragments is the storage of a stream in an MSFZ file.
type fragments struct {
	file *chunkedFile
	list []fragment
}

type fragment struct {
	start, end uint64 // in the stream
	place      uint64 // in the chunks, or else in the file
	inChunks   bool
}

func (f *fragments) run(offset, size uint64) ([]byte, error) {
	part := f.list[sort.Search(len(f.list), func(i int) bool { return f.list[i].end > offset })]
	place := part.place + offset - part.start
	size = min(size, part.end-offset)
	if !part.inChunks {
		return f.file.data[place : place+size], nil
	}
	chunks := f.file.chunks
	first := chunks[sort.Search(len(chunks), func(i int) bool { return chunks[i].start > place })-1]
	contents, err := first.contents()
	if err != nil {
		return nil, err
	}
	rest := contents[place-first.start:]
	return rest[:min(size, uint64(len(rest)))], nil
}

// readChunked reads the directory of an MSFZ file.
func readChunked(data []byte) ([]Stream, error) {
	const versionAt = 32
	header := cursor.At(data, versionAt, binary.LittleEndian)
	if version := header.U64(); version != 0 {
		return nil, fmt.Errorf("version %d of MSFZ is not known", version)
	}
	directoryAt, chunksAt := header.U64(), header.U64()
	streamCount := header.U32()
	packedDirectory := readPacked(&header, data, directoryAt)
	chunkCount := header.U32()
	if header.Err() != nil {
		return nil, header.Err()
	}
	file := &chunkedFile{data: data}
	if err := file.readChunks(chunksAt, chunkCount); err != nil {
		return nil, err
	}
	contents, err := packedDirectory.unpack()
	if err != nil {
		return nil, err
	}
	directory := cursor.New(contents, binary.LittleEndian)
	streams := make([]Stream, directory.Count(uint64(streamCount), 4))
	for i := range streams {
		streams[i] = file.readStream(&directory)
	}
	return streams, directory.Err()
}

func (f *chunkedFile) readChunks(offset uint64, count uint32) error {
	const entrySize = 20
	c := cursor.At(f.data, offset, binary.LittleEndian)
	f.chunks = make([]chunk, c.Count(uint64(count), entrySize))
	for i := range f.chunks {
		p := readPacked(&c, f.data, c.U64())
		f.chunks[i] = chunk{f.unpacked, sync.OnceValues(p.unpack)}
		f.unpacked += p.size
	}
	if f.unpacked > maxRatio*uint64(len(f.data)) {
		return errors.New("the chunks claim more than the file can hold")
	}
	return c.Err()
}

func (f *chunkedFile) readStream(c *cursor.Cursor) Stream {
	const inChunks = 1 << 63
	stored := &fragments{file: f}
	var end uint64
	for size := c.U32(); size != 0 && size != deleted; size = c.U32() {
		part := fragment{start: end, end: end + uint64(size), place: c.U64()}
		room := uint64(len(f.data))
		if index := part.place &^ inChunks >> 32; part.place >= inChunks && index < uint64(len(f.chunks)) {
			part.place = f.chunks[index].start + uint64(uint32(part.place))
			part.inChunks = true
			room = f.unpacked
		}
		if part.place > room || uint64(size) > room-part.place || part.end > f.unpacked+uint64(len(f.data)) {
			c.Failf("a stream lies outside the file")
		}
		stored.list = append(stored.list, part)
		end = part.end
	}
	return Stream{end, stored}
}

// packed is a chunk or the directory, as the file stores it.
type packed struct {
	codec  uint32
	stored []byte
	size   uint64
}

// readPacked reads the codec and the sizes of what lies at an offset into the file.
func readPacked(c *cursor.Cursor, file []byte, offset uint64) packed {
	p := packed{codec: c.U32()}
	at := cursor.At(file, offset, binary.LittleEndian)
	p.stored = at.Bytes(uint64(c.U32()))
	p.size = uint64(c.U32())
	if at.Err() != nil || p.size > maxRatio*uint64(len(p.stored)) {
		c.Failf("the file cannot hold a chunk of %d bytes", p.size)
	}
	return p
}

func (p packed) unpack() (contents []byte, err error) {
	const none, zstandard, deflate = 0, 1, 2
	switch p.codec {
	case none:
		contents = p.stored
	case zstandard:
		contents, err = unpackZstd(p.stored, p.size)
	case deflate:
		contents = make([]byte, p.size)
		_, err = io.ReadFull(flate.NewReader(bytes.NewReader(p.stored)), contents)
	default:
		return nil, fmt.Errorf("compression %d is not known", p.codec)
	}
	if err == nil && uint64(len(contents)) != p.size {
		err = errors.New("it does not have the stated size")
	}
	if err != nil {
		return nil, fmt.Errorf("a chunk is damaged: %w", err)
	}
	return contents, nil
}

func unpackZstd(stored []byte, size uint64) ([]byte, error) {
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.DecodeAll(stored, make([]byte, 0, size))
}
