package mmap

import (
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Scratch returns an empty file in memory.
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
	file    *os.File
	region  *Region
	holders atomic.Int32
}

func seal(f *os.File) (*Sealed, error) {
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
	s := &Sealed{file: f, region: region}
	return s.Hold(), nil
}

// Fill seals what write puts into a new memory file, with the caller as its one holder.
func Fill(write func(*os.File) error) (s *Sealed, err error) {
	f, err := Scratch()
	if err != nil {
		return nil, err
	}
	if err = write(f); err == nil {
		s, err = seal(f)
	}
	if err != nil {
		_ = f.Close() // nothing to lose
	}
	return s, err
}

// Bytes returns a view that is valid until the caller's Release.
func (s *Sealed) Bytes() []byte { return s.region.data }

// File returns the memory file, for passing to a child. It lasts as Bytes does.
func (s *Sealed) File() *os.File { return s.file }

// Hold adds a holder. Only a holder may call it.
func (s *Sealed) Hold() *Sealed {
	s.holders.Add(1)
	return s
}

// Release removes a holder.
func (s *Sealed) Release() {
	if s.holders.Add(-1) == 0 {
		s.region.Close()
		_ = s.file.Close() // sealed, so nothing to lose
	}
}
