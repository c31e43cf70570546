// Package packed recognises files that are compressed as a whole, and unpacks them as streams.
package packed

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// MagicSize is how many of a file's first bytes tell its format.
const MagicSize = 4

// An Unpacker returns what a compressed stream holds.
type Unpacker func(io.Reader) (io.ReadCloser, error)

// UnpackerFor returns the unpacker for a file that starts with some bytes, or nil if it is not compressed.
func UnpackerFor(start []byte) Unpacker {
	switch magic := string(start[:min(len(start), MagicSize)]); {
	case isXZ(start):
		return XZ
	case isZstd(start):
		return Zstd
	case magic == "\x04\x22\x4d\x18" || magic == "\x02\x21\x4c\x18": // the latter is from lz4 -l
		return unpackLZ4
	case strings.HasPrefix(magic, "\x1f\x8b"):
		return unpackGzip
	case len(magic) == MagicSize && magic >= "BZh1" && magic <= "BZh9":
		return Bzip2
	}
	return nil
}

// UnpackerOf is [UnpackerFor] for a file. One that cannot be read counts as not compressed.
func UnpackerOf(f io.ReaderAt) Unpacker { return UnpackerFor(startOf(f)) }

func startOf(f io.ReaderAt) []byte {
	var start [MagicSize]byte
	n, _ := f.ReadAt(start[:], 0) // whoever reads on will meet the error
	return start[:n]
}

func isXZ(start []byte) bool { return bytes.HasPrefix(start, []byte("\xfd7zX")) }

// isZstd also takes the frame to skip that pzstd starts with.
func isZstd(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")) || bytes.HasPrefix(start, []byte("\x50\x2a\x4d\x18"))
}

// Zstd is the [Unpacker] for zstd.
func Zstd(r io.Reader) (io.ReadCloser, error) {
	return newZstd(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
}

func newZstd(r io.Reader, options ...zstd.DOption) (io.ReadCloser, error) {
	d, err := zstd.NewReader(r, options...)
	if err != nil {
		return nil, err
	}
	return d.IOReadCloser(), nil
}

func unpackLZ4(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(lz4.NewReader(r)), nil }

// Bzip2 is the [Unpacker] for bzip2.
func Bzip2(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }

func unpackGzip(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }

// IsTrailingData reports whether an error says only that what follows a whole stream
// is not another. bsdtar pads its gzip output with zeros when that is a pipe.
func IsTrailingData(err error) bool { return errors.Is(err, gzip.ErrHeader) }

// IsIOError reports whether an error from a stream is a failure to read its file, and so says nothing of its content.
func IsIOError(err error) bool {
	_, ok := errors.AsType[*fs.PathError](err)
	return ok
}
