// Package codeview turns the debug data of Microsoft's tools into functions.
//
// The unit is a module, which is what one object file contributes: symbol records
// for its procedures and inline sites, and subsections with its lines and files.
// An object file has these in .debug$S, and a PDB in a stream for each module.
//
// Lines are stated the other way round from DWARF. A line table has the line of the
// outermost function, and each inline site has its own, in its annotations. So the
// line of a call is the caller's line at the same address, and may vary within a site.
//
// Everything here is a view of the caller's bytes. [Types] is safe for concurrent
// use, and a [Decoder] is for one goroutine.
package codeview

import (
	"encoding/binary"
	"errors"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// SignatureSize is the size of the version that comes before a module's data.
const SignatureSize = 4

// HasSignature reports whether data starts with the version that compilers have written since 2002, C13.
func HasSignature(data []byte) bool {
	const c13 = 4
	return len(data) >= SignatureSize && binary.LittleEndian.Uint32(data) == c13
}

// A Record is a symbol or a type.
type Record struct {
	Kind uint16
	Body []byte
}

var errCutOff = errors.New("a record is cut off")

// CutRecord returns the record that starts data, and what follows it. Most
// records are only passed over, so this does without a cursor.
func CutRecord(data []byte) (record Record, rest []byte, ok bool) {
	const headerSize = 4
	if len(data) < headerSize {
		return Record{}, nil, false
	}
	end := 2 + int(binary.LittleEndian.Uint16(data))
	if end < headerSize || end > len(data) {
		return Record{}, nil, false
	}
	return Record{binary.LittleEndian.Uint16(data[2:]), data[headerSize:end]}, data[end:], true
}

// At returns a cursor at an offset into the record's body.
func (r Record) At(offset uint64) cursor.Cursor {
	return cursor.At(r.Body, offset, binary.LittleEndian)
}

// A SubsectionKind says what a subsection holds.
type SubsectionKind uint32

// The kinds of subsection. Only object files have the first two, and only PDBs the last two.
const (
	symbolsSubsection   SubsectionKind = 0xf1
	stringsSubsection   SubsectionKind = 0xf3
	linesSubsection     SubsectionKind = 0xf2
	checksumsSubsection SubsectionKind = 0xf4
	inlineesSubsection  SubsectionKind = 0xf6
	ImportsSubsection   SubsectionKind = 0xf7
	ExportsSubsection   SubsectionKind = 0xf8
)

// EachSubsection calls read with each subsection, until it leaves an error in its cursor.
func EachSubsection(data []byte, read func(SubsectionKind, *cursor.Cursor)) error {
	c := cursor.New(data, binary.LittleEndian)
	var body cursor.Cursor
	for c.Len() > 0 {
		kind := SubsectionKind(c.U32())
		body = cursor.New(c.Bytes(uint64(c.U32())), binary.LittleEndian)
		read(kind, &body)
		if c.Err() == nil && body.Err() != nil {
			return body.Err()
		}
		Align(&c)
	}
	return c.Err()
}

// Align moves to a multiple of four bytes, or to the end if that comes first.
func Align(c *cursor.Cursor) { c.Skip(min(-c.Pos()&3, uint64(c.Len()))) }

// StringAt returns the string at an offset into a table of them, or nil.
func StringAt(table []byte, offset uint32) []byte {
	c := cursor.At(table, uint64(offset), binary.LittleEndian)
	return c.CString()
}
