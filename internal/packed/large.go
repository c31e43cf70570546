package packed

import (
	"bufio"
	"bytes"
	"io"
	"io/fs"
	"math"

	"github.com/klauspost/compress/zstd"
)

// largestWindow is that of zstd --long=31. The decoder can need twice as much memory.
const largestWindow = 2 << 30

// Open returns the content of a file, compressed or not, that is worth more than an [Unpacker] spends.
// It takes any window of zstd, and decodes several blocks of that or of xz at once.
func Open(f io.ReaderAt) (io.ReadCloser, error) {
	stored := io.NewSectionReader(f, 0, sizeOf(f))
	switch start := startOf(f); {
	case isZstd(start):
		expanded := &zeroRunExpander{in: bufio.NewReaderSize(stored, 1<<20)}
		return newZstd(expanded, zstd.WithDecoderMaxWindow(largestWindow), zstd.WithDecoderLowmem(false))
	case isXZ(start):
		return openXZ(stored)
	}
	return openInOrder(stored)
}

func openInOrder(f io.ReaderAt) (io.ReadCloser, error) {
	stored := io.NewSectionReader(f, 0, math.MaxInt64)
	if unpack := UnpackerOf(f); unpack != nil {
		return unpack(stored)
	}
	return io.NopCloser(stored), nil
}

// sizeOf returns the largest size for a file that does not tell its own.
func sizeOf(f io.ReaderAt) int64 {
	switch f := f.(type) {
	case interface{ Size() int64 }:
		return f.Size()
	case fs.File:
		if info, err := f.Stat(); err == nil {
			return info.Size()
		}
	}
	return math.MaxInt64
}

// OpenStart is [Open] for only the first kilobytes, and needs little memory whatever the window.
func OpenStart(f io.ReaderAt) (io.ReadCloser, error) {
	if !isZstd(startOf(f)) {
		return openInOrder(f)
	}
	header, blocks, err := firstFrame(f)
	if err != nil {
		return nil, err
	}
	// The first block can refer to nothing before itself, so any window that holds a block will do.
	const window = 1 << 20
	small, err := (&zstd.Header{WindowSize: window, HasCheckSum: header.HasCheckSum}).AppendTo(nil)
	if err != nil {
		return nil, err
	}
	return Zstd(io.MultiReader(bytes.NewReader(small), io.NewSectionReader(f, blocks, math.MaxInt64-blocks)))
}

// firstFrame returns the header of a zstd file's first frame, and where its blocks start. pzstd puts its size before it.
func firstFrame(f io.ReaderAt) (header zstd.Header, blocks int64, err error) {
	for range 2 {
		var data [zstd.HeaderMaxSize]byte
		n, err := f.ReadAt(data[:], blocks)
		if n == 0 {
			return header, 0, err
		}
		if err := header.Decode(data[:n]); err != nil {
			return header, 0, err
		}
		blocks += int64(header.HeaderSize) + int64(header.SkippableSize)
		if !header.Skippable {
			return header, blocks, nil
		}
	}
	return header, 0, zstd.ErrMagicMismatch
}
