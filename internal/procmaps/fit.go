package procmaps

import (
	"errors"
	"fmt"
	"time"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/access"
)

// ErrOtherBuild means that a binary cannot be the one that was mapped. A maps
// file has no build IDs, so passing these checks does not prove that it is.
var ErrOtherBuild = errors.New("not the build that was mapped")

// OnDevice reports whether the mapping's inode number means anything for a file.
func (m *Mapping) OnDevice(file access.Identity) bool {
	return m.inode != 0 && m.device == file.Device
}

// IsInode reports whether a file has the mapping's inode number. Devices are not
// compared, since btrfs and overlayfs give stat another than the maps have.
func (m *Mapping) IsInode(file access.Identity) bool { return m.inode == file.Inode }

// CheckFile checks the file that is now at the mapping's path.
func (m *Mapping) CheckFile(file access.Identity) error {
	changed := time.Unix(0, file.Changed) // cp -p sets the mtime back
	switch {
	case !m.OnDevice(file):
		return nil
	case !m.IsInode(file):
		return fmt.Errorf("%w: its inode is %d, not %d", ErrOtherBuild, file.Inode, m.inode)
	case !m.saved.IsZero() && changed.After(m.saved): // a rebuilt file often gets the number of the old one
		return fmt.Errorf("%w: it was changed after the maps were saved", ErrOtherBuild)
	}
	return nil
}

// Address returns the link-time address of a run-time one in the mapping.
func (m *Mapping) Address(d *object.Description, runtime uint64) (uint64, error) {
	for _, s := range d.Segments {
		if !m.fits(s) {
			continue
		}
		if address, ok := d.AddressOf(runtime - m.Start + m.Offset); ok {
			return address, nil
		}
		return 0, gsym.ErrNotFound
	}
	return 0, fmt.Errorf("%w: its code has another size or place in the file", ErrOtherBuild)
}

// Place sets the offset of a mapping whose log gave none, taking it for a whole segment of code.
func (m *Mapping) Place(d *object.Description) {
	for _, s := range d.Segments {
		for _, page := range pageSizes {
			m.Offset = s.Offset & -page
			if m.fits(s) {
				return
			}
		}
	}
}

var pageSizes = []uint64{4 << 10, 8 << 10, 16 << 10, 64 << 10}

// fits reports whether loading a segment gives this mapping: it lies within the
// segment's pages, and all of those are executable.
func (m *Mapping) fits(s object.Segment) bool {
	for _, page := range pageSizes {
		if !s.Executable || (m.Start|m.End|m.Offset)%page != 0 {
			break
		}
		first, end := s.Offset&-page, (s.Offset+s.Size+page-1)&-page
		within := first <= m.Offset && m.Offset+m.Size() <= end
		if within && m.Offset-first <= m.Start-m.Around.Start && end-m.Offset <= m.Around.End-m.Start {
			return true
		}
	}
	return false
}
