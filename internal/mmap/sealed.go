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

// ErrNotSealed means that a file given to [Sealed] can still change.
var ErrNotSealed = errors.New("the file is not sealed")

// Scratch returns an empty file in memory.
func Scratch() (*os.File, error) {
	fd, err := unix.MemfdCreate("gsymfs", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("create a memory file: %w", err)
	}
	return os.NewFile(uintptr(fd), "memory file"), nil
}

// Fill returns a memory file that holds what write put into it, sealed so that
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
	if _, err := unix.FcntlInt(f.Fd(), unix.F_ADD_SEALS, seals); err != nil {
		return fmt.Errorf("seal a memory file: %w", err)
	}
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
	have, err := unix.FcntlInt(f.Fd(), unix.F_GET_SEALS, 0)
	if err != nil || have&seals != seals {
		return nil, ErrNotSealed
	}
	// Before Linux 6.7 a sealed file refuses shared mappings, even for reading.
	return mapRegion(int(f.Fd()), info.Size(), unix.PROT_READ, unix.MAP_PRIVATE)
}

// Dup returns a second descriptor for f, which closes on exec. The two share one offset.
func Dup(f *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "dup", Path: f.Name(), Err: err}
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}
