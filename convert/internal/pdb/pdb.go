// Package pdb reads program databases, the files in which Microsoft's linker and
// lld-link leave a program's debug data.
//
// A PDB is a container of streams, which package msf reads. The info stream has the
// GUID. The DBI stream lists the modules and says where the other streams are. Each
// module has a stream for package codeview, and refers to the TPI and IPI streams for
// the names of inlined functions. Public symbols name code that has no debug data.
//
// [Open] reads only headers. Addresses are relative to the image's base, and what is
// returned may be a view of the caller's bytes. All is safe for concurrent use but a [Decoder].
package pdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/gsymfs/gsymfs/convert/internal/msf"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// The streams that have fixed numbers.
const (
	infoStream = 1
	tpiStream  = 2
	dbiStream  = 3
	ipiStream  = 4
)

// An UnsupportedError describes a kind of PDB that says nothing of machine code by itself.
type UnsupportedError string

func (e UnsupportedError) Error() string { return "it is " + string(e) }

const (
	errPortable  UnsupportedError = "a portable PDB, for .NET"
	errManaged   UnsupportedError = "a PDB without sections, as for .NET"
	errVersion2  UnsupportedError = "a PDB of version 2, from before Visual Studio 2002"
	errFastLink  UnsupportedError = "a /DEBUG:FASTLINK PDB, which only points into object files; link with /DEBUG:FULL"
	errTypesOnly UnsupportedError = "a compiler's PDB, which has only types"
)

const (
	portableMagic = "BSJB\x01\x00\x01\x00"
	version2Magic = "Microsoft C/C++ program database 2.00"
)

// HasMagic reports whether data starts as some kind of PDB does.
func HasMagic(data []byte) bool {
	return msf.HasMagic(data) || bytes.HasPrefix(data, []byte(portableMagic)) || bytes.HasPrefix(data, []byte(version2Magic))
}

// A File is a PDB whose headers have been read.
type File struct {
	GUID [16]byte // as it is stored
	// Age is that of the DBI stream. The info stream's also rises when a tool adds to the file, and so is not the program's.
	Age      uint32
	Machine  uint16 // as in a PE header
	Stripped bool   // it has only public symbols
	Sections []Section

	streams *msf.File
	strings msf.Stream
	dbi     dbi
}

// Open reads the headers of a PDB.
func Open(data []byte) (*File, error) {
	switch {
	case bytes.HasPrefix(data, []byte(portableMagic)):
		return nil, errPortable
	case bytes.HasPrefix(data, []byte(version2Magic)):
		return nil, errVersion2
	}
	streams, err := msf.Open(data)
	if err != nil {
		return nil, err
	}
	f := &File{streams: streams}
	if err := f.readInfo(); err != nil {
		return nil, fmt.Errorf("the info stream: %w", err)
	}
	if err := f.readDBI(); err != nil {
		return nil, fmt.Errorf("the DBI stream: %w", err)
	}
	f.Sections, err = f.readSections(sectionHeaders)
	switch {
	case err != nil:
		return nil, err
	case len(f.Sections) == 0:
		return nil, errManaged
	}
	return f, nil
}

// read returns a cursor over a part of a stream. If that cannot be read, the cursor has the error.
func read(stream msf.Stream, offset, size uint64) cursor.Cursor {
	data, err := stream.Read(offset, size, nil)
	c := cursor.New(data, binary.LittleEndian)
	if err != nil {
		c.Failf("%w", err)
	}
	return c
}

func readAll(stream msf.Stream) cursor.Cursor { return read(stream, 0, stream.Size()) }

func (f *File) readInfo() error {
	const guidAt, featureFastLink = 12, "MINI"
	c := readAll(f.streams.Stream(infoStream))
	c.Seek(guidAt)
	copy(f.GUID[:], c.Bytes(uint64(len(f.GUID))))

	// The named streams are a hash table, which stores only the slots in use.
	names := c.Bytes(uint64(c.U32()))
	count := c.U32()
	c.Skip(4)                   // the capacity
	c.Skip(4 * uint64(c.U32())) // which slots are in use
	c.Skip(4 * uint64(c.U32())) // which were deleted
	for range c.Count(uint64(count), 8) {
		name := cursor.At(names, uint64(c.U32()), binary.LittleEndian)
		stream := f.streams.Stream(c.U32())
		if string(name.CString()) == "/names" {
			f.strings = stream
		}
	}
	for c.Len() >= len(featureFastLink) {
		if string(c.Bytes(uint64(len(featureFastLink)))) == featureFastLink {
			return errFastLink
		}
	}
	return c.Err()
}

// readStrings returns the table that holds paths and the names of modules.
func (f *File) readStrings() ([]byte, error) {
	const signature = 0xeffeeffe
	if f.strings.Size() == 0 {
		return nil, nil
	}
	c := readAll(f.strings)
	if c.U32() != signature && c.Err() == nil {
		return nil, errors.New("it has the wrong signature")
	}
	c.Skip(4) // the version of its hash
	return c.Bytes(uint64(c.U32())), c.Err()
}
