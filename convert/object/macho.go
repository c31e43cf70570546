package object

import (
	"bytes"
	"debug/macho"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// From <mach-o/loader.h> and <mach-o/nlist.h>, where debug/macho lacks them.
const (
	fatMagic = "\xca\xfe\xba" // then 0xbe, or 0xbf with 64-bit offsets

	machoCore macho.Type = 4
	machoDSYM macho.Type = 10

	commandUUID           = 0x1b
	commandFunctionStarts = 0x26
	commandLinkerHints    = 0x2e

	sectionInstructions = 0x80000400 // all or some
	protectWrite        = 2
	protectExecute      = 4

	symbolStab, symbolType, symbolInSection, symbolExternal = 0xe0, 0x0e, 0x0e, 0x01
	symbolWeak                                              = 0x80
)

func machoArch(cpu macho.Cpu, subtype uint32) string {
	type variant struct {
		cpu     macho.Cpu
		subtype uint32
	}
	variants := map[variant]string{
		{macho.CpuArm64, 2}: "arm64e", {macho.CpuAmd64, 8}: "x86_64h",
		{macho.CpuArm, 6}: "armv6", {macho.CpuArm, 9}: "armv7", {macho.CpuArm, 11}: "armv7s", {macho.CpuArm, 12}: "armv7k",
	}
	if name, ok := variants[variant{cpu, subtype & 0xffffff}]; ok {
		return name
	}
	return archName(map[macho.Cpu]string{
		macho.Cpu386: "i386", macho.CpuAmd64: "x86_64", macho.CpuArm: "arm", macho.CpuArm64: "arm64",
		macho.CpuPpc: "ppc", macho.CpuPpc64: "ppc64", 0x0200000c: "arm64_32",
	}, cpu)
}

func isMachO(data []byte) bool {
	return len(data) >= 4 && (binary.LittleEndian.Uint32(data)&^1 == macho.Magic32 || binary.BigEndian.Uint32(data)&^1 == macho.Magic32)
}

// machoTypeOf returns the type of a Mach-O file from its start. Three of the four bytes are zero, whichever the byte order.
func machoTypeOf(start []byte) macho.Type {
	c := cursor.At(start, 12, binary.LittleEndian)
	field := c.U32()
	return macho.Type(min(field, bits.ReverseBytes32(field)))
}

func isFat(data []byte) bool {
	// A Java class has the same magic, and then a version of at least 45.
	return len(data) >= 8 && string(data[:3]) == fatMagic && data[3]&^1 == 0xbe && binary.BigEndian.Uint32(data[4:]) < 45
}

type fatSlice struct {
	arch         string
	offset, size uint64
}

func (s fatSlice) isArchive(data []byte) bool {
	return s.offset < uint64(len(data)) && bytes.HasPrefix(data[s.offset:], []byte(archiveMagic))
}

func fatSlices(data []byte) []fatSlice {
	width := 4 + 4*int(data[3]&1)
	c := cursor.At(data, 4, binary.BigEndian)
	var found []fatSlice
	for range c.U32() {
		s := fatSlice{machoArch(macho.Cpu(c.U32()), c.U32()), c.Uint(width), c.Uint(width)}
		c.Skip(uint64(width))
		if c.Err() == nil && !slices.ContainsFunc(found, func(o fatSlice) bool { return o.arch == s.arch }) {
			found = append(found, s)
		}
	}
	return found
}

func (f *File) readFat(arch string) error {
	data, offset, err := chooseSlice(f.data, arch)
	if err != nil {
		return err
	}
	if !isMachO(data) {
		return notBinary(data)
	}
	f.data, f.origin = data, int(offset)
	return f.readMachO()
}

// chooseSlice returns the part of a fat file that is for an architecture, and where that starts.
func chooseSlice(fat []byte, arch string) (data []byte, offset uint64, err error) {
	all := fatSlices(fat)
	var arches []string
	for _, s := range all {
		arches = append(arches, s.arch)
		if strings.EqualFold(s.arch, arch) || arch == "" && len(all) == 1 {
			data, err = sliceOf(fat, "the slice for "+s.arch, s.offset, s.size)
			return data, s.offset, err
		}
	}
	return nil, 0, fmt.Errorf("it is a fat Mach-O file, and the architecture must be one of: %s", strings.Join(arches, ", "))
}

type machoFile struct {
	*File
	headers        *macho.File
	text           uint64 // the address of the __TEXT segment
	functionStarts []byte
	hints          []byte // for the linker to optimize an object file by
}

func (f *File) readMachO() error {
	headers, err := macho.NewFile(bytes.NewReader(f.data))
	if err != nil {
		return headerError("Mach-O", err)
	}
	if headers.Type == machoCore {
		return errCore
	}
	m := &machoFile{File: f, headers: headers}
	f.container = m
	f.Order = headers.ByteOrder
	f.AddressSize = 4 + 4*int(headers.Magic&1)
	f.Arch = machoArch(headers.Cpu, headers.SubCpu)
	f.DebugOnly = headers.Type == machoDSYM
	f.Relocatable = headers.Type == macho.TypeObj
	for _, load := range headers.Loads {
		m.readCommand(load)
	}
	for i, s := range headers.Sections {
		if s.Flags&sectionInstructions != 0 {
			f.addCode(s.Name, i, s.Addr, s.Size)
		} else if s.Offset != 0 && (s.Seg == "__DWARF" || !f.DebugOnly) {
			stored, err := f.slice(fmt.Sprintf("section %q", s.Name), uint64(s.Offset), s.Size)
			if err != nil {
				return err
			}
			f.addSection(elfName(s.Name), part{offset: uint64(s.Offset), stored: stored, size: s.Size, relocate: m.relocator(s)})
		}
	}
	return nil
}

// elfName undoes Mach-O's spelling, which cuts names to 16 bytes.
func elfName(name string) string {
	name = "." + strings.TrimPrefix(name, "__")
	for _, prefix := range []string{".debug_", ".zdebug_"} {
		for _, long := range []string{"str_offsets", "line_str", "rnglists"} {
			if len(name) == 15 && strings.HasPrefix(prefix+long, name) {
				return prefix + long
			}
		}
	}
	return name
}

func (m *machoFile) readCommand(load macho.Load) {
	if s, ok := load.(*macho.Segment); ok {
		if s.Name == "__TEXT" {
			m.text = s.Addr
			m.ImageStart, m.HasImageStart = s.Addr, true
		}
		if s.Filesz > 0 && !m.DebugOnly && !m.Relocatable {
			m.Segments = append(m.Segments, Segment{uint64(m.origin) + s.Offset, s.Addr, s.Filesz, s.Prot&protectExecute != 0})
		}
		return
	}
	c := cursor.New(load.Raw(), m.Order)
	command := c.U32()
	c.Skip(4) // its size
	switch command {
	case commandUUID:
		m.ID = ID(c.Bytes(16))
	case commandFunctionStarts:
		m.functionStarts, _ = m.slice("", uint64(c.U32()), uint64(c.U32())) // a dSYM keeps the command without its data
	case commandLinkerHints:
		m.hints, _ = m.slice("", uint64(c.U32()), uint64(c.U32())) // without them, less code matches
	}
}

func (m *machoFile) symbols(*Program) ([]Symbol, error) {
	var symbols []Symbol
	for _, raw := range m.rawSymbols() {
		if raw.Type&symbolStab != 0 || raw.Type&symbolType != symbolInSection || raw.Sect == 0 || int(raw.Sect) > len(m.headers.Sections) {
			continue
		}
		// The compiler puts an underscore before every name; those that begin
		// with l or L are the assembler's own. debug/macho has already taken the
		// underscore off names with a dot.
		name := raw.Name
		if !strings.Contains(name, ".") {
			var named bool
			name, named = strings.CutPrefix(name, "_")
			if !named && strings.HasPrefix(strings.ToLower(name), "l") {
				continue
			}
		}
		s := Symbol{Name: []byte(name), Address: raw.Value, Kind: Data, Binding: Local}
		section := m.headers.Sections[raw.Sect-1]
		if raw.Value-section.Addr >= section.Size || name == "" {
			continue
		}
		if section.Flags&sectionInstructions != 0 {
			s.Kind = Function
		}
		if raw.Desc&symbolWeak != 0 {
			s.Binding = Weak
		} else if raw.Type&symbolExternal != 0 {
			s.Binding = Global
		}
		symbols = append(symbols, s)
	}
	return symbols, nil
}

func (m *machoFile) memory() (memory Memory) {
	for _, s := range m.headers.Sections {
		data, err := m.slice("", uint64(s.Offset), s.Size)
		if segment := m.headers.Segment(s.Seg); err == nil && s.Offset != 0 && segment != nil && s.Seg != "__DWARF" {
			memory.Blocks = append(memory.Blocks, Block{s.Addr, data, segment.Prot&protectWrite != 0})
		}
	}
	return memory
}

// IsMachO reports whether the file is Mach-O.
func (f *File) IsMachO() bool { return isMachO(f.data) }
