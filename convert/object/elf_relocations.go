package object

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// This file decodes tables of relocations. RELR needs no decoder, since it leaves its addends in place.

// Types of section that debug/elf lacks.
const (
	sectionTypeCREL        elf.SectionType = 0x40000014
	sectionTypeAndroidRELA elf.SectionType = 0x60000002
)

// relocationTypes are the types of section that [elfFile.relocations] reads.
var relocationTypes = []elf.SectionType{elf.SHT_REL, elf.SHT_RELA, sectionTypeCREL, sectionTypeAndroidRELA}

type relocation struct {
	offset   uint64
	kind     uint32
	symbol   uint32
	addend   int64
	explicit bool // the addend is here, not in the bytes to change
}

// relocations yields the entries of a section. If it is damaged, the last has an error.
func (e *elfFile) relocations(section int) iter.Seq2[relocation, error] {
	return func(yield func(relocation, error) bool) {
		header := e.headers.Sections[section]
		table, needsFilling := e.newSection(header.Name, []part{e.storedPart(section)})
		defer table.free()
		if needsFilling {
			table.load()
		}
		data, err := table.Bytes()
		if err != nil {
			yield(relocation{}, err)
			return
		}
		d := relocationDecoder{Cursor: cursor.New(data, e.Order), file: e}
		for r := range d.entries(header.Type) {
			if d.Err() != nil {
				break
			}
			if !yield(r, nil) {
				return
			}
		}
		if d.Err() != nil {
			yield(relocation{}, fmt.Errorf("section %s: %w", header.Name, d.Err()))
		}
	}
}

// dynamicRelocations yields what the loader applies, each with its symbol table. Damage ends a section's.
func (e *elfFile) dynamicRelocations() iter.Seq2[relocation, *symbolTable] {
	return func(yield func(relocation, *symbolTable) bool) {
		for i, s := range e.ofType(relocationTypes...) {
			if s.Flags&elf.SHF_ALLOC == 0 {
				continue
			}
			table := e.symbolTable(s.Link)
			for r, err := range e.relocations(i) {
				if err == nil && !yield(r, &table) {
					return
				}
			}
		}
	}
}

// A relocationDecoder reads one table. An entry counts only if the cursor has no error after it.
type relocationDecoder struct {
	cursor.Cursor
	file *elfFile
}

func (d *relocationDecoder) entries(encoding elf.SectionType) iter.Seq[relocation] {
	switch encoding {
	case sectionTypeCREL:
		return d.compact
	case sectionTypeAndroidRELA:
		return d.android
	default:
		return d.plain(encoding == elf.SHT_RELA)
	}
}

// plain reads REL or RELA.
func (d *relocationDecoder) plain(explicit bool) iter.Seq[relocation] {
	return func(yield func(relocation) bool) {
		size := d.file.AddressSize
		isMIPS64 := d.file.headers.Machine == elf.EM_MIPS && size == 8
		for d.Len() > 0 {
			r := relocation{offset: d.Uint(size), explicit: explicit}
			if isMIPS64 {
				// Its r_info is a symbol and then four bytes, of which the last is the first type to apply.
				r.symbol = d.U32()
				types := cursor.New(d.Bytes(4), binary.BigEndian)
				r.kind = types.U32()
			} else {
				r.symbol, r.kind = d.splitInfo(d.Uint(size))
			}
			if explicit {
				r.addend = d.signed(d.Uint(size))
			}
			if !yield(r) {
				return
			}
		}
	}
}

func (d *relocationDecoder) splitInfo(info uint64) (symbol, kind uint32) {
	if d.file.AddressSize == 8 {
		return elf.R_SYM64(info), elf.R_TYPE64(info)
	}
	return elf.R_SYM32(uint32(info)), elf.R_TYPE32(uint32(info))
}

// signed extends the sign of a word of the file's size.
func (d *relocationDecoder) signed(word uint64) int64 {
	unused := 64 - 8*d.file.AddressSize
	return int64(word) << unused >> unused
}

// compact reads CREL, where each entry states how it differs from the one before.
func (d *relocationDecoder) compact(yield func(relocation) bool) {
	const hasAddends, shiftMask, countShift = 4, 3, 3
	const newSymbol, newKind, newAddend = 1, 2, 4
	header := d.ULEB()
	r := relocation{explicit: header&hasAddends != 0}
	flagBits := 2
	if r.explicit {
		flagBits = 3
	}
	for range d.Count(header>>countShift, 1) {
		// The flags and the step are one LEB128 value, which can be wider than 64 bits.
		first := d.U8()
		step := uint64(first&0x7f) >> flagBits
		if first >= 0x80 {
			step |= d.ULEB() << (7 - flagBits)
		}
		r.offset = d.file.wrap(r.offset + step<<(header&shiftMask))
		if first&newSymbol != 0 {
			r.symbol += uint32(d.SLEB())
		}
		if first&newKind != 0 {
			r.kind += uint32(d.SLEB())
		}
		if first&newAddend != 0 && r.explicit {
			r.addend = d.signed(uint64(r.addend + d.SLEB()))
		}
		if !yield(r) {
			return
		}
	}
}

// android reads APS2, where entries come in groups that state once what they share.
func (d *relocationDecoder) android(yield func(relocation) bool) {
	const sameInfo, sameStep, sameAddend, hasAddends = 1, 2, 4, 8
	if string(d.Bytes(4)) != "APS2" {
		d.Failf("the packed relocations are not APS2")
	}
	left := uint64(d.SLEB())
	r := relocation{offset: uint64(d.SLEB()), explicit: true}
	// A group's entries can take no room here, but each has a word of the file to itself.
	if left > uint64(len(d.file.data)/d.file.AddressSize) {
		d.Failf("%d relocations are more than the file has words", left)
	}
	var step int64
	readFields := func(present int64) {
		if present&sameStep != 0 {
			step = d.SLEB()
		}
		if present&sameInfo != 0 {
			r.symbol, r.kind = d.splitInfo(uint64(d.SLEB()))
		}
		if present&sameAddend != 0 && present&hasAddends != 0 {
			r.addend = d.signed(uint64(r.addend + d.SLEB()))
		}
	}
	for left > 0 && d.Err() == nil {
		count, flags := uint64(d.SLEB()), d.SLEB()
		if count > left {
			d.Failf("a group has more relocations than the table")
			return
		}
		left -= count
		if flags&hasAddends == 0 {
			r.addend = 0
		}
		readFields(flags)
		for range count {
			readFields(flags ^ (sameInfo | sameStep | sameAddend))
			r.offset = d.file.wrap(r.offset + uint64(step))
			if !yield(r) {
				return
			}
		}
	}
}
