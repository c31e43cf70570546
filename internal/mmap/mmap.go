// Package mmap holds large byte slices outside the Go heap.
//
// Whoever makes a Region closes it, and no view of its bytes may be used after
// that. A mapped file can shrink under its reader, so code that reads one which
// others may write runs inside [Guard].
package mmap

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// A Region is mapped memory. The zero Region is empty.
type Region struct {
	data []byte
}

// File maps all of f for reading. The mapping outlives f.
func File(f *os.File) (*Region, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return mapRegion(int(f.Fd()), info.Size(), unix.PROT_READ, unix.MAP_SHARED)
}

// Anonymous returns size zero bytes, which take memory only once written.
func Anonymous(size int64) (*Region, error) {
	r, err := mapRegion(-1, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err == nil && size >= hugeFrom {
		_ = unix.Madvise(r.data, unix.MADV_HUGEPAGE) // only a hint
	}
	return r, err
}

// hugeFrom is the size at which fewer page faults outweigh a half-used huge page.
const hugeFrom = 4 << 20

func mapRegion(fd int, size int64, prot, flags int) (*Region, error) {
	if size == 0 {
		return &Region{}, nil
	}
	data, err := unix.Mmap(fd, 0, int(size), prot, flags)
	if err != nil {
		return nil, fmt.Errorf("%w %d bytes: %w", ErrRefused, size, err)
	}
	return &Region{data: data}, nil
}

// Bytes returns a view of the region.
func (r *Region) Bytes() []byte { return r.data }

// Discard gives back the whole pages between two offsets. Those of a file are
// read again when touched; anonymous ones become zero.
func (r *Region) Discard(from, to int) {
	page := os.Getpagesize()
	from, to = (from+page-1)/page*page, min(to, len(r.data))/page*page
	if from < to {
		_ = unix.Madvise(r.data[from:to], unix.MADV_DONTNEED) // on failure the pages merely stay
	}
}

// Close unmaps the region. It may be called again.
func (r *Region) Close() {
	if r.data != nil {
		_ = unix.Munmap(r.data) // fails only for a slice that Mmap did not return
		r.data = nil
	}
}

// ErrRefused marks a mapping that the kernel would not make.
var ErrRefused = errors.New("cannot map")

// ErrFault reports that a mapped file shrank, or that its disk failed.
var ErrFault = errors.New("the file changed or became unreadable while it was being read")

// Guard runs read and turns a memory fault in its goroutine into [ErrFault].
func Guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch p := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = ErrFault
		default:
			panic(p)
		}
	}()
	return read()
}
