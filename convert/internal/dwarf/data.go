package dwarf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// Sections holds the contents of one file's debug sections. Any may be empty.
type Sections struct {
	Order binary.ByteOrder

	Info, Types, Abbrev          []byte
	Str, LineStr, StrOffsets     []byte
	Line, Addr, Ranges, RngLists []byte
	CUIndex, TUIndex             []byte // in a package of split units

	// AwaitInfo, if set, returns once the first n bytes of Info may be read.
	// It lets units be converted while later ones are still being inflated.
	AwaitInfo func(n int) error
}

// Data is the DWARF of one file.
type Data struct {
	// Supplement is the file that dwz moved shared DIEs to, if it was found.
	Supplement *Data
	// ZeroIsCode says that the program has code at address 0. Elsewhere that
	// address marks what the linker discarded.
	ZeroIsCode bool
	// ModeBit is cleared in every code address, since it only selects an instruction set.
	ModeBit uint64
	// Moves, unless nil, translates every code address. Code that it leaves out counts as discarded.
	Moves AddressMap

	sections Sections
	split    bool // the sections are those of a .dwo or .dwp file

	scan    sync.Mutex
	headers atomic.Pointer[[]Header] // those found so far
	scanErr error                    // io.EOF after the last

	shared    sync.Map // Header to func() (*Unit, error): units that other units refer to
	tables    sync.Map // abbrevKey to func() (*abbrevTable, error), for those units
	typeUnits func() map[uint64]Header
	// inPackage finds a type unit in the package that these sections are a part of.
	inPackage func(signature uint64) *Data
}

// New returns a reader of the sections.
func New(s Sections) *Data {
	d := &Data{sections: s}
	d.headers.Store(new([]Header))
	d.typeUnits = sync.OnceValue(d.indexTypeUnits)
	return d
}

