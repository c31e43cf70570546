package codeview

import (
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/cursor"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A place is a line of a file. The zero place is no line.
type place struct {
	file uint32 // the offset of an entry in the module's checksums
	line uint32
}

// newPlace turns the numbers with which compilers hide code from a debugger into no line.
func newPlace(file, line uint32) place {
	const neverStepInto, alwaysStepInto, mostLines = 0xf00f00, 0xfeefee, 1 << 24
	if line == 0 || line == neverStepInto || line == alwaysStepInto || line >= mostLines {
		return place{}
	}
	return place{file, line}
}

// A run is code that is all at one place.
type run struct {
	span.Range
	place
}

// files is a module's source files. Most are headers without code, so each is stored at its first use.
type files struct {
	builder *gsym.Builder
	strings []byte
	entries []fileEntry // by offset, in words
}

type fileEntry struct {
	exists bool
	path   uint32 // an offset into the strings
	id     gsym.FileID
}

func (f *files) reset(builder *gsym.Builder, strings []byte) {
	*f = files{builder, strings, f.entries[:0]}
}

func (f *files) read(c *cursor.Cursor) {
	words := c.Len()/4 + 1
	f.entries = slices.Grow(f.entries[:0], words)[:words]
	clear(f.entries)
	for c.Len() > 0 {
		entry := &f.entries[c.Pos()/4]
		*entry = fileEntry{exists: true, path: c.U32()}
		checksumSize := c.U8()
		c.Skip(1 + uint64(checksumSize))
		Align(c)
	}
}

func (f *files) has(file uint32) bool {
	return file%4 == 0 && int(file/4) < len(f.entries) && f.entries[file/4].exists
}

// resolve returns a place as GSYM has it. A line is nothing without its file.
func (f *files) resolve(p place) (gsym.FileID, uint32) {
	if p.line == 0 || !f.has(p.file) {
		return 0, 0
	}
	entry := &f.entries[p.file/4]
	if entry.id == 0 {
		entry.id = f.builder.File(StringAt(f.strings, entry.path))
	}
	if entry.id == 0 {
		return 0, 0
	}
	return entry.id, p.line
}
