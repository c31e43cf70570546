package object

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/packed"
	"github.com/gsymfs/gsymfs/internal/shortage"
)

// MaxPackedSize is the most that a compressed binary, or a MiniDebugInfo section,
// may unpack to. A distribution's kernel with its DWARF is about 1 GB.
const MaxPackedSize = 4 << 30

// IsPacked reports whether f is compressed as a whole, which makes its headers slow to read.
func IsPacked(f *os.File) bool { return packed.UnpackerOf(f) != nil }

// packedStartSize is enough for the slices of a fat file, and for the signature of a PE file.
const packedStartSize = 4096

// readPackedStart reads just enough to tell a binary from any other
// compressed file, and returns what it read.
func readPackedStart(r io.Reader) ([]byte, error) {
	start := make([]byte, packedStartSize)
	n, err := io.ReadFull(r, start)
	start = start[:n]
	switch {
	case packed.IsIOError(err):
		return nil, err
	case isCore(start):
		return nil, errCore
	case !StartsAsBinary(start) || bytes.HasPrefix(start, []byte("MZ")) && !isPE(start):
		return nil, fmt.Errorf("%w: it is compressed, and does not hold one", ErrNotBinary)
	}
	return start, nil
}

func isCore(start []byte) bool {
	return isELF(start) && typeOf(start) == elf.ET_CORE || isMachO(start) && machoTypeOf(start) == machoCore
}

// checkPacked returns the start of the binary that f holds. It needs little time and memory.
func checkPacked(f *os.File) ([]byte, error) {
	r, err := packed.OpenStart(f)
	if err != nil {
		return nil, compressionError(err)
	}
	defer r.Close()
	return readPackedStart(r)
}

func compressionError(err error) error {
	if packed.IsIOError(err) {
		return err
	}
	return fmt.Errorf("%w: its compression is damaged: %w", ErrNotBinary, err)
}

func unpackBinary(ctx context.Context, f *os.File) (*mmap.Region, error) {
	// What was read for the check is not kept, as an error that came with it would be lost.
	if _, err := checkPacked(f); err != nil {
		return nil, err
	}
	r, err := packed.Open(f)
	if err != nil {
		return nil, compressionError(err)
	}
	defer r.Close()
	return unpackAll(ctx, r)
}

// unpackAll reads a stream of unknown length.
func unpackAll(ctx context.Context, r io.Reader) (*mmap.Region, error) {
	return mmap.Collect(func(w io.Writer) error {
		n, err := io.Copy(w, io.LimitReader(contextReader{ctx, r}, MaxPackedSize+1))
		switch {
		case shortage.Is(err) || packed.IsIOError(err) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
			return err
		case err != nil:
			return fmt.Errorf("the compressed data is damaged or cut off: %w", err)
		case n > MaxPackedSize:
			return fmt.Errorf("the compressed data unpacks to more than the limit of %d GiB", MaxPackedSize>>30)
		}
		return nil
	})
}

// A contextReader fails once its context has ended.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// MiniDebugInfo opens the small ELF file in .gnu_debugdata, whose symbols
// complement the dynamic ones. It returns [os.ErrNotExist] if there is none.
func (f *File) MiniDebugInfo() (*File, error) {
	const name = ".gnu_debugdata"
	if !f.Has(name) {
		return nil, os.ErrNotExist
	}
	stored, err := f.Section(name).Bytes()
	if err != nil {
		return nil, err
	}
	r, err := packed.XZ(bytes.NewReader(stored))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	region, err := unpackAll(f.ctx, r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	mini, err := parseRegion(f.ctx, region, "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	mini.Go = f.Go
	mini.FollowPrelink(&f.Description)
	return mini, nil
}
