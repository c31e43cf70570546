package convert

import (
	"cmp"
	"errors"
	"sync"

	"github.com/gsymfs/gsymfs/convert/dwarf"
	"github.com/gsymfs/gsymfs/convert/object"
)

// files holds the inputs once their headers are read.
type files struct {
	binary                  *object.File
	debug, supplement, mini *object.File // each may be nil
	split                   map[uint64]*splitFile
}

func openFiles(inputs []Input, arch string) (*files, error) {
	f := &files{split: map[uint64]*splitFile{}}
	for _, in := range inputs {
		var err error
		switch in.Role {
		case Binary:
			f.binary, err = object.Open(in.File, arch)
		case Debug:
			f.debug, err = object.Open(in.File, arch)
		case Supplement:
			f.supplement, err = object.Open(in.File, arch)
		case Split:
			s := &splitFile{input: in, pending: len(in.Units)}
			for _, id := range in.Units {
				f.split[id] = s
			}
		}
		if err != nil {
			f.close()
			return nil, err
		}
	}
	if f.binary == nil {
		f.close()
		return nil, errors.New("no input is the binary")
	}
	return f, nil
}

func (f *files) withDWARF() *object.File { return cmp.Or(f.debug, f.binary) }

func (f *files) close() {
	for _, file := range []*object.File{f.binary, f.debug, f.supplement, f.mini} {
		if file != nil {
			file.Close()
		}
	}
	for _, s := range f.split {
		s.close()
	}
}

// A splitFile is mapped only while its units are being converted, because a
// program can have more .dwo files than a process may have mappings.
type splitFile struct {
	input Input

	mu      sync.Mutex
	file    *object.File
	dwarf   *dwarf.SplitFile
	users   int
	pending int // units not yet converted
}

// acquire opens the file. Call release afterwards, even on an error.
func (s *splitFile) acquire() (_ *dwarf.SplitFile, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users++; s.file == nil {
		if s.file, err = object.Open(s.input.File, ""); err != nil {
			return nil, err
		}
	}
	if s.dwarf == nil {
		s.dwarf, err = s.file.SplitDWARF()
	}
	return s.dwarf, err
}

func (s *splitFile) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users, s.pending = s.users-1, s.pending-1; s.users == 0 && s.pending <= 0 {
		s.close()
	}
}

func (s *splitFile) close() {
	if s.file != nil {
		s.file.Close()
		s.file, s.dwarf = nil, nil
	}
}
