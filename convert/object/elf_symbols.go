package object

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"slices"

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
	count := uint32(len(e.contents))
	if section < count && e.headers.Sections[section].Link < count {
		t.entries, t.strings = e.contents[section], e.contents[e.headers.Sections[section].Link]
	}
	return t
}

func (e *elfFile) symbolSize() int { return 8 + 2*e.AddressSize }

func (t *symbolTable) len() int { return len(t.entries) / t.e.symbolSize() }

func (t *symbolTable) has(i uint32) bool { return uint64(i) < uint64(t.len()) }

func (t *symbolTable) at(i int) (s elfSymbol) {
	var index uint32
	order := t.e.Order
	if t.e.AddressSize == 8 {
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
	if index != 0 && t.e.Sectionless {
		index = t.e.segmentAt(s.value)
	}
	if index != 0 && index < uint32(len(t.e.bases)) {
		s.section, s.index = t.e.headers.Sections[index], index
		s.value += t.e.bases[index]
	}
	return s
}

func (e *elfFile) symbols(program *Program) ([]Symbol, error) {
	const spare = 8 // one in so many, for stubs
	var count int
	for i := range e.ofType(elf.SHT_SYMTAB, elf.SHT_DYNSYM) {
		count += len(e.contents[i]) / e.symbolSize()
	}
	count = min(count, len(e.data)/elf.Sym32Size) // sections can overlap
	r := symbolReader{
		elfFile: e, program: program, modeBit: e.ModeBit(),
		found: make([]Symbol, 0, count+count/spare), kinds: make([]*symbolKinds, len(e.contents)),
	}
	for i, s := range e.headers.Sections {
		if e.mayHideCode(s) {
			r.kinds[i] = program.kindsIn(keyOf(s))
		}
	}
	var err error
	if e.headers.Machine == elf.EM_PPC64 {
		r.descriptors, err = program.binary.descriptors()
	}
	tablesErr := r.readAll()
	// Which labels name code is known only now. That is rare enough to read all again.
	if slices.ContainsFunc(r.kinds, labelsAreCode) {
		r.found, r.knowsCode = r.found[:0], true
		tablesErr = r.readAll()
	}
	return e.appendStubs(r.found), errors.Join(err, tablesErr)
}

// A symbolReader collects the symbols that name code or data.
type symbolReader struct {
	*elfFile
	program     *Program
	modeBit     uint64
	descriptors Memory // of functions, in the old 64-bit PowerPC ABI
	found       []Symbol
	kinds       []*symbolKinds // by section; nil unless it may hide code
	knowsCode   bool           // kinds is complete
}

// labelsAreCode reports whether the labels of an unflagged section name code.
func labelsAreCode(k *symbolKinds) bool { return k != nil && k.functions && !k.data }

func (r *symbolReader) readAll() (err error) {
	for i, section := range r.ofType(elf.SHT_SYMTAB, elf.SHT_DYNSYM) {
		table := r.symbolTable(uint32(i))
		if len(table.strings) == 0 {
			err = errors.Join(err, fmt.Errorf("section %s has no string table", section.Name))
			continue
		}
		for j := range table.len() {
			r.read(&table, j)
		}
	}
	return err
}

func (r *symbolReader) read(table *symbolTable, i int) {
	raw := table.at(i)
	if raw.section == nil || raw.section.Flags&elf.SHF_ALLOC == 0 {
		return
	}
	s := Symbol{Name: withoutVersion(cString(table.strings, uint64(raw.name))), Address: raw.value &^ r.modeBit, Size: raw.size}
	if len(s.Name) == 0 {
		return
	}
	switch elf.ST_BIND(raw.info) {
	case elf.STB_LOCAL:
		s.Binding = Local
	case elf.STB_WEAK:
		s.Binding = Weak
	default:
	}
	switch elf.ST_TYPE(raw.info) {
	case elf.STT_GNU_IFUNC:
		s.Kind = Indirect
		r.addFunction(s, raw)
	case elf.STT_FUNC:
		r.addFunction(s, raw)
	case elf.STT_NOTYPE:
		s.Kind = Label
		r.addLabel(s, raw)
	case elf.STT_OBJECT:
		s.Kind, s.Address = Data, raw.value
		if isCode(raw.section) || !r.Relocatable {
			r.found = append(r.found, s)
		}
		if kinds := r.kinds[raw.index]; kinds != nil {
			kinds.data = true
		}
	default:
	}
}

// descriptors returns .opd, or if there are no sections, the memory that holds it.
func (f *File) descriptors() (Memory, error) {
	e, isELF := f.container.(*elfFile)
	if f.Sectionless {
		return f.Memory(), nil
	}
	data, err := f.Section(".opd").Bytes()
	if !isELF || e.headers.Section(".opd") == nil {
		return Memory{}, err
	}
	return Memory{Blocks: []Block{{Address: e.headers.Section(".opd").Addr, Data: data}}}, err
}

func (r *symbolReader) addFunction(s Symbol, raw elfSymbol) {
	switch {
	case r.headers.Machine == elf.EM_PPC64 && (raw.section.Name == ".opd" || r.Sectionless && !isCode(raw.section)):
		// The symbol names a descriptor, whose first word is the entry point.
		c := cursor.New(r.descriptors.At(raw.value), r.Order)
		s.Address = c.U64()
		if c.Err() != nil || s.Address == 0 && !r.Relocatable {
			return
		}
		r.program.noteFunctionAt(s.Address)
	case s.Size == 0 && slices.Contains(r.initAndFini, s.Address):
		return // with no section to end it, _init would name the PLT
	case isCode(raw.section):
	case r.kinds[raw.index] != nil && r.isInside(raw):
		r.kinds[raw.index].functions = true
	default:
		return
	}
	r.found = append(r.found, s)
}

func (r *symbolReader) addLabel(s Symbol, raw elfSymbol) {
	// Names such as $x, .L1 and L0^A are the assembler's notes to other tools.
	isNote := s.Name[0] == '$' || bytes.HasPrefix(s.Name, []byte(".L")) || bytes.HasPrefix(s.Name, []byte("L0\x01"))
	if isNote || !r.isInside(raw) {
		return
	}
	kinds := r.kinds[raw.index]
	if kinds != nil {
		kinds.labels = true
	}
	if isCode(raw.section) || r.knowsCode && labelsAreCode(kinds) {
		r.found = append(r.found, s)
	}
}

// isInside is false for a symbol at the very end of its section, such as _etext,
// which must not name the next one.
func (e *elfFile) isInside(s elfSymbol) bool { return s.value-e.address(s) < s.section.Size }

// address returns where the section of a symbol starts.
func (e *elfFile) address(s elfSymbol) uint64 {
	if e.Relocatable {
		return e.bases[s.index]
	}
	return s.section.Addr
}

// withoutVersion drops "@GLIBC_2.2.5" and the like. Go's names can hold an @
// too, inside a type, but then more punctuation follows.
func withoutVersion(name []byte) []byte {
	if i := bytes.IndexByte(name, '@'); i > 0 && !bytes.ContainsAny(name[i:], `]}"/)`) {
		return name[:i]
	}
	return name
}
