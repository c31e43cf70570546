package dwarf

import (
	"bytes"
	"fmt"
	"math"

	"github.com/gsymfs/gsymfs/internal/cursor"
	"github.com/gsymfs/gsymfs/internal/span"
)

func (e encoding) maxAddress() uint64 { return math.MaxUint64 >> (64 - 8*uint(e.addressSize)) }

// isTombstone reports whether an address is one that linkers give to discarded code.
func (u *Unit) isTombstone(address uint64) bool {
	return address >= u.maxAddress()-1 || address == 0 && !u.skeleton.data.ZeroIsCode
}

// Ranges returns the addresses of the unit's code, as [DIE.AppendRanges] does.
func (u *Unit) Ranges() ([]span.Range, error) { return u.root.AppendRanges(nil) }

// Extent returns those as a set, which is empty if they cannot be read. [Unit.Check] says why.
func (u *Unit) Extent() span.Set {
	ranges, err := u.Ranges()
	if err != nil {
		return nil
	}
	return span.NewSet(ranges)
}

// HasCarefulProducer reports whether the root DIE looks as GCC and LLVM write it, who put all of a unit's
// code in its extent. DWARF 2 has no lists for that, and NASM states only its first section.
func (u *Unit) HasCarefulProducer() bool {
	wasRewritten := u.ListsRanges() && u.baseAddress != 0 // by llvm-dwarfutil, whose lists then lead astray
	if u.version < 3 || u.Language.IsAssembly() || wasRewritten {
		return false
	}
	producer, _ := u.root.String(attrProducer) // one that cannot be read is unknown
	_, isSkeleton := u.SplitID()               // only these compilers write one
	return isSkeleton || bytes.HasPrefix(producer, []byte("GNU ")) || bytes.Contains(producer, []byte("clang "))
}

// ListsPairs reports whether the extent comes from .debug_ranges, where a pair of zeros ends a list.
func (u *Unit) ListsPairs() bool { return u.ListsRanges() && u.version < 5 }

// ListsRanges reports whether those come from a list, rather than one pair of bounds.
func (u *Unit) ListsRanges() bool { return u.root.Has(AttrRanges) }

// Address returns where the label at r is, before any [Data.Moves].
func (r Ref) Address() (uint64, error) {
	var e DIE
	if err := r.Read(&e); err != nil {
		return 0, err
	}
	address, err := r.Unit.address(e.values[AttrLowPC])
	return address &^ r.Unit.skeleton.data.ModeBit, e.explain(err)
}

// AppendRanges appends the addresses of a DIE's code, without ranges that
// are empty or that bear a linker's mark for discarded code.
func (e *DIE) AppendRanges(dst []span.Range) ([]span.Range, error) {
	u := e.Unit
	var err error
	switch {
	case e.Has(AttrRanges) && u.version >= 5:
		dst, err = u.appendRangeList(dst, e.values[AttrRanges])
	case e.Has(AttrRanges):
		dst, err = u.appendRangePairs(dst, e.values[AttrRanges].bits)
	case e.Has(AttrLowPC) && e.Has(AttrHighPC):
		var low uint64
		low, err = u.address(e.values[AttrLowPC])
		if err != nil {
			break
		}
		high := e.values[AttrHighPC]
		end := low + high.bits
		if high.isAddress() {
			end, err = u.address(high)
		}
		dst = u.appendRange(dst, low, end)
	}
	return dst, e.explain(err)
}

func (u *Unit) appendRange(dst []span.Range, start, end uint64) []span.Range {
	modeBit := u.skeleton.data.ModeBit
	start, end = start&^modeBit, end&^modeBit
	if start >= end || u.isTombstone(start) {
		return dst
	}
	if moves := u.skeleton.data.Moves; moves != nil {
		return moves.appendMoved(dst, span.Range{Start: start, End: end})
	}
	return append(dst, span.Range{Start: start, End: end})
}

// appendRangePairs reads .debug_ranges, of DWARF 2 to 4.
func (u *Unit) appendRangePairs(dst []span.Range, offset uint64) ([]span.Range, error) {
	if u.skeleton != u {
		offset += u.skeleton.root.Uint(attrGNURangesBase)
	}
	s := &u.skeleton.data.sections
	c := cursor.At(s.Ranges, offset, s.Order)
	size, top := int(u.addressSize), u.maxAddress()
	for base := u.skeleton.baseAddress; ; {
		start, end := c.Uint(size), c.Uint(size)
		switch {
		case c.Err() != nil:
			return dst, fmt.Errorf(".debug_ranges: %w", c.Err())
		case start == 0 && end == 0:
			return dst, nil
		case start == top:
			base = end
		case base != 1 && base < top-1: // here a tombstone is 1, since 0 would end the list
			dst = u.appendRange(dst, base+start, base+end)
		}
	}
}

// Kinds of entry in .debug_rnglists (section 7.25).
const (
	listEnd = iota
	listBaseIndex
	listStartIndexEndIndex
	listStartIndexLength
	listOffsetPair
	listBase
	listStartEnd
	listStartLength
)

func (u *Unit) appendRangeList(dst []span.Range, v value) ([]span.Range, error) {
	s, offset := &u.data.sections, v.bits
	if v.form == formRnglistx {
		relative, ok := u.tableEntry(s.RngLists, u.rnglistsBase, v.bits, u.offsetSize)
		if !ok {
			return dst, fmt.Errorf("%v index %d is outside .debug_rnglists", v.form, v.bits)
		}
		offset = u.rnglistsBase + relative
	}
	c := cursor.At(s.RngLists, offset, s.Order)
	indexed := func() uint64 {
		address, err := u.indexedAddress(c.ULEB())
		if err != nil {
			c.Failf("%w", err)
		}
		return address
	}
	size := int(u.addressSize)
	// A unit's own base is 0 whenever its code is in several pieces.
	base := u.skeleton.baseAddress
	discarded := base != 0 && u.isTombstone(base)
	for {
		switch kind := c.U8(); kind {
		case listEnd:
			if c.Err() != nil {
				return dst, fmt.Errorf(".debug_rnglists: %w", c.Err())
			}
			return dst, nil
		case listOffsetPair:
			start, end := c.ULEBPair()
			if !discarded {
				dst = u.appendRange(dst, base+start, base+end)
			}
		case listBase:
			base = c.Uint(size)
			discarded = u.isTombstone(base)
		case listBaseIndex:
			base = indexed()
			discarded = u.isTombstone(base)
		case listStartEnd:
			dst = u.appendRange(dst, c.Uint(size), c.Uint(size))
		case listStartIndexEndIndex:
			dst = u.appendRange(dst, indexed(), indexed())
		case listStartLength:
			start := c.Uint(size)
			dst = u.appendRange(dst, start, start+c.ULEB())
		case listStartIndexLength:
			start := indexed()
			dst = u.appendRange(dst, start, start+c.ULEB())
		default:
			c.Failf("unknown entry kind %#x", kind)
		}
	}
}
