package object

import (
	"debug/elf"
	"debug/pe"
	"strings"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// Starts returns where the program's unwind tables say that functions start, in any order.
func (f *File) Starts() []uint64 {
	return f.clearModeBits(f.container.starts())
}

// DebugFrameStarts is [File.Starts] for .debug_frame, which may have to be inflated.
func (f *File) DebugFrameStarts() ([]uint64, error) {
	data, err := f.Section(".debug_frame").Bytes()
	frames := dwarf.CallFrames{Data: data, Order: f.Order, AddressSize: f.AddressSize}
	starts := frames.AppendStarts(nil)
	for i := range starts {
		starts[i] += f.Shift
	}
	return f.clearModeBits(starts), err
}

func (f *File) clearModeBits(addresses []uint64) []uint64 {
	bit := f.ModeBit()
	for i := range addresses {
		addresses[i] &^= bit
	}
	return addresses
}

func (f *File) appendEHFrame(starts []uint64, data []byte, address uint64) []uint64 {
	frames := dwarf.CallFrames{Data: data, Order: f.Order, AddressSize: f.AddressSize, EH: true, Address: address}
	return frames.AppendStarts(starts)
}

func (e *elfFile) starts() []uint64 {
	if e.Relocatable {
		return e.relocatedStarts()
	}
	starts := e.searchTable()
	hasTable := len(starts) > 0
	starts = append(starts, e.initAndFini...)
	for i, s := range e.headers.Sections {
		switch {
		case s.Name == ".eh_frame" && !hasTable:
			starts = e.appendEHFrame(starts, e.contents[i], s.Addr)
		case e.isExidx(s):
			for c := cursor.New(e.contents[i], e.Order); c.Len() >= 8; c.Skip(4) {
				entry := uint32(s.Addr + c.Pos())
				starts = append(starts, uint64(entry+uint32(prel31(c.U32()))))
			}
		}
	}
	return starts
}

const sectionTypeExidx = elf.SHT_LOPROC + 1

func (e *elfFile) isExidx(s *elf.Section) bool {
	return s.Type == sectionTypeExidx && e.headers.Machine == elf.EM_ARM
}

// prel31 reads the signed 31-bit distance that ARM's tables are made of.
func prel31(word uint32) int32 { return int32(word<<1) >> 1 }

// relocatedStarts is for tables that are not linked yet, whose relocations point to the functions.
func (e *elfFile) relocatedStarts() (starts []uint64) {
	for i, s := range e.ofType(relocationTypes...) {
		if int(s.Info) >= len(e.contents) {
			continue
		}
		table, symbols := e.headers.Sections[s.Info], e.symbolTable(s.Link)
		if table.Name != ".eh_frame" && !e.isExidx(table) {
			continue
		}
		for r, err := range e.relocations(i) {
			if err != nil || !e.mayPointToFunction(r.kind) || !symbols.has(r.symbol) {
				continue
			}
			if !r.explicit || e.headers.Machine == elf.EM_SH {
				c := cursor.At(e.contents[s.Info], r.offset, e.Order)
				r.addend += int64(prel31(c.U32()))
			}
			if target := symbols.at(int(r.symbol)); target.section != nil && isCode(target.section) {
				starts = append(starts, target.value+uint64(r.addend))
			}
		}
	}
	return starts
}

// mayPointToFunction is false for the relocations of distances within a function, which only some processors have.
func (e *elfFile) mayPointToFunction(kind uint32) bool {
	switch e.headers.Machine {
	case elf.EM_RISCV:
		return elf.R_RISCV(kind) == elf.R_RISCV_32_PCREL
	case elf.EM_LOONGARCH:
		return elf.R_LARCH(kind) == elf.R_LARCH_32_PCREL
	default:
		f, known := fixups[e.headers.Machine][kind]
		return kind != noRelocation && (!known || f != marker)
	}
}

// searchTable reads .eh_frame_hdr, which is a fraction of the size of .eh_frame.
// Static programs often lack it, and only one encoding of it is usual.
func (e *elfFile) searchTable() []uint64 {
	section := e.Loaded(".eh_frame_hdr")
	table := dwarf.NewSearchTable(section.Data, section.Address, e.Order)
	starts := make([]uint64, table.Len())
	for i := range starts {
		starts[i] = table.Start(i)
	}
	return starts
}

// Loaded returns an ELF section that a process has in memory as it is stored, such as .eh_frame.
// It is empty if the file has no such section.
func (f *File) Loaded(name string) Block {
	e, isELF := f.container.(*elfFile)
	if !isELF || !f.InPlace(name) {
		return Block{}
	}
	header := e.headers.Section(name)
	if header == nil { // it is stored under another name
		return Block{}
	}
	return Block{Address: header.Addr, Data: f.sections[name][0].stored, Writable: header.Flags&elf.SHF_WRITE != 0}
}

func (m *machoFile) starts() []uint64 {
	var starts []uint64
	c := cursor.New(m.functionStarts, m.Order)
	for address, step := m.text, c.ULEB(); step != 0; step = c.ULEB() {
		address += step
		starts = append(starts, address)
	}
	if len(starts) > 0 || m.DebugOnly || m.Relocatable {
		return starts // the linker lists every function there; before that, each has a symbol
	}
	memory := m.memory()
	if s := m.headers.Section("__eh_frame"); s != nil {
		starts = m.appendEHFrame(starts, memory.At(s.Addr), s.Addr)
	}
	if s := m.headers.Section("__unwind_info"); s != nil {
		starts = m.appendCompactUnwind(starts, memory.At(s.Addr))
	}
	return starts
}

// appendCompactUnwind reads the two levels of <mach-o/compact_unwind_encoding.h>.
func (m *machoFile) appendCompactUnwind(starts []uint64, data []byte) []uint64 {
	const indexField, regularPage, compressedPage = 20, 2, 3
	index := cursor.At(data, indexField, m.Order)
	offset, pages := index.U32(), index.U32()
	index.Seek(uint64(offset))
	most := len(starts) + len(data)/4 // damaged pages can overlap
	for range index.Count(uint64(pages), 12) {
		first, pageAt, _ := m.text+uint64(index.U32()), uint64(index.U32()), index.U32()
		page := cursor.At(data, pageAt, m.Order)
		kind, entriesAt, count := page.U32(), uint64(page.U16()), uint64(page.U16())
		page.Seek(pageAt + entriesAt)
		switch {
		case len(starts) > most:
			return starts
		case kind == regularPage:
			for range page.Count(count, 8) {
				starts = append(starts, m.text+uint64(page.U32()))
				page.Skip(4)
			}
		case kind == compressedPage:
			for range page.Count(count, 4) {
				starts = append(starts, first+uint64(page.U32()&0xffffff))
			}
		}
	}
	return starts
}

// starts reads the exception table, and .eh_frame, which MinGW uses on 32-bit x86 instead.
func (p *peFile) starts() []uint64 {
	size := 8
	if p.headers.Machine == pe.IMAGE_FILE_MACHINE_AMD64 {
		size = 12
	}
	var starts []uint64
	for c := p.directory(pe.IMAGE_DIRECTORY_ENTRY_EXCEPTION); c.Len() >= size; c.Skip(uint64(size - 4)) {
		starts = append(starts, p.base+uint64(c.U32()))
	}
	for i, s := range p.headers.Sections {
		block := p.image.Blocks[i]
		if strings.HasPrefix(s.Name, ".eh_fram") { // the name may be cut to 8 bytes
			starts = p.appendEHFrame(starts, block.Data, block.Address)
		}
	}
	return starts
}
