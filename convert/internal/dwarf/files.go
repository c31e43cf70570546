package dwarf

import (
	"errors"
	"fmt"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A fileTable is the header of a line program (section 6.2.4).
type fileTable struct {
	encoding
	dirs, files []pathEntry // before version 5, entry 0 of each is blank

	program                            cursor.Cursor
	minLength, lineRange, firstSpecial uint8
	lineBase                           int8
	operands                           []byte // how many each standard opcode takes, from opcode 1
}

// A pathEntry's name is resolved only if it is used, and most are not.
type pathEntry struct {
	name value
	dir  uint64
}

// fileTable reads the header of the unit's line program, which may be absent.
func (u *Unit) fileTable() (*fileTable, error) {
	u = u.skeleton
	u.filesOnce.Do(func() {
		t := &u.ownFiles
		*t = fileTable{dirs: t.dirs[:0], files: t.files[:0]}
		u.files = t
		if !u.root.Has(attrStmtList) || u.data.split {
			return
		}
		c := cursor.At(u.data.sections.Line, u.root.Uint(attrStmtList), u.data.sections.Order)
		t.read(&c, u.addressSize)
		if c.Err() != nil {
			u.filesErr = fmt.Errorf(".debug_line: %w", c.Err())
			return
		}
		u.useFiles(t)
	})
	return u.files, u.filesErr
}

func (u *Unit) useFiles(t *fileTable) {
	u.files = t
	u.compDir, _ = u.root.String(attrCompDir) // without it, paths stay relative
}

func (t *fileTable) read(c *cursor.Cursor, addressSize uint8) {
	t.offsetSize, t.version, t.addressSize = readLength(c), c.U16(), addressSize
	if t.version < 2 || t.version > 5 {
		c.Failf("version %d is not one of 2 to 5", t.version)
	}
	if t.version >= 5 {
		c.Skip(2) // the sizes of an address and a segment
	}
	length := c.Uint(int(t.offsetSize))
	t.program = *c
	t.program.Skip(length)
	c.Limit(length)

	t.minLength = c.U8()
	if t.version >= 4 {
		c.Skip(1) // operations for each instruction, which only VLIW has several of
	}
	c.Skip(1) // default_is_stmt
	t.lineBase, t.lineRange, t.firstSpecial = int8(c.U8()), c.U8(), c.U8()
	if t.lineRange == 0 || t.firstSpecial == 0 {
		c.Failf("the line range or the opcode base is 0")
	}
	t.operands = c.Bytes(uint64(t.firstSpecial - 1))

	if t.version >= 5 {
		t.dirs = t.readEntries(c, t.dirs)
		t.files = t.readEntries(c, t.files)
		return
	}
	t.dirs, t.files = append(t.dirs, pathEntry{}), append(t.files, pathEntry{})
	for at := c.Pos(); len(c.CString()) > 0; at = c.Pos() {
		t.dirs = append(t.dirs, pathEntry{name: value{formString, at}})
	}
	for t.readOldFile(c) {
	}
}

// readOldFile adds a file as versions 2 to 4 write it, or returns false after the last.
func (t *fileTable) readOldFile(c *cursor.Cursor) bool {
	at := c.Pos()
	if len(c.CString()) == 0 {
		return false
	}
	t.files = append(t.files, pathEntry{value{formString, at}, c.ULEB()})
	c.ULEB() // time
	c.ULEB() // size
	return true
}

func (t *fileTable) readEntries(c *cursor.Cursor, entries []pathEntry) []pathEntry {
	const contentPath, contentDirectory = 1, 2
	type column struct {
		content uint64
		form    form
	}
	columns := make([]column, 0, 8)
	for range c.U8() {
		columns = append(columns, column{c.ULEB(), toForm(c.ULEB())})
	}
	for range c.Count(c.ULEB(), 1) {
		var entry pathEntry
		for _, col := range columns {
			v := t.encoding.read(c, col.form)
			switch col.content {
			case contentPath:
				entry.name = v
			case contentDirectory:
				entry.dir = v.bits
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

// checkPaths returns why one of the table's paths cannot be read.
func (u *Unit) checkPaths(t *fileTable) error {
	for _, entries := range [...][]pathEntry{t.dirs, t.files} {
		for _, entry := range entries {
			if entry.name.form == 0 || entry.name.form == formString {
				continue
			}
			if _, err := u.text(entry.name, nil); err != nil && !errors.Is(err, ErrNoSupplement) {
				return fmt.Errorf("a path in .debug_line: %w", err)
			}
		}
	}
	return nil
}

// NumFiles returns one more than the unit's highest file number.
func (u *Unit) NumFiles() int {
	t, _ := u.fileTable() // AppendPath reports the error
	return len(t.files)
}

// AppendPath appends the path of a file, joined to its directory and to the
// one that the compiler ran in. It appends nothing for a number that no file has.
func (u *Unit) AppendPath(dst []byte, file uint64) ([]byte, error) {
	t, err := u.fileTable()
	if err != nil || file >= uint64(len(t.files)) || t.files[file].name.form == 0 {
		return dst, err
	}
	u = u.skeleton
	entry := t.files[file]
	name, err := u.text(entry.name, u.data.sections.Line)
	var dir []byte
	if err == nil && entry.dir < uint64(len(t.dirs)) && t.dirs[entry.dir].name.form != 0 {
		dir, err = u.text(t.dirs[entry.dir].name, u.data.sections.Line)
	}
	if err != nil {
		return dst, fmt.Errorf("file %d in .debug_line: %w", file, err)
	}
	parts := [][]byte{u.compDir, dir, name}
	switch {
	case isAbsolute(name):
		parts = parts[2:]
	case isAbsolute(dir) || t.version >= 5 && entry.dir == 0 && len(dir) > 0: // that directory is comp_dir
		parts = parts[1:]
	}
	start := len(dst)
	for _, part := range parts {
		if len(dst) > start && len(part) > 0 && dst[len(dst)-1] != '/' && dst[len(dst)-1] != '\\' {
			dst = append(dst, '/')
		}
		dst = append(dst, part...)
	}
	return dst, nil
}

// isAbsolute knows Windows paths too, since the compiler may have run there.
func isAbsolute(path []byte) bool {
	if len(path) >= 3 && path[1] == ':' {
		path = path[2:]
	}
	return len(path) > 0 && (path[0] == '/' || path[0] == '\\')
}
