// Package summary says what a file is, from its headers, in a form that is small enough to keep for every file of a source.
package summary

import (
	"os"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/archive"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer/internal/corefile"
)

// Version changes whenever a file can get another summary, and so belongs in the key of any that is cached.
const Version = 1

// A Kind is what a file is.
type Kind uint8

// The kinds of file.
const (
	Other  Kind = iota
	Binary      // or a debug file; it may be damaged
	Part        // debug data that describes no code by itself, as dwz makes it
	GSYM
	Core
	Archive
)

// A File is the summary of one.
type File struct {
	Kind Kind
	// Slices has one for a Binary, Part or GSYM, and several for a fat Mach-O file.
	Slices []Slice
	// Unread means that the Slices say nothing yet, since the file is compressed; see [Glance].
	Unread bool
}

// A Slice is what a binary says of itself. It is zero if its headers are damaged.
type Slice struct {
	Name      string // the architecture, in a fat file
	ID        object.ID
	Format    object.Format // zero for a GSYM
	DebugOnly bool
	Detail    locate.Detail // of the file by itself
	// UnpackedSize is that of a binary that is compressed as a whole, and otherwise 0.
	UnpackedSize int64
}

// ServesBinary reports whether a search for debug data takes the slice. It passes over a mere
// copy with symbols, since to open one in each release could unpack every archive.
func (s Slice) ServesBinary() bool { return s.DebugOnly || s.Detail >= locate.PartialDWARF }

// IsLoadable reports whether the slice holds its code.
func (s Slice) IsLoadable() bool { return s.Format != 0 && !s.DebugOnly }

// Of returns the summary of a file. An error means that it could not be read, and says nothing of its content.
func Of(f *os.File) (File, error) {
	file, err := Glance(f)
	if err != nil || !file.Unread {
		return file, err
	}
	return readSlices(f, file)
}

// Glance is [Of], but leaves a compressed binary unread, since its headers come at the price of unpacking it all.
func Glance(f *os.File) (File, error) {
	start, err := object.StartOf(f)
	switch {
	case err != nil:
		return File{}, err
	case gsym.HasMagic(start):
		return ofGSYM(f)
	case object.StartsAsBinary(start):
		return ofObject(f)
	}
	if isArchive, err := archive.Is(f, f.Name()); isArchive || err != nil {
		return File{Kind: Archive}, err
	}
	if !object.IsPacked(f) {
		return File{}, nil
	}
	if isCore, err := corefile.Is(f); isCore || err != nil {
		return File{Kind: Core}, err
	}
	arches, err := object.Sniff(f)
	if len(arches) == 0 {
		return File{}, err
	}
	return unread(arches), nil
}

func unread(arches []string) File {
	file := File{Kind: Binary, Unread: true}
	for _, arch := range arches {
		file.Slices = append(file.Slices, Slice{Name: arch})
	}
	return file
}

func ofGSYM(f *os.File) (File, error) {
	var slice Slice
	err := ReadGSYM(f, func(r *gsym.Reader) error {
		slice.ID = object.ID(r.Header().UUID)
		if hasLines := r.NumFiles() > 1; hasLines {
			slice.Detail = locate.PartialDWARF // it yields to the DWARF
		}
		return nil
	})
	return File{Kind: GSYM, Slices: []Slice{slice}}, onlyTransient(err)
}

// ofObject is for a file that starts as a binary does.
func ofObject(f *os.File) (File, error) {
	binary, err := object.Open(f, "")
	if err == nil {
		defer binary.Close()
		if len(binary.Code) > 0 && binary.Format != object.MachO { // which spares most files a second reading
			return File{Kind: Binary, Slices: []Slice{sliceOf(binary)}}, nil
		}
	}
	arches, err := object.Sniff(f)
	switch {
	case err != nil:
		return File{}, err
	case len(arches) > 0:
		return readSlices(f, unread(arches))
	case binary != nil:
		return ofPart(binary)
	}
	if isCore, err := corefile.Is(f); !isCore {
		return File{}, err
	}
	return File{Kind: Core}, nil
}

func readSlices(f *os.File, named File) (File, error) {
	file := File{Kind: Binary}
	for _, wanted := range named.Slices {
		slice, err := readSlice(f, wanted.Name)
		if err := onlyTransient(err); err != nil {
			return File{}, err
		}
		slice.Name = wanted.Name
		file.Slices = append(file.Slices, slice)
	}
	return file, nil
}

func ofPart(binary *object.File) (File, error) {
	slice := sliceOf(binary)
	slice.DebugOnly = true
	err := mmap.Guard(func() error {
		slice.ID = binary.SupplementID()
		return nil
	})
	return File{Kind: Part, Slices: []Slice{slice}}, err
}

func readSlice(f *os.File, arch string) (Slice, error) {
	binary, err := object.Open(f, arch)
	if err != nil {
		return Slice{}, err
	}
	defer binary.Close()
	slice := sliceOf(binary)
	if object.IsPacked(f) {
		slice.UnpackedSize = int64(len(binary.Bytes()))
	}
	return slice, nil
}

func sliceOf(binary *object.File) Slice {
	slice := Slice{ID: binary.ID, Format: binary.Format, DebugOnly: binary.DebugOnly}
	switch {
	case binary.HasDWARF() || binary.Format == object.PDB:
		slice.Detail = locate.WholeDWARF
	case binary.Format == object.Breakpad:
		slice.Detail = locate.PartialDWARF
	case binary.HasAllNames():
		slice.Detail = locate.AllNames
	}
	return slice
}

// GSYMID returns the ID in the header of a GSYM file.
func GSYMID(f *os.File) (id object.ID, err error) {
	err = ReadGSYM(f, func(r *gsym.Reader) error {
		id = object.ID(r.Header().UUID)
		return nil
	})
	return id, err
}

// ReadGSYM calls read with a Reader that lasts only for that call.
func ReadGSYM(f *os.File, read func(*gsym.Reader) error) error {
	region, err := mmap.File(f)
	if err != nil {
		return err
	}
	defer region.Close()
	return mmap.Guard(func() error {
		r, err := gsym.NewReader(region.Bytes())
		if err != nil {
			return err
		}
		return read(r)
	})
}

// onlyTransient drops the error of a damaged file, which is still listed so that opening it can say what is wrong.
func onlyTransient(err error) error {
	if locate.IsTransient(err) {
		return err
	}
	return nil
}
