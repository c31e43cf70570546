package convert

import (
	"sync"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/internal/objdwarf"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
)

// A splitFile is a .dwo or .dwp file. It is mapped only while its units are being
// converted, because a program can have more of them than a process may have mappings.
type splitFile struct {
	input locate.Input
	open  func(locate.Input) (*object.File, error)

	mu      sync.Mutex
	file    *object.File
	dwarf   *dwarf.SplitFile
	refs    int // the reference count
	pending int // units not yet converted
}

// acquire opens the file. Call release afterwards, even on an error.
func (s *splitFile) acquire() (_ *dwarf.SplitFile, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refs++
	if s.file == nil {
		s.file, err = s.open(s.input)
		if err != nil {
			return nil, err
		}
	}
	if s.dwarf == nil {
		s.dwarf, err = objdwarf.LoadSplit(s.file)
	}
	return s.dwarf, err
}

// release closes the file after its last unit.
func (s *splitFile) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refs--
	s.pending--
	if s.refs == 0 && s.pending <= 0 {
		s.close()
	}
}

func (s *splitFile) close() {
	if s.file != nil {
		s.file.Close()
		s.file, s.dwarf = nil, nil
	}
}
