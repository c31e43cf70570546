package object

import (
	"bufio"
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/shortage"
)

// MaxPackedSize is the most that a compressed kernel module, or a
// MiniDebugInfo section, may unpack to. The largest modules are about 500 MB.
const MaxPackedSize = 2 << 30

type unpacker func(io.Reader) (io.ReadCloser, error)

func unpackXZ(r io.Reader) (io.ReadCloser, error) {
	out, err := xz.NewReader(bufio.NewReader(r))
	return io.NopCloser(out), err
}

// unpackerFor recognises the three ways in which kernel modules are compressed.
func unpackerFor(data []byte) unpacker {
	switch {
	case bytes.HasPrefix(data, []byte("\xfd7zX")):
		return unpackXZ
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }
	case bytes.HasPrefix(data, []byte("\x28\xb5\x2f\xfd")):
		return func(r io.Reader) (io.ReadCloser, error) {
			d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
			if err != nil {
				return nil, err
			}
			return d.IOReadCloser(), nil
		}
	}
	return nil
}

// IsPacked reports whether f is compressed as a whole, which makes its headers slow to read.
func IsPacked(f *os.File) bool {
	var head [4]byte
	_, err := f.ReadAt(head[:], 0)
	return err == nil && unpackerFor(head[:]) != nil
}

// readModuleHeader reads just enough to tell a module from any other
// compressed file, and returns what it read.
func readModuleHeader(r io.Reader) ([]byte, error) {
	head := make([]byte, elf.EI_NIDENT+2)
	_, err := io.ReadFull(r, head)
	if isIOError(err) {
		return nil, err
	}
	// One of the two bytes of e_type is zero, whichever the byte order.
	if err != nil || string(head[:4]) != elfMagic || elf.Type(head[elf.EI_NIDENT])+elf.Type(head[elf.EI_NIDENT+1]) != elf.ET_REL {
		return nil, fmt.Errorf("%w that can be converted: it is compressed, and not a kernel module", ErrNotBinary)
	}
	return head, nil
}

func isIOError(err error) bool {
	_, ok := errors.AsType[*fs.PathError](err)
	return ok
}

func unpackModule(ctx context.Context, unpack unpacker, data []byte) (*mmap.Region, error) {
	r, err := unpack(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%w: its compression is damaged: %w", ErrNotBinary, err)
	}
	defer r.Close()
	head, err := readModuleHeader(r)
	if err != nil {
		return nil, err
	}
	return unpackAll(ctx, io.MultiReader(bytes.NewReader(head), r))
}

// unpackAll reads a stream of unknown length.
func unpackAll(ctx context.Context, r io.Reader) (*mmap.Region, error) {
	return mmap.Collect(func(w io.Writer) error {
		n, err := io.Copy(w, io.LimitReader(contextReader{ctx, r}, MaxPackedSize+1))
		switch {
		case shortage.Is(err) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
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
	packed, err := f.Section(name).Bytes()
	if err != nil {
		return nil, err
	}
	r, err := unpackXZ(bytes.NewReader(packed))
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
	return mini, nil
}
