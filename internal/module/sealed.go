package module

import (
	"os"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/internal/mmap"
)

// Sealed is a sealed file and its mapping, with a reference count.
type Sealed struct {
	file    *os.File
	region  *mmap.Region
	holders atomic.Int32
}

// Map takes over a sealed file, with the caller as its one holder. It passes on an error or a nil file.
func Map(f *os.File, err error) (*Sealed, error) {
	if f == nil {
		return nil, err
	}
	region, err := mmap.Sealed(f)
	if err != nil {
		f.Close()
		return nil, err
	}
	s := &Sealed{file: f, region: region}
	return s.Hold(), nil
}

// Fill maps what [mmap.Fill] returns.
func Fill(write func(*os.File) error) (*Sealed, error) { return Map(mmap.Fill(write)) }

// Bytes returns a view that is valid until the caller's Release.
func (s *Sealed) Bytes() []byte { return s.region.Bytes() }

// File returns the memory file, which lasts as Bytes does.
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
		s.file.Close()
	}
}
