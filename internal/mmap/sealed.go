//go:build linux

package mmap

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// seals together forbid every change to a memory file's content.
const seals = unix.F_SEAL_WRITE | unix.F_SEAL_SHRINK | unix.F_SEAL_GROW

// ErrNoScratch means that the system gives no file without a name.
var ErrNoScratch = errors.New("cannot create a memory file")

// Scratch returns an empty file without a name. It is in memory, unless a sandbox forbids that.
func Scratch() (*os.File, error) {
	fd, err := unix.MemfdCreate("gsymfs", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err == nil {
		return os.NewFile(uintptr(fd), "memory file"), nil
	}
	if f, tmpErr := os.OpenFile(os.TempDir(), os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600); tmpErr == nil {
		return f, nil
	}
	return nil, fmt.Errorf("%w: %w", ErrNoScratch, err)
}

// Fill returns a [Scratch] file that holds what write put into it, sealed so that
// nobody can change it. Its offset is at its start.
func Fill(write func(*os.File) error) (*os.File, error) {
	f, err := Scratch()
	if err != nil {
		return nil, err
	}
	if err := writeAndSeal(f, write); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func writeAndSeal(f *os.File, write func(*os.File) error) error {
	if err := write(f); err != nil {
		return err
	}
	_, _ = unix.FcntlInt(f.Fd(), unix.F_ADD_SEALS, seals) // one on disk takes no seals, but no path leads to it
	_, err := f.Seek(0, io.SeekStart)
	return err
}

// Sealed maps all of a file that [Fill] made. The mapping outlives f, and
// reading it needs no [Guard], since the file cannot shrink.
func Sealed(f *os.File) (*Region, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	// Before Linux 6.7 a sealed file refuses shared mappings, even for reading.
	return mapRegion(int(f.Fd()), info.Size(), unix.PROT_READ, unix.MAP_PRIVATE)
}

// Dup returns a second descriptor for f, which closes on exec. The two share one offset.
func Dup(f *os.File) (*os.File, error) { return DupAs(f, f.Name()) }

// DupAs is [Dup] for a file that is to go by another name.
func DupAs(f *os.File, name string) (*os.File, error) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "dup", Path: f.Name(), Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}
