package mmap

import (
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Scratch returns an empty file in memory, to be filled and passed to [Seal].
func Scratch() (*os.File, error) {
	fd, err := unix.MemfdCreate("gsymfs", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("create a memory file: %w", err)
	}
	return os.NewFile(uintptr(fd), "memory file"), nil
}

// Sealed is a mapping that nobody can change, so reading it needs no [Guard].
// It counts its holders and is unmapped when the last one releases it.
type Sealed struct {
	region  *Region
	holders atomic.Int32
}

// Seal freezes a file from [Scratch] and maps it, with the caller as its one holder.
func Seal(f *os.File) (*Sealed, error) {
	if _, err := unix.FcntlInt(f.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW); err != nil {
		return nil, fmt.Errorf("seal a memory file: %w", err)
	}
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	// Before Linux 6.7 a sealed file refuses shared mappings, even for reading.
	region, err := mapRegion(int(f.Fd()), info.Size(), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	s := &Sealed{region: region}
	return s.Hold(), nil
}

// Fill seals what write puts into a new memory file.
func Fill(write func(*os.File) error) (*Sealed, error) {
	f, err := Scratch()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := write(f); err != nil {
		return nil, err
	}
	return Seal(f)
}

// Bytes returns a view that is valid until the caller's Release.
func (s *Sealed) Bytes() []byte { return s.region.data }

// Hold adds a holder. Only a holder may call it.
func (s *Sealed) Hold() *Sealed {
	s.holders.Add(1)
	return s
}

// Release removes a holder.
func (s *Sealed) Release() {
	if s.holders.Add(-1) == 0 {
		s.region.Close()
	}
}
