package object

import (
	"bytes"
	"debug/elf"
	"fmt"
	"iter"

	"github.com/gsymfs/gsymfs/internal/cursor"
	"github.com/gsymfs/gsymfs/internal/span"
)

const elfMagic = elf.ELFMAG

var elfArches = map[elf.Machine]string{
	elf.EM_386: "i386", elf.EM_X86_64: "x86_64", elf.EM_ARM: "arm", elf.EM_AARCH64: "arm64",
	elf.EM_PPC: "ppc", elf.EM_PPC64: "ppc64", elf.EM_S390: "s390", elf.EM_MIPS: "mips",
	elf.EM_RISCV: "riscv", elf.EM_LOONGARCH: "loongarch", elf.EM_SPARCV9: "sparc64",
}

type elfFile struct {
	*File
	headers  *elf.File
	contents [][]byte // by section; nil for one that takes no room in the file
	// bases is what a symbol's value counts from, by section. It is all zero
	// unless the file is relocatable, or follows a prelinked binary.
	bases    []uint64
	extended []byte // the section numbers of symbols, where there are too many for an entry
	// initAndFini is where the dynamic segment starts code, if there are no sections to say so.
	initAndFini []uint64
}

// typeOf returns the type of an ELF file from its start. One of the two bytes is zero, whichever the byte order.
func typeOf(start []byte) elf.Type {
	if len(start) < elf.EI_NIDENT+2 {
		return elf.ET_NONE
	}
	return elf.Type(start[elf.EI_NIDENT]) + elf.Type(start[elf.EI_NIDENT+1])
}

func (f *File) readELF() error {
	// A core is often cut off before the section headers, and is no damaged binary for that.
	if typeOf(f.data) == elf.ET_CORE {
		return errCore
	}
	headers, err := elf.NewFile(bytes.NewReader(f.data))
	if err != nil {
		return headerError("ELF", err)
	}
	e := &elfFile{File: f, headers: headers}
	f.container = e
	f.Order = headers.ByteOrder
	f.Entry = headers.Entry
	f.Fixed = headers.Type == elf.ET_EXEC
	f.AddressSize = 4 * int(headers.Class)
	f.Arch = archName(elfArches, headers.Machine)
	f.Relocatable = headers.Type == elf.ET_REL
	f.Sectionless = lacksSections(headers)
	if f.Sectionless {
		sectionMaker{e}.addAll()
	}

	e.contents = make([][]byte, len(headers.Sections))
	e.bases = make([]uint64, len(headers.Sections))
	for i, s := range headers.Sections {
		if s.Type != elf.SHT_NOBITS && s.Type != elf.SHT_NULL {
			e.contents[i], err = f.slice(fmt.Sprintf("section %q", s.Name), s.Offset, s.FileSize)
			if err != nil {
				return err
			}
		}
	}
	for i := range e.ofType(elf.SHT_SYMTAB_SHNDX) {
		e.extended = e.contents[i]
	}
	e.layOutCode()
	for _, s := range headers.Sections {
		if e.mayHideCode(s) {
			// In a debug file, every loaded section is NOBITS.
			f.unflagged = append(f.unflagged, unflaggedSection{keyOf(s), s.Type == elf.SHT_NOBITS && !f.DebugOnly})
		}
	}
	e.indexSections()
	e.readSegments()
	for i := range e.ofType(elf.SHT_NOTE) {
		e.findID(e.contents[i])
	}
	return nil
}

func (e *elfFile) readSegments() {
	for _, p := range e.headers.Progs {
		if p.Type != elf.PT_LOAD {
			continue
		}
		// The first, and not the lowest: vmlinux has its per-CPU data at 0.
		if !e.HasImageStart {
			e.ImageStart, e.HasImageStart = pageOf(p), true
		}
		if !e.DebugOnly {
			e.Segments = append(e.Segments, Segment{p.Off, p.Vaddr, p.Filesz, p.Flags&elf.PF_X != 0})
		}
	}
}

// pageOf returns where a segment's mapping starts. One that is aligned to less than a page, as in firmware, is copied instead.
func pageOf(segment *elf.Prog) uint64 {
	const page = 4096
	if segment.Align < page {
		return segment.Vaddr
	}
	return segment.Vaddr &^ (page - 1)
}

func isCode(s *elf.Section) bool {
	return s.Flags&(elf.SHF_ALLOC|elf.SHF_EXECINSTR) == elf.SHF_ALLOC|elf.SHF_EXECINSTR
}

