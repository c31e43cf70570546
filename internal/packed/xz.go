package packed

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"

	"github.com/mikelolasagasti/xz"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

const (
	// maxDictionary is four times that of xz -9.
	maxDictionary = 256 << 20
	// blockMemory bounds the blocks that are unpacked ahead of their reader.
	blockMemory = 256 << 20

	xzHeaderSize, xzFooterSize = 12, 12
)

// XZ is the [Unpacker] for xz.
func XZ(r io.Reader) (io.ReadCloser, error) {
	out, err := xz.NewReader(r, maxDictionary)
	return xzReader{out}, cutOff(err)
}

type xzReader struct{ stream *xz.Reader }

func (r xzReader) Read(p []byte) (int, error) {
	n, err := r.stream.Read(p)
	return n, cutOff(err)
}

func (xzReader) Close() error { return nil }

// cutOff reports the end of the input as the other decoders do.
func cutOff(err error) error {
	if errors.Is(err, xz.ErrBuf) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// openXZ unpacks several blocks at once if the file has several, as dpkg, rpm and xz -T write it.
func openXZ(f *io.SectionReader) (io.ReadCloser, error) {
	blocks := xzBlocks(f)
	if len(blocks) < 2 {
		return XZ(f)
	}
	largest := slices.MaxFunc(blocks, func(a, b xzBlock) int { return int(a.size - b.size) })
	ahead := min(runtime.GOMAXPROCS(0), int(blockMemory/largest.size)-1)
	if ahead < 2 {
		return XZ(f)
	}
	r := &blockReader{file: f, pending: blocks}
	for range ahead {
		r.startNext(nil)
	}
	return r, nil
}

// An xzBlock is a part of a stream that unpacks by itself.
type xzBlock struct{ offset, stored, size int64 }

// xzBlocks reads the index at the end of a file. It returns nothing unless the file is one whole stream of modest blocks.
func xzBlocks(f *io.SectionReader) (blocks []xzBlock) {
	const maxIndexSize = 1 << 20
	footer := make([]byte, xzFooterSize)
	if _, err := f.ReadAt(footer, f.Size()-xzFooterSize); err != nil || !bytes.HasSuffix(footer, []byte("YZ")) {
		return nil
	}
	indexSize := 4 * (int64(binary.LittleEndian.Uint32(footer[4:])) + 1)
	indexAt := f.Size() - xzFooterSize - indexSize
	index := make([]byte, min(indexSize, maxIndexSize))
	if _, err := f.ReadAt(index, indexAt); err != nil {
		return nil
	}
	c := cursor.At(index, 1, binary.LittleEndian)
	offset := int64(xzHeaderSize)
	for range c.Count(c.ULEB(), 2) {
		unpadded, size := c.ULEBPair()
		if unpadded > blockMemory || size > blockMemory || size == 0 {
			return nil
		}
		block := xzBlock{offset: offset, stored: int64(unpadded+3) &^ 3, size: int64(size)}
		blocks = append(blocks, block)
		offset += block.stored
	}
	if c.Err() != nil || offset != indexAt {
		return nil
	}
	return blocks
}

var errEndOfBlock = errors.New("end of block")

// endOfBlock stands where the next block would.
type endOfBlock struct{}

func (endOfBlock) Read([]byte) (int, error) { return 0, errEndOfBlock }

// unpack has the decoder take the block for the first of its stream. It asks for more only once the block's checksum has passed.
func (b xzBlock) unpack(f io.ReaderAt, buffer []byte) ([]byte, error) {
	r, err := XZ(io.MultiReader(
		io.NewSectionReader(f, 0, xzHeaderSize), io.NewSectionReader(f, b.offset, b.stored), endOfBlock{}))
	if err != nil {
		return nil, err
	}
	buffer = slices.Grow(buffer[:0], int(b.size)+1)[:b.size+1]
	n, err := io.ReadFull(r, buffer)
	switch {
	case errors.Is(err, errEndOfBlock) && int64(n) == b.size:
		return buffer[:n], nil
	case err == nil || errors.Is(err, errEndOfBlock):
		return nil, xz.ErrData
	}
	return nil, err
}

// A blockReader reads one block while the next few are being unpacked.
type blockReader struct {
	file    io.ReaderAt
	pending []xzBlock
	started []chan unpackedBlock
	current unpackedBlock
	read    int // of current
}

type unpackedBlock struct {
	data []byte
	err  error
}

func (r *blockReader) startNext(buffer []byte) {
	if len(r.pending) == 0 {
		return
	}
	block, done := r.pending[0], make(chan unpackedBlock, 1)
	r.pending = r.pending[1:]
	r.started = append(r.started, done)
	go func() {
		data, err := block.unpack(r.file, buffer)
		done <- unpackedBlock{data, err}
	}()
}

func (r *blockReader) Read(p []byte) (int, error) {
	if r.read == len(r.current.data) && r.current.err == nil {
		r.advance()
	}
	n := copy(p, r.current.data[r.read:])
	r.read += n
	return n, r.current.err
}

func (r *blockReader) advance() {
	spare := r.current.data
	r.current, r.read = unpackedBlock{err: io.EOF}, 0
	if len(r.started) > 0 {
		r.current = <-r.started[0]
		r.started = r.started[1:]
		r.startNext(spare)
	}
}

// Close does not wait for the blocks that have been started.
func (r *blockReader) Close() error { return nil }
