package object

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A symbolTable gives access to raw ELF symbols. debug/elf would copy every name.
type symbolTable struct {
	e                *elfFile
	entries, strings []byte
}

type elfSymbol struct {
	name        uint32
	value, size uint64 // the value includes its section's base
	info        byte
	section     *elf.Section // nil if undefined, absolute or common
	index       uint32       // of that section
}

// symbolTable returns the table in a section, which is empty if the number is wrong.
func (e *elfFile) symbolTable(section uint32) symbolTable {
	t := symbolTable{e: e}
	if count := uint32(len(e.contents)); section < count && e.headers.Sections[section].Link < count {
		t.entries, t.strings = e.contents[section], e.contents[e.headers.Sections[section].Link]
	}
	return t
}

func (t *symbolTable) len() int { return len(t.entries) / (8 + 2*t.e.AddressSize) }

func (t *symbolTable) at(i int) (s elfSymbol) {
	var index uint32
	if order := t.e.Order; t.e.AddressSize == 8 {
		b := t.entries[i*elf.Sym64Size:]
		s.name, s.info, index = order.Uint32(b), b[4], uint32(order.Uint16(b[6:]))
		s.value, s.size = order.Uint64(b[8:]), order.Uint64(b[16:])
	} else {
		b := t.entries[i*elf.Sym32Size:]
		s.name, s.info, index = order.Uint32(b), b[12], uint32(order.Uint16(b[14:]))
		s.value, s.size = uint64(order.Uint32(b[4:])), uint64(order.Uint32(b[8:]))
	}
	if index == uint32(elf.SHN_XINDEX) && 4*i+4 <= len(t.e.extended) {
		index = t.e.Order.Uint32(t.e.extended[4*i:])
	} else if index >= uint32(elf.SHN_LORESERVE) {
		return s
	}
	if index != 0 && index < uint32(len(t.e.bases)) {
		s.section, s.index, s.value = t.e.headers.Sections[index], index, s.value+t.e.bases[index]
	}
	return s
}

func (e *elfFile) Symbols() ([]Symbol, error) {
	const spare = 8 // one in so many, for stubs
	var count int
	for i := range e.ofType(elf.SHT_SYMTAB, elf.SHT_DYNSYM) {
		count += len(e.contents[i]) / (8 + 2*e.AddressSize)
	}
	count = min(count, len(e.data)/elf.Sym32Size) // sections can overlap
	symbols := make([]Symbol, 0, count+count/spare)
	var err error
	for i, section := range e.ofType(elf.SHT_SYMTAB, elf.SHT_DYNSYM) {
		table := e.symbolTable(uint32(i))
		if len(table.strings) == 0 {
			err = errors.Join(err, fmt.Errorf("section %s has no string table", section.Name))
			continue
		}
		for j := range table.len() {
			if s, ok := e.symbol(&table, j); ok {
				symbols = append(symbols, s)
			}
		}
	}
	return e.appendStubs(symbols), err
}

func (e *elfFile) symbol(table *symbolTable, i int) (Symbol, bool) {
	raw := table.at(i)
	if raw.section == nil || raw.section.Flags&elf.SHF_ALLOC == 0 {
		return Symbol{}, false
	}
	s := Symbol{Name: withoutVersion(cString(table.strings, uint64(raw.name))), Address: raw.value, Size: raw.size}
	switch elf.ST_BIND(raw.info) {
	case elf.STB_LOCAL:
		s.Binding = Local
	case elf.STB_WEAK:
		s.Binding = Weak
	default:
	}
	inCode := isCode(raw.section)
	switch elf.ST_TYPE(raw.info) {
	case elf.STT_GNU_IFUNC:
		s.Kind = Indirect
		fallthrough
	case elf.STT_FUNC:
		s.Address = e.codeAddress(s.Address)
		if e.headers.Machine == elf.EM_PPC64 && raw.section.Name == ".opd" && !e.Relocatable {
			s.Address, inCode = e.entryPoint(raw)
		}
	case elf.STT_NOTYPE:
		// Names such as $x and .L1 are the assembler's notes to other tools.
		s.Kind = Label
		inCode = inCode && !bytes.HasPrefix(s.Name, []byte("$")) && !bytes.HasPrefix(s.Name, []byte(".L"))
	case elf.STT_OBJECT:
		s.Kind = Data
		return s, len(s.Name) > 0 && (inCode || !e.Relocatable)
	default:
		return s, false
	}
	// A label at the very end of its section, such as _etext, does not name the next one.
	if s.Kind == Label && raw.value-e.address(raw) >= raw.section.Size {
		return s, false
	}
	return s, inCode && len(s.Name) > 0
}

// address returns where the section of a symbol starts.
func (e *elfFile) address(s elfSymbol) uint64 {
	if e.Relocatable {
		return e.bases[s.index]
	}
	return s.section.Addr
}

// entryPoint follows a function descriptor of the old 64-bit PowerPC ABI.
func (e *elfFile) entryPoint(s elfSymbol) (uint64, bool) {
	c := cursor.At(e.contents[s.index], s.value-s.section.Addr, e.Order)
	address := c.U64()
	return address, address != 0
}

// withoutVersion drops "@GLIBC_2.2.5" and the like. Go's names can hold an @
// too, inside a type, but then more punctuation follows.
func withoutVersion(name []byte) []byte {
	if i := bytes.IndexByte(name, '@'); i > 0 && !bytes.ContainsAny(name[i:], `]}"/)`) {
		return name[:i]
	}
	return name
}
