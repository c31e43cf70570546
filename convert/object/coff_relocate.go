package object

import (
	"debug/pe"
	"fmt"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A coffFixup is what a kind of relocation does to its field.
type coffFixup uint8

const (
	add32         coffFixup = iota + 1 // the symbol's address, or its offset among the sections of one name
	add64                              // the same
	sectionNumber                      // 16 bits
)

// coffFixups holds the relocations that compilers use in debug sections: ADDR64, ADDR32, ADDR32NB,
// SECTION and SECREL. Any other is an error, since skipping it could give a wrong line.
var coffFixups = map[uint16]map[uint16]coffFixup{
	pe.IMAGE_FILE_MACHINE_AMD64: {0x1: add64, 0x2: add32, 0x3: add32, 0xa: sectionNumber, 0xb: add32},
	pe.IMAGE_FILE_MACHINE_I386:  {0x6: add32, 0x7: add32, 0xa: sectionNumber, 0xb: add32},
	pe.IMAGE_FILE_MACHINE_ARM64: {0xe: add64, 0x1: add32, 0x2: add32, 0xd: sectionNumber, 0x8: add32},
	pe.IMAGE_FILE_MACHINE_ARMNT: {0x1: add32, 0x2: add32, 0xe: sectionNumber, 0xf: add32},
}

// relocate applies a section's relocations to its contents, which lack its first bytes if some were skipped.
func (o *coffFile) relocate(contents []byte, s *coffSection, skipped uint64) error {
	const entrySize, flagOverflow = 10, 0x01000000
	c := cursor.At(o.data, s.relocationsAt, o.Order)
	count := s.relocationCount
	if s.flags&flagOverflow != 0 { // the first entry holds the count, and is part of it
		count = uint64(c.U32()) - 1
		c.Skip(entrySize - 4)
	}
	known := coffFixups[o.machine]
	for range c.Count(count, entrySize) {
		offset, symbol, kind := uint64(c.U32()), uint64(c.U32()), c.U16()
		if known[kind] == 0 {
			return fmt.Errorf("%w: unknown relocation type %d of %s at offset %#x", ErrUnsupported, kind, o.Arch, offset)
		}
		field := contents[min(offset-skipped, uint64(len(contents))):]
		if symbol >= o.symbolCount || !o.apply(known[kind], field, o.entry(symbol)) {
			return fmt.Errorf("the relocation at offset %#x is out of bounds", offset)
		}
	}
	return c.Err()
}

// apply reports whether the field has room.
func (o *coffFile) apply(fixup coffFixup, field []byte, target coffEntry) bool {
	value := target.value
	var section uint16
	if target.section != nil {
		value += target.section.base
		if target.section.isCode() {
			section = 1
		}
	}
	switch {
	case fixup == add32 && len(field) >= 4:
		o.Order.PutUint32(field, o.Order.Uint32(field)+uint32(value))
	case fixup == add64 && len(field) >= 8:
		o.Order.PutUint64(field, o.Order.Uint64(field)+value)
	case fixup == sectionNumber && len(field) >= 2:
		o.Order.PutUint16(field, section)
	default:
		return false
	}
	return true
}
