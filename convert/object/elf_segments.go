package object

import (
	"debug/elf"
	"fmt"
	"math"
	"slices"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A loader needs no section headers, so sstrip and its like remove them. This file makes
// up those that the program headers imply, and the rest of the package reads them as any others.

// lacksSections reports whether only the program headers say what is loaded.
func lacksSections(headers *elf.File) bool {
	isLoaded := func(s *elf.Section) bool { return s.Flags&elf.SHF_ALLOC != 0 }
	isSegment := func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD }
	return headers.Type != elf.ET_REL && !slices.ContainsFunc(headers.Sections, isLoaded) && slices.ContainsFunc(headers.Progs, isSegment)
}

// A sectionMaker adds to the section headers of a file. It leaves out any table that is not within a segment.
type sectionMaker struct{ *elfFile }

func (m sectionMaker) addAll() {
	headers := m.headers
	if len(headers.Sections) == 0 {
		m.add(elf.SectionHeader{}) // number 0 means none
	}
	for i, p := range headers.Progs {
		if p.Type == elf.PT_LOAD {
			m.addSegment(fmt.Sprint("segment ", i), p)
		}
	}
	for _, p := range headers.Progs {
		switch {
		case p.Type == elf.PT_NOTE:
			m.addTable(".note", elf.SHT_NOTE, p.Vaddr, p.Filesz, 0)
		case p.Type == elf.PT_DYNAMIC:
			m.addDynamic(m.readDynamic(p.Vaddr))
		case p.Type == elf.PT_GNU_EH_FRAME:
			m.addEHFrame(p)
		case p.Type == elf.PT_ARM_EXIDX && headers.Machine == elf.EM_ARM:
			m.addTable(".ARM.exidx", sectionTypeExidx, p.Vaddr, p.Filesz, 0)
		}
	}
}

func (m sectionMaker) add(header elf.SectionHeader) (number uint32) {
	header.FileSize = header.Size
	m.headers.Sections = append(m.headers.Sections, &elf.Section{SectionHeader: header})
	return uint32(len(m.headers.Sections) - 1)
}

func (m sectionMaker) addSegment(name string, p *elf.Prog) {
	header := elf.SectionHeader{Name: name, Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Addr: p.Vaddr, Offset: p.Off, Size: p.Filesz}
	if p.Flags&elf.PF_W != 0 {
		header.Flags |= elf.SHF_WRITE
	}
	if p.Memsz > p.Filesz {
		m.add(elf.SectionHeader{Name: ".bss", Type: elf.SHT_NOBITS, Flags: header.Flags, Addr: p.Vaddr + p.Filesz, Size: p.Memsz - p.Filesz})
	}
	if p.Flags&elf.PF_X != 0 {
		header.Flags |= elf.SHF_EXECINSTR
	}
	// The file's header is no code, and a library that seemed to have code at address 0 would pass for firmware.
	if p.Off == 0 && p.Filesz > elf.EI_NIDENT {
		header.Addr += elf.EI_NIDENT
		header.Offset += elf.EI_NIDENT
		header.Size -= elf.EI_NIDENT
	}
	m.add(header)
}

// restOf returns where an address is in the file, and the bytes from there to the end of its segment.
func (m sectionMaker) restOf(address uint64) (offset uint64, rest []byte) {
	for _, p := range m.headers.Progs {
		if into := address - p.Vaddr; p.Type == elf.PT_LOAD && into < p.Filesz {
			rest, _ = m.slice("", p.Off+into, p.Filesz-into) // the segment's own section reports that
			return p.Off + into, rest
		}
	}
	return 0, nil
}

func (m sectionMaker) at(address uint64) cursor.Cursor {
	_, rest := m.restOf(address)
	return cursor.New(rest, m.Order)
}

// addTable returns the number of the new section, or 0.
func (m sectionMaker) addTable(name string, kind elf.SectionType, address, size uint64, link uint32) uint32 {
	offset, rest := m.restOf(address)
	if size == 0 || size > uint64(len(rest)) {
		return 0
	}
	return m.add(elf.SectionHeader{Name: name, Type: kind, Flags: elf.SHF_ALLOC, Addr: address, Offset: offset, Size: size, Link: link})
}

