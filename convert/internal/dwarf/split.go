package dwarf

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A Skeleton is what a binary keeps of a unit whose DIEs are in another file.
type Skeleton struct {
	ID        uint64
	Name, Dir string // of the .dwo file, and of where the compiler ran
}

// SplitID returns the ID of the split unit that u stands for, if it is a skeleton.
func (u *Unit) SplitID() (uint64, bool) { return u.id, u.root.Has(attrDwoName) }

// Skeletons lists the skeleton units. It passes over damaged units, which
// converting them reports.
func (d *Data) Skeletons() []Skeleton {
	var found []Skeleton
	var u Unit
	for i := 0; ; i++ {
		h, err := d.Header(i)
		if err != nil {
			return found
		}
		if h.HoldsTypes() || u.Load(d, h) != nil {
			continue
		}
		name, err := u.root.String(attrDwoName)
		dir, _ := u.root.String(attrCompDir) // without it, the file is still sought beside the binary
		// Clang's modules have such units too, but those hold only types.
		if err == nil && len(name) > 0 && (u.root.Has(AttrLowPC) || u.root.Has(AttrRanges)) {
			found = append(found, Skeleton{u.id, string(name), string(dir)})
		}
	}
}

// A SplitFile is a .dwo file, or a .dwp package of many.
type SplitFile struct {
	whole        *Data
	units, types packageIndex
	typeParts    sync.Map // signature to func() (*Data, error)
	ids          func() map[uint64]Header
}

// NewSplitFile returns a reader of the sections whose names end in .dwo.
func NewSplitFile(s Sections) (*SplitFile, error) {
	f := &SplitFile{whole: New(s)}
	f.whole.split = true
	f.ids = sync.OnceValue(f.whole.splitUnits)
	if err := f.units.read(s.CUIndex, &s); err != nil {
		return nil, fmt.Errorf(".debug_cu_index: %w", err)
	}
	if err := f.types.read(s.TUIndex, &s); err != nil {
		return nil, fmt.Errorf(".debug_tu_index: %w", err)
	}
	return f, nil
}

// Has reports whether the file holds the unit with an ID.
func (f *SplitFile) Has(id uint64) bool {
	if f.units.rows != nil {
		return f.units.rows[id] != 0
	}
	_, ok := f.ids()[id]
	return ok
}

func (d *Data) splitUnits() map[uint64]Header {
	ids := map[uint64]Header{}
	var u Unit
	for i := 0; ; i++ {
		h, err := d.Header(i)
		if err != nil {
			return ids
		}
		if h.kind == unitSplitCompile {
			ids[h.id] = h
		} else if !h.HoldsTypes() && u.Load(d, h) == nil { // version 4 keeps the ID in an attribute
			ids[u.id] = h
		}
	}
}

// LoadSplit makes u the split unit of a skeleton, which must stay loaded.
func (u *Unit) LoadSplit(f *SplitFile, skeleton *Unit) error {
	d, id := f.whole, skeleton.id
	h, err := Header{}, io.EOF
	if f.units.rows == nil {
		if found, ok := f.ids()[id]; ok {
			h, err = found, nil
		}
	} else {
		d, err = f.part(&f.units, id)
		if err == nil {
			d.inPackage = f.typePart
			h, err = d.Header(0)
		}
	}
	if err == nil {
		err = u.Load(d, h)
	}
	if errors.Is(err, io.EOF) || err == nil && u.id != id {
		return fmt.Errorf("split unit %#x is not in its file", id)
	}
	u.skeleton = skeleton
	return err
}

func (f *SplitFile) typePart(signature uint64) *Data {
	d, _ := once(&f.typeParts, signature, func() (*Data, error) { // the caller reports a nil as not found
		d, err := f.part(&f.types, signature)
		if err == nil {
			d.inPackage = f.typePart
		}
		return d, err
	})
	return d
}

// part returns the slices of a package's sections that belong to one unit.
func (f *SplitFile) part(index *packageIndex, id uint64) (*Data, error) {
	row := index.rows[id]
	if row == 0 {
		return nil, io.EOF
	}
	whole := &f.whole.sections
	s := Sections{Order: whole.Order, Str: whole.Str}
	for i, kind := range index.columns {
		var from, to *[]byte
		switch {
		case kind == 1:
			from, to = &whole.Info, &s.Info
		case kind == 2 && index.version == 2:
			from, to = &whole.Types, &s.Types
		case kind == 3:
			from, to = &whole.Abbrev, &s.Abbrev
		case kind == 6:
			from, to = &whole.StrOffsets, &s.StrOffsets
		case kind == 8 && index.version == 5:
			from, to = &whole.RngLists, &s.RngLists
		default:
			continue
		}
		cell := 4 * (int(row-1)*len(index.columns) + i)
		c := cursor.At(*from, uint64(s.Order.Uint32(index.offsets[cell:])), s.Order)
		*to = c.Bytes(uint64(s.Order.Uint32(index.sizes[cell:])))
		if c.Err() != nil {
			return nil, fmt.Errorf("the package's index for unit %#x: %w", id, c.Err())
		}
	}
	d := New(s)
	d.split = true
	return d, nil
}

// A packageIndex is .debug_cu_index or .debug_tu_index (section 7.3.5).
type packageIndex struct {
	version        uint32
	rows           map[uint64]uint32 // by ID, counted from 1; nil without an index
	columns        []uint32          // which section each is
	offsets, sizes []byte
}

func (x *packageIndex) read(data []byte, s *Sections) error {
	if len(data) == 0 {
		return nil
	}
	c := cursor.New(data, s.Order)
	x.version = c.U32()
	if x.version != 2 { // version 5 is 16 bits and padding
		c.Seek(0)
		x.version, _ = uint32(c.U16()), c.U16()
	}
	if x.version != 2 && x.version != 5 {
		c.Failf("version %d is neither 2 nor 5", x.version)
	}
	columns, units := c.Count(uint64(c.U32()), 4), c.Count(uint64(c.U32()), 8)
	slots := c.Count(uint64(c.U32()), 12)
	ids := cursor.New(c.Bytes(8*uint64(slots)), s.Order)
	x.rows = make(map[uint64]uint32, units)
	for range slots {
		id, row := ids.U64(), c.U32()
		if row != 0 && int(row) <= units {
			x.rows[id] = row
		}
	}
	for range columns {
		x.columns = append(x.columns, c.U32())
	}
	size := 4 * uint64(columns) * uint64(units)
	x.offsets, x.sizes = c.Bytes(size), c.Bytes(size)
	return c.Err()
}
