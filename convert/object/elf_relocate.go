package object

import (
	"fmt"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// noRelocation is the kind that does nothing, on every processor.
const noRelocation = 0

// relocate applies some tables of relocations to the contents of their section.
func (e *elfFile) relocate(contents []byte, tables []int) error {
	known := fixups[e.headers.Machine]
	for _, i := range tables {
		symbols := e.symbolTable(e.headers.Sections[i].Link)
		for r, err := range e.relocations(i) {
			f, ok := known[r.kind]
			switch {
			case err != nil:
				return err
			case !ok && r.kind != noRelocation:
				return fmt.Errorf("unknown relocation type %d of %s at offset %#x", r.kind, e.Arch, r.offset)
			case f.operation == ignore:
				continue
			case !symbols.has(r.symbol) || r.offset >= uint64(len(contents)) || len(contents[r.offset:]) < f.bits/8:
				return fmt.Errorf("the relocation at offset %#x is out of bounds", r.offset)
			case !r.explicit && f.operation == set:
				f.operation = add
			}
			e.apply(f, contents[r.offset:], symbols.at(int(r.symbol)).value+uint64(r.addend))
		}
	}
	return nil
}

func (f *File) apply(fix fixup, field []byte, value uint64) {
	c := cursor.New(field, f.Order)
	var old uint64
	if fix.bits == leb {
		old = c.ULEB()
	} else {
		old = c.Uint((fix.bits + 7) / 8)
	}
	switch fix.operation {
	case add:
		value = old + value
	case subtract:
		value = old - value
	case set, ignore:
	}
	switch fix.bits {
	case leb:
		for i := range c.Pos() {
			field[i] = field[i]&0x80 | byte(value>>(7*i))&0x7f
		}
	case 6:
		field[0] = field[0]&0xc0 | byte(value)&0x3f
	case 8:
		field[0] = byte(value)
	case 16:
		f.Order.PutUint16(field, uint16(value))
	case 32:
		f.Order.PutUint32(field, uint32(value))
	default:
		f.Order.PutUint64(field, value)
	}
}
