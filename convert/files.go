package convert

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

// files holds the inputs once their headers are read.
type files struct {
	binary                  *object.File
	debug, supplement, mini *object.File          // each may be nil; mini is the binary's MiniDebugInfo
	symbols                 *object.File          // a PDB or Breakpad file that describes the binary, or nil
	split                   map[uint64]*splitFile // by unit ID
	objects                 []*objectFile         // of a debug map
}

// openFiles opens all but the split and object files. Their sections are inflated in pool.
func openFiles(ctx context.Context, inputs []locate.Input, arch string, pool *parallel.Pool) (*files, error) {
	// mostOpen bounds the descriptors that the inputs take, at any number of jobs.
	const mostOpen = 4
	descriptors := make(chan struct{}, mostOpen)
	use := func(in locate.Input, read func(*os.File) error) error {
		descriptors <- struct{}{}
		defer func() { <-descriptors }()
		return in.Use(read)
	}
	open := func(in locate.Input) (file *object.File, err error) {
		err = use(in, func(f *os.File) error {
			file, err = object.OpenContext(ctx, f, arch)
			return err
		})
		if err == nil {
			file.Go = pool.Go
		}
		return file, err
	}

	f := &files{split: map[uint64]*splitFile{}}
	for _, in := range inputs {
		var err error
		switch in.Role {
		case locate.Binary:
			f.binary, err = open(in)
		case locate.Debug:
			f.debug, err = open(in)
		case locate.Supplement:
			f.supplement, err = open(in)
		case locate.Symbols:
			f.symbols, err = open(in)
		case locate.Split:
			s := &splitFile{input: in, open: open, pending: len(in.Units)}
			for _, id := range in.Units {
				f.split[id] = s
			}
		case locate.Object:
			f.objects = append(f.objects, newObjectFile(in, arch, use))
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
	if f.debug != nil {
		f.debug.FollowPrelink(&f.binary.Description)
	}
	return f, nil
}

// ofProgram returns the files that have the program's symbols and addresses.
func (f *files) ofProgram() []*object.File { return present(f.binary, f.debug, f.mini) }

// withDWARF returns the file that has the program's DWARF, if any does.
func (f *files) withDWARF() *object.File { return cmp.Or(f.debug, f.binary) }

// inFormat returns the binary or its symbol file, whichever is in a format, or else nil.
func (f *files) inFormat(format object.Format) *object.File {
	for _, file := range present(f.binary, f.symbols) {
		if file.Format == format {
			return file
		}
	}
	return nil
}

// closeDWARF gives back the memory of the debug sections.
func (f *files) closeDWARF() {
	for _, file := range present(f.withDWARF(), f.supplement) {
		file.CloseDWARF()
	}
	for _, s := range f.split {
		s.close()
	}
}

func (f *files) close() {
	for _, file := range present(f.binary, f.debug, f.supplement, f.symbols, f.mini) {
		file.Close()
	}
	for _, o := range f.objects {
		o.close()
	}
}

func present(files ...*object.File) []*object.File {
	return slices.DeleteFunc(files, func(file *object.File) bool { return file == nil })
}
