package corefile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/gsymfs/gsymfs/internal/packed"
	"github.com/gsymfs/gsymfs/symbolizer/internal/scratch"
)

// Is reports whether a file is a core, plain or compressed. It reads only the start.
func Is(f io.ReaderAt) (bool, error) {
	content, err := packed.OpenStart(f)
	if err == nil {
		defer content.Close()
		_, err = readHeader(content)
	}
	if packed.IsIOError(err) {
		return false, err
	}
	return err == nil, nil
}

// Unpack returns the content of a compressed core, or as much of it as one that is cut off has.
// The copy is a sparse [scratch] file.
func Unpack(ctx context.Context, f io.ReaderAt) (*os.File, error) {
	if isCore, err := Is(f); !isCore {
		return nil, cmp.Or(err, ErrNotCore)
	}
	content, err := packed.Open(f)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	unpacked, err := scratch.Create()
	if err != nil {
		return nil, err
	}
	if err := copySparse(ctx, unpacked, content); err != nil {
		return nil, errors.Join(err, unpacked.Close())
	}
	return unpacked, nil
}

// copySparse decodes into one buffer while it writes the other.
func copySparse(ctx context.Context, to *os.File, from io.Reader) error {
	const bufferSize = 1 << 20
	buffer, spare := make([]byte, bufferSize), make([]byte, bufferSize)
	var writing errgroup.Group
	for size, isOver := int64(0), false; ; buffer, spare = spare, buffer {
		var n int
		var readErr error
		if !isOver {
			n, readErr = io.ReadFull(from, buffer)
		}
		switch err := writing.Wait(); {
		case err != nil:
			return err
		case readErr != nil && !isEnd(readErr):
			return fmt.Errorf("its compressed data is damaged: %w", readErr)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case n == 0:
			return to.Truncate(size)
		}
		data, offset := buffer[:n], size
		writing.Go(func() error { return writeSparse(to, data, offset) })
		size, isOver = size+int64(n), readErr != nil
	}
}

// writeSparse leaves a hole for each page of zeros, which most of a core's are.
func writeSparse(to *os.File, data []byte, offset int64) error {
	if err := scratch.CheckRoom(to, 0); err != nil {
		return err
	}
	var zeros [pageSize]byte
	from := 0 // of the run that is still to be written
	for at := 0; from < len(data); at += pageSize {
		page := data[min(at, len(data)):min(at+pageSize, len(data))]
		if !bytes.Equal(page, zeros[:len(page)]) {
			continue
		}
		if run := data[from:min(at, len(data))]; len(run) > 0 {
			if _, err := to.WriteAt(run, offset+int64(from)); err != nil {
				return scratch.NoRoom(err)
			}
		}
		from = at + pageSize
	}
	return nil
}
