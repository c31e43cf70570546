package object

import (
	"fmt"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A DebugLink names the file that a binary's debug data was moved to.
type DebugLink struct {
	Name string // empty if there is no link
	CRC  uint32 // IEEE CRC-32 of that whole file
}

// DebugLink reads .gnu_debuglink.
func (f *File) DebugLink() (link DebugLink, err error) {
	err = f.decode(".gnu_debuglink", func(c *cursor.Cursor) {
		name := string(c.CString())
		c.Skip(-c.Pos() & 3)
		link = DebugLink{name, c.U32()}
	})
	return link, err
}

// A SupplementLink names the file of DWARF that several binaries share.
type SupplementLink struct {
	Path string // empty if there is no link
	ID   ID
}

// SupplementLink reads dwz's .gnu_debugaltlink, or DWARF 5's .debug_sup.
func (f *File) SupplementLink() (link SupplementLink, err error) {
	if f.Has(".debug_sup") {
		link, isSupplement, err := f.debugSup()
		if isSupplement {
			link = SupplementLink{}
		}
		return link, err
	}
	err = f.decode(".gnu_debugaltlink", func(c *cursor.Cursor) {
		link.Path = string(c.CString())
		link.ID = ID(c.Rest())
	})
	return link, err
}

// SupplementID returns the ID by which a [SupplementLink] refers to this file.
func (f *File) SupplementID() ID {
	if link, isSupplement, err := f.debugSup(); err == nil && isSupplement {
		return link.ID
	}
	return f.ID
}

func (f *File) debugSup() (link SupplementLink, isSupplement bool, err error) {
	err = f.decode(".debug_sup", func(c *cursor.Cursor) {
		c.U16() // version
		isSupplement = c.U8() != 0
		link.Path = string(c.CString())
		link.ID = ID(c.Bytes(c.ULEB()))
	})
	return link, isSupplement, err
}

// decode runs read over a section, if the file has it.
func (f *File) decode(name string, read func(*cursor.Cursor)) error {
	data, err := f.Section(name).Bytes()
	if len(data) == 0 {
		return err
	}
	c := cursor.New(data, f.Order)
	read(&c)
	if c.Err() != nil {
		return fmt.Errorf("section %s: %w", name, c.Err())
	}
	return nil
}