// addEHFrame needs the search table, since nothing says where .eh_frame ends.
func (m sectionMaker) addEHFrame(p *elf.Prog) {
	const pointerField = 4
	c := m.at(p.Vaddr)
	c.Limit(p.Filesz)
	if table := dwarf.NewSearchTable(c.Rest(), p.Vaddr, m.Order); table.Len() == 0 {
		return
	}
	m.addTable(".eh_frame_hdr", elf.SHT_PROGBITS, p.Vaddr, p.Filesz, 0)
	c.Seek(pointerField)
	address := p.Vaddr + pointerField + uint64(int32(c.U32()))
	_, rest := m.restOf(address)
	m.addTable(".eh_frame", elf.SHT_PROGBITS, address, uint64(len(rest)), 0)
}

// dynamicTags is the dynamic segment.
type dynamicTags map[elf.DynTag]uint64

func (m sectionMaker) readDynamic(address uint64) dynamicTags {
	tags := dynamicTags{}
	for c := m.at(address); ; {
		tag := elf.DynTag(c.Uint(m.AddressSize))
		if tag == elf.DT_NULL {
			return tags
		}
		tags[tag] = c.Uint(m.AddressSize)
	}
}

func (m sectionMaker) addDynamic(tags dynamicTags) {
	const androidRELA, androidRELASize elf.DynTag = 0x60000011, 0x60000012
	strings := m.addTable(".dynstr", elf.SHT_STRTAB, tags[elf.DT_STRTAB], tags[elf.DT_STRSZ], 0)
	symbols := m.addTable(".dynsym", elf.SHT_DYNSYM, tags[elf.DT_SYMTAB], m.countSymbols(tags)*uint64(m.symbolSize()), strings)
	m.addTable(".rela.dyn", elf.SHT_RELA, tags[elf.DT_RELA], tags[elf.DT_RELASZ], symbols)
	m.addTable(".rela.dyn", sectionTypeAndroidRELA, tags[androidRELA], tags[androidRELASize], symbols)
	// Their sizes are unknown, but each starts a section of code, and so ends whatever comes before it.
	for _, tag := range []elf.DynTag{elf.DT_INIT, elf.DT_FINI} {
		if address, ok := tags[tag]; ok {
			m.initAndFini = append(m.initAndFini, address&^m.ModeBit())
		}
	}
}

// countSymbols asks a hash table, since nothing else states the number of dynamic symbols.
func (m sectionMaker) countSymbols(tags dynamicTags) uint64 {
	if address, ok := tags[elf.DT_HASH]; ok {
		wordSize := 4
		if m.AddressSize == 8 && (m.headers.Machine == elf.EM_S390 || m.headers.Machine == elf.EM_ALPHA) {
			wordSize = 8
		}
		c := m.at(address)
		c.Uint(wordSize) // the number of buckets
		return min(c.Uint(wordSize), math.MaxUint32)
	}
	if address, ok := tags[elf.DT_GNU_HASH]; ok {
		return m.countHashedSymbols(m.at(address))
	}
	if m.headers.Machine == elf.EM_MIPS {
		return min(tags[elf.DT_MIPS_SYMTABNO], math.MaxUint32)
	}
	return 0
}

// countHashedSymbols follows the last chain of a GNU hash table to its end. It returns 0 if no symbol is defined.
func (m sectionMaker) countHashedSymbols(c cursor.Cursor) uint64 {
	buckets, firstHashed, filterWords := uint64(c.U32()), uint64(c.U32()), uint64(c.U32())
	c.Skip(4 + filterWords*uint64(m.AddressSize))
	var last uint64
	for range c.Count(buckets, 4) {
		last = max(last, uint64(c.U32()))
	}
	if last < firstHashed {
		return 0
	}
	c.Skip(4 * (last - firstHashed))
	for ; c.Len() > 0; last++ {
		if endsChain := c.U32()&1 != 0; endsChain {
			return last + 1
		}
	}
	return 0
}

// segmentAt returns the number of the made-up section that has an address, or 0. A symbol's own number leads nowhere.
func (e *elfFile) segmentAt(address uint64) uint32 {
	for i, s := range e.ofType(elf.SHT_PROGBITS, elf.SHT_NOBITS) {
		if s.Flags&elf.SHF_ALLOC != 0 && address-s.Addr < s.Size {
			return uint32(i)
		}
	}
	return 0
}
