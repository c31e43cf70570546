package testbin

import (
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// live returns the functions that the linker kept, by address.
func (m *Model) live() []*Call {
	return slices.DeleteFunc(slices.Concat(m.Units...), func(fn *Call) bool { return fn.Discarded })
}

// put writes a struct of the standard library's, in little-endian order.
func (s *section) put(record any) *section {
	s.data, _ = binary.Append(s.data, binary.LittleEndian, record) // its size is fixed
	return s
}

func name16(name string) (field [16]byte) {
	copy(field[:], name)
	return field
}

// MachO returns a 64-bit little-endian Model as a Mach-O file with the given debug sections.
func (m *Model) MachO(debug []NamedSection) []byte {
	const (
		bodyAt, textAt         = 4096, ModelBase - 4096
		instructions           = 0x80000400
		uuid, functionStarts   = 0x1b, 0x26
		externalInSection      = 0x0f
		segmentLen, sectionLen = 72, 80
	)
	body, commands := &section{}, &section{}
	store := func(data []byte) uint32 { return uint32(bodyAt + int(body.bytes(data...).len()) - len(data)) }
	segment := func(name string, address uint64, sections int) {
		commands.put(macho.Segment64{
			Cmd: macho.LoadCmdSegment64, Len: uint32(segmentLen + sections*sectionLen), Name: name16(name),
			Addr: address, Nsect: uint32(sections),
		})
	}
	segment("__TEXT", textAt, 1)
	commands.put(macho.Section64{
		Name: name16("__text"), Seg: name16("__TEXT"), Addr: ModelBase, Size: m.End() - ModelBase, Flags: instructions,
	})
	segment("__DWARF", 0, len(debug))
	for _, s := range debug {
		commands.put(macho.Section64{
			Name: name16("__" + s.Name[1:]), Seg: name16("__DWARF"), Size: uint64(len(s.Data)), Offset: store(s.Data),
		})
	}

	symbols, names, starts := &section{}, (&section{}).text(""), &section{}
	count, previous := uint32(0), uint64(textAt)
	for _, fn := range m.live() {
		start := fn.Ranges[0][0]
		starts.uleb(start - previous)
		previous = start
		if !fn.Symbolless {
			symbols.put(macho.Nlist64{Name: uint32(names.len()), Type: externalInSection, Sect: 1, Value: start})
			names.text("_" + symbolName(fn.Callee))
			count++
		}
	}
	commands.put(macho.SymtabCmd{
		Cmd: macho.LoadCmdSymtab, Len: 24, Symoff: store(symbols.data), Nsyms: count,
		Stroff: store(names.data), Strsize: uint32(names.len()),
	})
	commands.put([]uint32{functionStarts, 16, store(starts.data), uint32(starts.len())})
	commands.put([]uint32{uuid, 24}).put(name16("model"))

	out := (&section{}).put(macho.FileHeader{
		Magic: macho.Magic64, Cpu: macho.CpuAmd64, Type: macho.TypeExec, Ncmd: 5, Cmdsz: uint32(commands.len()),
	})
	out.uint(4, 0).bytes(commands.data...)
	return out.bytes(make([]byte, bodyAt-out.len())...).bytes(body.data...).data
}

// PE returns a 64-bit little-endian Model as a PE file with the given debug sections.
func (m *Model) PE(debug []NamedSection) []byte {
	const (
		bodyAt, imageBase, page = 4096, ModelBase - 4096, 4096
		external, function      = 2, 0x20
	)
	body, table, symbols, names, unwind := &section{}, &section{}, &section{}, &section{}, &section{}
	intern := func(name string) uint64 { return 4 + names.text(name).len() - uint64(len(name)+1) }
	for _, fn := range m.live() {
		r := fn.Ranges[0]
		unwind.uint(4, r[0]-imageBase).uint(4, r[1]-imageBase).uint(4, 0)
		if !fn.Symbolless {
			symbols.uint(4, 0).uint(4, intern(symbolName(fn.Callee))).uint(4, r[0]-ModelBase).
				uint(2, 1).uint(2, function).bytes(external, 0)
		}
	}

	optional := pe.OptionalHeader64{Magic: 0x20b, ImageBase: imageBase, NumberOfRvaAndSizes: 16}
	sections := append([]NamedSection{{".text", make([]byte, m.End()-ModelBase)}, {".pdata", unwind.data}}, debug...)
	address := uint32(page)
	for _, s := range sections {
		size := uint32(len(s.Data))
		h := pe.SectionHeader32{
			VirtualAddress: address, VirtualSize: size, SizeOfRawData: size, PointerToRawData: uint32(bodyAt + body.len()),
		}
		switch {
		case s.Name == ".text":
			h.Characteristics = pe.IMAGE_SCN_MEM_EXECUTE
		case s.Name == ".pdata":
			optional.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_EXCEPTION] = pe.DataDirectory{VirtualAddress: address, Size: size}
		case strings.HasPrefix(s.Name, ".debug_"):
			s.Name = fmt.Sprint("/", intern(s.Name))
		}
		copy(h.Name[:], s.Name)
		table.put(h)
		body.bytes(s.Data...)
		address += (size/page + 1) * page
	}

	out := (&section{}).bytes('M', 'Z').bytes(make([]byte, 0x3a)...).uint(4, 0x40).bytes('P', 'E', 0, 0)
	out.put(pe.FileHeader{
		Machine: pe.IMAGE_FILE_MACHINE_AMD64, NumberOfSections: uint16(len(sections)), SizeOfOptionalHeader: uint16(binary.Size(optional)),
		PointerToSymbolTable: uint32(bodyAt + body.len()), NumberOfSymbols: uint32(symbols.len() / pe.COFFSymbolSize),
	})
	out.put(optional).bytes(table.data...)
	out.bytes(make([]byte, bodyAt-out.len())...).bytes(body.data...).bytes(symbols.data...)
	return out.uint(4, 4+names.len()).bytes(names.data...).data
}
