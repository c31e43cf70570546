package convert

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/internal/objdwarf"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
)

// files holds the inputs once their headers are read.
type files struct {
	binary                  *object.File
	debug, supplement, mini *object.File // each may be nil
	split                   map[uint64]*splitFile
}

func openFiles(inputs []locate.Input, arch string) (*files, error) {
	f := &files{split: map[uint64]*splitFile{}}
	slots := make(chan struct{}, mostOpen)
	for _, in := range inputs {
		var err error
		switch in.Role {
		case locate.Binary:
			f.binary, err = openInput(in, arch)
		case locate.Debug:
			f.debug, err = openInput(in, arch)
		case locate.Supplement:
			f.supplement, err = openInput(in, arch)
		case locate.Split:
			s := &splitFile{input: in, slots: slots, pending: len(in.Units)}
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

func openInput(in locate.Input, arch string) (file *object.File, err error) {
	err = in.Use(func(f *os.File) error {
		file, err = object.Open(f, arch)
		return err
	})
	return file, err
}

// ofProgram returns the files that have the program's symbols and addresses.
func (f *files) ofProgram() []*object.File {
	return slices.DeleteFunc([]*object.File{f.binary, f.debug, f.mini}, func(file *object.File) bool { return file == nil })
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

// mostOpen bounds the descriptors that split files take, at any number of jobs.
const mostOpen = 4

// A splitFile is mapped only while its units are being converted, because a
// program can have more .dwo files than a process may have mappings.
type splitFile struct {
	input locate.Input
	slots chan struct{} // one is held while the file is open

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
	s.users++
	if s.file == nil {
		s.slots <- struct{}{}
		s.file, err = openInput(s.input, "")
		<-s.slots
		if err != nil {
			return nil, err
		}
	}
	if s.dwarf == nil {
		s.dwarf, err = objdwarf.LoadSplit(s.file)
	}
	return s.dwarf, err
}

func (s *splitFile) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users--
	s.pending--
	if s.users == 0 && s.pending <= 0 {
		s.close()
	}
}

func (s *splitFile) close() {
	if s.file != nil {
		s.file.Close()
		s.file, s.dwarf = nil, nil
	}
}