// Unit types (section 7.5.1).
const (
	unitCompile      = 1
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// A Header locates a unit.
type Header struct {
	Offset, End uint64

	encoding
	kind       uint8
	inTypes    bool   // the unit is in .debug_types
	damaged    bool   // the header is cut off, though the unit's length is known
	first      uint64 // the offset of the root DIE
	abbrevs    uint64
	id         uint64 // of a split unit, or a type's signature
	typeOffset uint64
}

// HoldsTypes reports whether the unit is a type unit, which has no code.
func (h *Header) HoldsTypes() bool { return h.kind == unitType || h.kind == unitSplitType }

// Header returns the header of unit i of .debug_info, or [io.EOF] after the
// last. Another error means that no unit from i on can be found.
func (d *Data) Header(i int) (Header, error) {
	headers, err := d.scanUntil(func(found []Header) bool { return i < len(found) })
	if err != nil {
		return Header{}, err
	}
	return headers[i], nil
}

// headerAt returns the header of the unit that holds an offset.
func (d *Data) headerAt(offset uint64) (Header, error) {
	headers, err := d.scanUntil(func(found []Header) bool { return len(found) > 0 && offset < found[len(found)-1].End })
	if err != nil {
		return Header{}, fmt.Errorf("no unit holds offset %#x", offset)
	}
	return headers[sort.Search(len(headers), func(i int) bool { return offset < headers[i].End })], nil
}

func (d *Data) scanUntil(enough func([]Header) bool) ([]Header, error) {
	for {
		// Looking back takes no lock, so it need not wait for a scan that waits for more bytes.
		headers := d.headers.Load()
		if enough(*headers) {
			return *headers, nil
		}
		if err := d.scanAfter(headers); err != nil {
			return nil, err
		}
	}
}

func (d *Data) scanAfter(seen *[]Header) error {
	d.scan.Lock()
	defer d.scan.Unlock()
	if d.headers.Load() != seen {
		return nil
	}
	if d.scanErr != nil {
		return d.scanErr
	}
	var offset uint64
	if n := len(*seen); n > 0 {
		offset = (*seen)[n-1].End
	}
	const longestHeader = 40
	var h Header
	d.scanErr = d.await(offset + longestHeader)
	if d.scanErr == nil {
		h, d.scanErr = d.nextHeader(offset)
	}
	if d.scanErr == nil {
		d.headers.Store(new(append(*seen, h)))
	}
	return d.scanErr
}

// nextHeader reads the header at an offset into .debug_info, or after the zeros that pad it.
func (d *Data) nextHeader(offset uint64) (Header, error) {
	info := d.sections.Info
	h, err := d.readHeader(offset, false)
	if err == nil && h.check() == nil || errors.Is(err, io.EOF) || info[offset] != 0 {
		return h, err
	}
	if err := d.await(uint64(len(info))); err != nil {
		return Header{}, err
	}
	end := uint64(len(info) - len(bytes.TrimLeft(info[offset:], "\x00")))
	switch {
	case end < uint64(len(info)):
	case offset == 0:
		return Header{}, errors.New("it holds nothing but zeros")
	default:
		return Header{}, io.EOF
	}
	// Up to three of the zeros may be part of the next unit's length.
	for start := end; start > offset && start+3 >= end; start-- {
		if next, err := d.readHeader(start, false); err == nil && next.check() == nil {
			return next, nil
		}
	}
	return h, err
}

// HasPadding reports whether the units found so far leave part of .debug_info over.
func (d *Data) HasPadding() bool {
	var size uint64
	for _, h := range *d.headers.Load() {
		size += h.End - h.Offset
	}
	return size < uint64(len(d.sections.Info))
}

func (d *Data) await(end uint64) error {
	if d.sections.AwaitInfo == nil {
		return nil
	}
	return d.sections.AwaitInfo(int(end))
}

func (d *Data) section(inTypes bool) []byte {
	if inTypes {
		return d.sections.Types
	}
	return d.sections.Info
}

// readLength reads the length that starts a unit or a table, limits c to it,
// and returns the size of offsets inside.
func readLength(c *cursor.Cursor) (offsetSize uint8) {
	length := uint64(c.U32())
	offsetSize = 4
	if length == math.MaxUint32 {
		length, offsetSize = c.U64(), 8
	}
	c.Limit(length)
	return offsetSize
}

func (d *Data) readHeader(offset uint64, inTypes bool) (Header, error) {
	c := cursor.At(d.section(inTypes), offset, d.sections.Order)
	if c.Len() == 0 {
		return Header{}, io.EOF
	}
	h := Header{Offset: offset, inTypes: inTypes, kind: unitCompile}
	h.offsetSize = readLength(&c)
	if c.Err() != nil {
		return Header{}, fmt.Errorf("the unit at %#x is longer than its section", offset)
	}
	h.End = c.Pos() + uint64(c.Len())
	if c.Len() == 0 {
		return Header{}, fmt.Errorf("the unit at %#x has length 0", offset)
	}
	h.version = c.U16()
	if h.version >= 5 {
		h.kind, h.addressSize, h.abbrevs = c.U8(), c.U8(), c.Uint(int(h.offsetSize))
	} else {
		h.abbrevs, h.addressSize = c.Uint(int(h.offsetSize)), c.U8()
		if inTypes {
			h.kind = unitType
		}
	}
	switch {
	case h.HoldsTypes():
		h.id, h.typeOffset = c.U64(), c.Uint(int(h.offsetSize))
	case h.kind == unitSkeleton || h.kind == unitSplitCompile:
		h.id = c.U64()
	}
	h.first, h.damaged = c.Pos(), c.Err() != nil
	return h, nil
}

func (h *Header) check() error {
	switch {
	case h.damaged:
		return fmt.Errorf("the header at %#x is cut off", h.Offset)
	case h.version < 2 || h.version > 5:
		return fmt.Errorf("DWARF version %d is not one of 2 to 5", h.version)
	case h.addressSize == 0 || h.addressSize > 8:
		return fmt.Errorf("an address size of %d is impossible", h.addressSize)
	case h.End-h.Offset > math.MaxUint32:
		return fmt.Errorf("a unit of %d bytes is past the limit of 4 GiB", h.End-h.Offset)
	}
	return nil
}

func (d *Data) indexTypeUnits() map[uint64]Header {
	index := map[uint64]Header{}
	note := func(h Header) {
		if _, seen := index[h.id]; h.HoldsTypes() && !seen {
			index[h.id] = h
		}
	}
	// Damage ends the index early, and shows as a signature that is not found.
	_, _ = d.scanUntil(func([]Header) bool { return false })
	for _, h := range *d.headers.Load() {
		note(h)
	}
	for h, err := d.readHeader(0, true); err == nil; h, err = d.readHeader(h.End, true) {
		note(h)
	}
	return index
}

// once returns the result of load for a key, calling it the first time only.
func once[T any](results *sync.Map, key any, load func() (T, error)) (T, error) {
	get, ok := results.Load(key)
	if !ok {
		get, _ = results.LoadOrStore(key, sync.OnceValues(load))
	}
	return get.(func() (T, error))()
}

// sharedUnit returns a unit that any goroutine may read, and that lasts as long as d.
func (d *Data) sharedUnit(h Header) (*Unit, error) {
	return once(&d.shared, h, func() (*Unit, error) {
		if err := h.check(); err != nil {
			return nil, err
		}
		key := abbrevKey{offset: h.abbrevs, encoding: h.encoding}
		table, err := once(&d.tables, key, func() (*abbrevTable, error) {
			t := &abbrevTable{}
			return t, t.load(d, key)
		})
		if err != nil {
			return nil, err
		}
		u := &Unit{abbrevs: table}
		return u, u.Load(d, h)
	})
}
