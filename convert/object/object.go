// Package object describes files of each [Format] in one way: where their
// code is, their symbols, their debug sections and their ID.
//
// A [File] maps its input, and the bytes that it hands out are views which last
// until Close. If someone truncates the input, reading those views faults; see
// [runtime/debug.SetPanicOnFault]. A File is safe for concurrent use.
package object

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
)

// ErrNotBinary means that a file is not a program, library or object file.
var ErrNotBinary = errors.New("not a binary")

// ErrUnsupported marks a section that may be sound, but is past a limit or
// needs something that this package does not know.
var ErrUnsupported = errors.New("not supported")

// An ID names one build: an ELF build ID, a Mach-O UUID, or a PE GUID with any age past 1.
// It holds raw bytes, and is empty if the file has none.
type ID string

// String returns the ID in hex.
func (id ID) String() string { return hex.EncodeToString([]byte(id)) }

// InGSYM returns as much of the ID as a GSYM header holds.
func (id ID) InGSYM() ID { return id[:min(len(id), gsym.MaxUUID)] }

// Matches reports whether the ID in a GSYM header is this one. Version 1 cuts it, and version 2 does not.
func (id ID) Matches(inGSYM ID) bool { return inGSYM == id || inGSYM == id.InGSYM() }

// A Description is what a file's headers say. It stays valid after Close.
type Description struct {
	Format      Format
	Arch        string
	AddressSize int
	ID          ID
	// Age counts the links that have written one PDB. A PE file and its PDB have the same.
	Age uint32
	// Relocatable files have no addresses of their own, so their code sections
	// are laid end to end from 0, with .text first.
	Relocatable bool
	// A DebugOnly file describes code that it does not hold. Its segments are
	// not those of the program, and are left out.
	DebugOnly bool
	// A Sectionless file is ELF without section headers. Its Code is its executable segments.
	Sectionless bool
	// ImageStart is the link-time address of the first byte that a process maps: the page of
	// ELF's first loadable segment, Mach-O's __TEXT, or PE's image base. Relative addresses count from it.
	ImageStart uint64
	// HasImageStart is false for a file that is not loaded as one image, such as a relocatable one.
	HasImageStart bool
	Code          []CodeSection
	Segments      []Segment
}

// A Segment is a part of the file that is loaded at an address.
type Segment struct {
	Offset, Address, Size uint64
	Executable            bool
}

// A Symbol is a name for an address.
type Symbol struct {
	Name    []byte
	Address uint64
	Size    uint64 // 0 if not stated
	Kind    Kind
	Binding Binding
}

// Kind says what a symbol names.
type Kind uint8

// The kinds of symbol.
const (
	Function Kind = iota
	Label         // untyped, in a code section
	Indirect      // an IFUNC, whose address is its resolver's
	Data
)

// Binding is a symbol's visibility, in order of preference for naming a function.
type Binding uint8

// The bindings.
const (
	Global Binding = iota
	Local
	Weak
)

// A File is one binary, or one slice of a fat Mach-O file.
type File struct {
	Description
	Order binary.ByteOrder
	Fixed bool   // it is an ELF program that is not position-independent
	Entry uint64 // the address at which an ELF program starts, or 0
	Shift uint64 // what [File.FollowPrelink] has added to its addresses
	// Go, if set, is handed the work of decompressing each section, which it may
	// run in the background. Otherwise [File.Section] does that work before it returns.
	Go func(task func())

	ctx       context.Context // of OpenContext
	container container
	region    region // nil if the bytes are on the heap
	origin    int    // where data starts in region
	data      []byte
	sections  map[string][]part
	unflagged []unflaggedSection

	mu     sync.Mutex
	loaded map[string]*Section
}

// A region is an [mmap.Region], or a share in one.
type region interface {
	Bytes() []byte
	Discard(from, to int)
	Close()
}

// A container is what differs between formats once the headers are read.
type container interface {
	symbols(program *Program) ([]Symbol, error)
	starts() []uint64
	memory() Memory
}

// Open reads the headers of f, which may be closed afterwards. In a fat Mach-O
// file, arch chooses the slice; other files ignore it.
func Open(f *os.File, arch string) (*File, error) {
	return OpenContext(context.Background(), f, arch)
}

// OpenContext is [Open] for a File that stops decompressing when ctx ends,
// be it now or when a section is loaded.
func OpenContext(ctx context.Context, f *os.File, arch string) (*File, error) {
	var (
		region region
		err    error
	)
	if IsPacked(f) {
		region, err = lastUnpacked.unpack(ctx, f)
	} else {
		region, err = mmap.File(f)
	}
	if err != nil {
		return nil, err
	}
	return parseRegion(ctx, region, arch)
}

// parseRegion hands region to a new File, or else closes it.
func parseRegion(ctx context.Context, region region, arch string) (*File, error) {
	file, err := Parse(region.Bytes(), arch)
	if err != nil {
		region.Close()
		return nil, err
	}
	file.ctx, file.region = ctx, region
	return file, nil
}

// Parse is [Open] for an uncompressed file that is already in memory.
func Parse(data []byte, arch string) (f *File, err error) {
	// The standard library's parsers say that they may panic on bad input, and a
	// mount reads headers in its own process.
	defer func() {
		if p := recover(); p != nil {
			f, err = nil, fmt.Errorf("its headers are damaged: %v", p)
		}
	}()
	f = &File{ctx: context.Background(), data: data, sections: map[string][]part{}, loaded: map[string]*Section{}}
	if err := mmap.Guard(func() error { return f.readHeaders(arch) }); err != nil {
		return nil, err
	}
	return f, nil
}

// Close waits for sections that are still loading, and frees everything.
func (f *File) Close() {
	for _, s := range f.loaded {
		s.close()
	}
	if f.region != nil {
		f.region.Close()
	}
}

// Symbols returns the defined symbols of code and data. On an error it returns
// those that it could read.
func (f *File) Symbols() ([]Symbol, error) { return f.container.symbols(NewProgram(f)) }

// HasDWARF reports whether the file itself holds DWARF units.
func (f *File) HasDWARF() bool { return f.Has(".debug_info") }

// HasAllNames reports whether an ELF file has symbols besides the dynamic ones, be it in its MiniDebugInfo.
func (f *File) HasAllNames() bool { return f.Has(".symtab") || f.Has(".gnu_debugdata") }

// AddressOf returns the link-time address of the code at an offset into the file.
func (d *Description) AddressOf(offset uint64) (uint64, bool) {
	for _, s := range d.Segments {
		if s.Executable && offset-s.Offset < s.Size {
			return s.Address + offset - s.Offset, true
		}
	}
	return 0, false
}

// slice returns a stated part of the file.
func (f *File) slice(what string, offset, size uint64) ([]byte, error) {
	return sliceOf(f.data, what, offset, size)
}

func sliceOf(file []byte, what string, offset, size uint64) ([]byte, error) {
	if end := uint64(len(file)); offset > end || size > end-offset {
		return nil, fmt.Errorf("the file is cut off: %s lies past its %d bytes", what, len(file))
	}
	return file[offset : offset+size : offset+size], nil
}

// cString returns the NUL-terminated string at an offset, or nil.
func cString(table []byte, offset uint64) []byte {
	if offset >= uint64(len(table)) {
		return nil
	}
	s, _, _ := bytes.Cut(table[offset:], []byte{0})
	return s
}
