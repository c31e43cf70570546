package object

import (
	"debug/elf"
	"fmt"
	"iter"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

const sectionTypeCREL elf.SectionType = 0x40000014

type relocation struct {
	offset   uint64
	kind     uint32
	symbol   int
	addend   int64
	explicit bool // the addend is here, not in the bytes to change
}

func (e *elfFile) relocations(section int) iter.Seq[relocation] {
	return func(yield func(relocation) bool) {
		explicit := e.headers.Sections[section].Type == elf.SHT_RELA
		for c := cursor.New(e.contents[section], e.Order); c.Len() > 0; {
			r := relocation{offset: c.Uint(e.AddressSize), explicit: explicit}
			if e.AddressSize == 8 {
				info := c.U64()
				r.symbol, r.kind = int(elf.R_SYM64(info)), elf.R_TYPE64(info)
			} else {
				info := c.U32()
				r.symbol, r.kind = int(elf.R_SYM32(info)), elf.R_TYPE32(info)
			}
			if explicit {
				r.addend = int64(c.Uint(e.AddressSize))
			}
			if c.Err() != nil || !yield(r) {
				return
			}
		}
	}
}

// dynamicRelocations yields what the loader applies, each with its symbol table.
func (e *elfFile) dynamicRelocations() iter.Seq2[relocation, *symbolTable] {
	return func(yield func(relocation, *symbolTable) bool) {
		for i, s := range e.ofType(elf.SHT_REL, elf.SHT_RELA) {
			if s.Flags&elf.SHF_ALLOC == 0 {
				continue
			}
			table := e.symbolTable(s.Link)
			for r := range e.relocations(i) {
				if !yield(r, &table) {
					return
				}
			}
		}
	}
}

// A fixup is what a kind of relocation does: it combines the symbol's value
// plus the addend with a field of the section.
type fixup struct {
	operation operation
	bits      int // the field's width; 0 for a ULEB128 of the length that it has
}

type operation uint8

const (
	ignore operation = iota // thread-local offsets, found only in the locations of variables
	set
	add
	subtract
)

// fixups holds the relocations that compilers use in debug sections, from each
// processor's ABI. Any other is an error, since skipping it could give a wrong line.
var fixups = map[elf.Machine]map[uint32]fixup{
	elf.EM_X86_64: kinds(map[elf.R_X86_64]fixup{
		elf.R_X86_64_64: {set, 64}, elf.R_X86_64_32: {set, 32}, elf.R_X86_64_32S: {set, 32},
		elf.R_X86_64_DTPOFF32: {}, elf.R_X86_64_DTPOFF64: {},
	}),
	elf.EM_386: kinds(map[elf.R_386]fixup{elf.R_386_32: {set, 32}, elf.R_386_TLS_LDO_32: {}}),
	elf.EM_AARCH64: kinds(map[elf.R_AARCH64]fixup{
		elf.R_AARCH64_ABS64: {set, 64}, elf.R_AARCH64_ABS32: {set, 32}, elf.R_AARCH64_TLS_DTPREL64: {},
	}),
	elf.EM_ARM: kinds(map[elf.R_ARM]fixup{elf.R_ARM_ABS32: {set, 32}, elf.R_ARM_TLS_LDO32: {}}),
	elf.EM_PPC64: kinds(map[elf.R_PPC64]fixup{
		elf.R_PPC64_ADDR64: {set, 64}, elf.R_PPC64_ADDR32: {set, 32}, elf.R_PPC64_DTPREL64: {},
		elf.R_PPC64_TOC: {}, // the second word of a function descriptor
	}),
	elf.EM_S390: kinds(map[elf.R_390]fixup{elf.R_390_64: {set, 64}, elf.R_390_32: {set, 32}, elf.R_390_TLS_LDO64: {}}),
	// RISC-V linkers shorten code, so every distance is left as a pair of relocations.
	elf.EM_RISCV: kinds(map[elf.R_RISCV]fixup{
		elf.R_RISCV_64: {set, 64}, elf.R_RISCV_32: {set, 32},
		elf.R_RISCV_SET6: {set, 6}, elf.R_RISCV_SET8: {set, 8}, elf.R_RISCV_SET16: {set, 16}, elf.R_RISCV_SET32: {set, 32},
		elf.R_RISCV_ADD8: {add, 8}, elf.R_RISCV_ADD16: {add, 16}, elf.R_RISCV_ADD32: {add, 32}, elf.R_RISCV_ADD64: {add, 64},
		elf.R_RISCV_SUB6: {subtract, 6}, elf.R_RISCV_SUB8: {subtract, 8}, elf.R_RISCV_SUB16: {subtract, 16},
		elf.R_RISCV_SUB32: {subtract, 32}, elf.R_RISCV_SUB64: {subtract, 64},
		riscvSetULEB: {set, 0}, riscvSubULEB: {subtract, 0},
		elf.R_RISCV_RELAX: {}, elf.R_RISCV_TLS_DTPREL32: {}, elf.R_RISCV_TLS_DTPREL64: {},
	}),
}

const riscvSetULEB, riscvSubULEB elf.R_RISCV = 60, 61

func kinds[K ~int](typed map[K]fixup) map[uint32]fixup {
	plain := map[uint32]fixup{0: {}} // kind 0 is "none" on every processor
	for kind, f := range typed {
		plain[uint32(kind)] = f
	}
	return plain
}

func (e *elfFile) relocate(contents []byte, tables []int) error {
	known := fixups[e.headers.Machine]
	for _, i := range tables {
		section := e.headers.Sections[i]
		if section.Type == sectionTypeCREL || section.Flags&elf.SHF_COMPRESSED != 0 {
			return fmt.Errorf("%w: relocations in a packed form", ErrUnsupported)
		}
		symbols := e.symbolTable(section.Link)
		for r := range e.relocations(i) {
			f, ok := known[r.kind]
			switch {
			case !ok:
				return fmt.Errorf("%w: unknown relocation type %d of %s at offset %#x", ErrUnsupported, r.kind, e.Arch, r.offset)
			case f.operation == ignore:
				continue
			case r.symbol >= symbols.len() || r.offset >= uint64(len(contents)) || len(contents[r.offset:]) < f.bits/8:
				return fmt.Errorf("the relocation at offset %#x is out of bounds", r.offset)
			case !r.explicit:
				f.operation = add
			}
			e.apply(f, contents[r.offset:], symbols.at(r.symbol).value+uint64(r.addend))
		}
	}
	return nil
}

func (e *elfFile) apply(f fixup, field []byte, value uint64) {
	c := cursor.New(field, e.Order)
	var old uint64
	if f.bits == 0 {
		old = c.ULEB()
	} else {
		old = c.Uint((f.bits + 7) / 8)
	}
	switch f.operation {
	case add:
		value = old + value
	case subtract:
		value = old - value
	case set, ignore:
	}
	switch f.bits {
	case 0:
		for i := range c.Pos() {
			field[i] = field[i]&0x80 | byte(value>>(7*i))&0x7f
		}
	case 6:
		field[0] = field[0]&0xc0 | byte(value)&0x3f
	case 8:
		field[0] = byte(value)
	case 16:
		e.Order.PutUint16(field, uint16(value))
	case 32:
		e.Order.PutUint32(field, uint32(value))
	default:
		e.Order.PutUint64(field, value)
	}
}