func keyOf(s *elf.Section) sectionKey {
	return sectionKey{s.Name, span.Range{Start: s.Addr, End: s.Addr + s.Size}}
}

// mayHideCode reports whether a section that is not flagged as code has addresses of its own.
func (e *elfFile) mayHideCode(s *elf.Section) bool {
	return !e.Relocatable && !e.Sectionless && s.Flags&(elf.SHF_ALLOC|elf.SHF_EXECINSTR|elf.SHF_TLS) == elf.SHF_ALLOC
}

func (e *elfFile) ofType(types ...elf.SectionType) iter.Seq2[int, *elf.Section] {
	return func(yield func(int, *elf.Section) bool) {
		for i, s := range e.headers.Sections {
			for _, t := range types {
				if s.Type == t && !yield(i, s) {
					return
				}
			}
		}
	}
}

func (e *elfFile) layOutCode() {
	var next uint64
	stored := false
	for _, text := range []bool{true, false} {
		for i, s := range e.headers.Sections {
			if !isCode(s) || (s.Name == ".text") != text {
				continue
			}
			address := s.Addr
			if e.Relocatable {
				address = next
				e.bases[i] = next
				next += s.Size
			}
			e.addCode(s.Name, i, address, s.Size)
			stored = stored || len(e.contents[i]) > 0
		}
	}
	e.DebugOnly = len(e.Code) > 0 && !stored
}

// shiftSections moves the loaded sections, and their symbols with them.
func (e *elfFile) shiftSections(shift uint64) {
	for i, s := range e.headers.Sections {
		if s.Flags&elf.SHF_ALLOC != 0 {
			s.Addr += shift
			e.bases[i] += shift
		}
	}
}

func (e *elfFile) indexSections() {
	// A linked file may keep its relocations, as vmlinux does, but they are already applied.
	relocations := map[uint32][]int{}
	if e.Relocatable {
		for i, s := range e.ofType(relocationTypes...) {
			relocations[s.Info] = append(relocations[s.Info], i)
		}
	}
	for i, s := range e.headers.Sections {
		if e.contents[i] == nil || isCode(s) {
			continue
		}
		p := e.storedPart(i)
		if tables := relocations[uint32(i)]; tables != nil {
			p.relocate = func(contents []byte) error { return e.relocate(contents, tables) }
		}
		start := e.addSection(s.Name, p)
		if e.Relocatable {
			e.bases[i] = start
		}
	}
}

// storedPart returns a section as the file stores it.
func (e *elfFile) storedPart(section int) part {
	s := e.headers.Sections[section]
	p := part{offset: s.Offset, stored: e.contents[section], size: s.FileSize}
	if s.Flags&elf.SHF_COMPRESSED == 0 {
		return p
	}
	c := cursor.New(p.stored, e.Order)
	switch elf.CompressionType(c.U32()) {
	case elf.COMPRESS_ZLIB:
		p.compression = zlibCompressed
	case elf.COMPRESS_ZSTD:
		p.compression = zstdCompressed
	default:
		p.compression = unknownCompression
	}
	c.Seek(uint64(3 * e.AddressSize))
	p.offset += c.Pos()
	p.stored = c.Rest()
	p.size = s.Size
	return p
}

func (e *elfFile) findID(notes []byte) {
	const noteBuildID = 3
	for c := cursor.New(notes, e.Order); c.Len() > 0 && e.ID == ""; {
		nameSize, size, kind := uint64(c.U32()), uint64(c.U32()), c.U32()
		name := c.Bytes(nameSize)
		c.Skip(-nameSize & 3)
		desc := c.Bytes(size)
		if kind == noteBuildID && string(name) == "GNU\x00" {
			e.ID = ID(desc)
		}
		c.Skip(-size & 3)
	}
}

// wrap cuts a sum to the size of an address.
func (e *elfFile) wrap(sum uint64) uint64 { return sum & (1<<(8*e.AddressSize) - 1) }

func (e *elfFile) memory() Memory {
	m := Memory{Pointers: map[uint64]uint64{}}
	for i, s := range e.ofType(elf.SHT_PROGBITS) {
		if s.Flags&elf.SHF_ALLOC != 0 {
			m.Blocks = append(m.Blocks, Block{s.Addr, e.contents[i], s.Flags&elf.SHF_WRITE != 0})
		}
	}
	for r := range e.dynamicRelocations() {
		if r.symbol == 0 && r.explicit {
			m.Pointers[r.offset] = e.wrap(uint64(r.addend))
		}
	}
	return m
}
