package object

import (
	"bytes"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/gsymfs/gsymfs/convert/internal/breakpad"
	"github.com/gsymfs/gsymfs/internal/cursor"
	"github.com/gsymfs/gsymfs/internal/span"
)

var peArches = map[uint16]string{
	pe.IMAGE_FILE_MACHINE_I386: "i386", pe.IMAGE_FILE_MACHINE_AMD64: "x86_64",
	pe.IMAGE_FILE_MACHINE_ARMNT: "arm", pe.IMAGE_FILE_MACHINE_ARM64: "arm64",
}

func isPE(data []byte) bool {
	c := cursor.At(data, 0x3c, binary.LittleEndian)
	c.Seek(uint64(c.U32()))
	return bytes.HasPrefix(data, []byte("MZ")) && bytes.HasPrefix(c.Rest(), []byte("PE\x00\x00"))
}

type peFile struct {
	*File
	headers     *pe.File
	base        uint64 // DWARF's addresses include it, so ours do
	directories [16]pe.DataDirectory
	image       Memory
	pdbPath     string
}

func (f *File) readPE() error {
	headers, err := pe.NewFile(bytes.NewReader(f.data))
	if err != nil {
		return headerError("PE", err)
	}
	p := &peFile{File: f, headers: headers}
	f.container = p
	f.Order = binary.LittleEndian
	f.Arch = archName(peArches, headers.Machine)
	switch h := headers.OptionalHeader.(type) {
	case *pe.OptionalHeader32:
		f.AddressSize, p.base, p.directories = 4, uint64(h.ImageBase), h.DataDirectory
	case *pe.OptionalHeader64:
		f.AddressSize, p.base, p.directories = 8, h.ImageBase, h.DataDirectory
	default:
		return headerError("PE", errors.New("the optional header is missing"))
	}
	f.ImageStart, f.HasImageStart = p.base, true
	for i, s := range headers.Sections {
		// The stored size is rounded up, and the padding would read as DWARF.
		size := uint64(min(s.Size, s.VirtualSize))
		address := p.base + uint64(s.VirtualAddress)
		stored, err := f.slice(fmt.Sprintf("section %q", s.Name), uint64(s.Offset), size)
		if err != nil {
			return err
		}
		if isPECode(s) {
			f.addCode(s.Name, i, address, uint64(s.VirtualSize))
			f.DebugOnly = f.DebugOnly || size == 0 && s.VirtualSize > 0
		} else {
			f.addSection(s.Name, part{offset: uint64(s.Offset), stored: stored, size: size})
			key := sectionKey{s.Name, span.Range{Start: address, End: address + uint64(s.VirtualSize)}}
			f.unflagged = append(f.unflagged, unflaggedSection{sectionKey: key})
		}
		f.Segments = append(f.Segments, Segment{uint64(s.Offset), address, size, isPECode(s)})
		p.image.Blocks = append(p.image.Blocks, Block{address, stored, s.Characteristics&pe.IMAGE_SCN_MEM_WRITE != 0})
	}
	if f.DebugOnly {
		f.Segments = nil
	}
	p.findID()
	return nil
}

func isPECode(s *pe.Section) bool { return s.Characteristics&pe.IMAGE_SCN_MEM_EXECUTE != 0 }

// at returns a cursor at an address relative to the image.
func (p *peFile) at(relative uint32) cursor.Cursor {
	return cursor.New(p.image.At(p.base+uint64(relative)), p.Order)
}

func (p *peFile) directory(i int) cursor.Cursor {
	c := p.at(p.directories[i].VirtualAddress)
	c.Limit(uint64(p.directories[i].Size))
	return c
}

// findID reads the CodeView record, which names the PDB.
func (p *peFile) findID() {
	const guidSize = 16
	for c := p.directory(pe.IMAGE_DIRECTORY_ENTRY_DEBUG); c.Len() >= 28; c.Skip(4) {
		c.Skip(20)
		record := p.at(c.U32())
		if string(record.Bytes(4)) == "RSDS" && record.Len() >= guidSize {
			p.ID = idOf([guidSize]byte(record.Bytes(guidSize)))
			p.Age = record.U32()
			p.pdbPath = string(record.CString())
		}
	}
}

// idOf puts a stored GUID in the byte order of its text, which is also what gdb shows.
func idOf(guid [16]byte) ID { return ID(breakpad.SwapGUID(guid[:])) }

// PDBPath returns where the linker wrote a PE file's PDB, or "" if it wrote none.
func (f *File) PDBPath() string {
	if p, isPE := f.container.(*peFile); isPE {
		return p.pdbPath
	}
	return ""
}

// symbols returns the COFF symbols, and only failing those the exports, which are some of the same.
func (p *peFile) symbols(program *Program) ([]Symbol, error) {
	var symbols []Symbol
	for _, raw := range p.headers.Symbols {
		if raw.SectionNumber <= 0 || int(raw.SectionNumber) > len(p.headers.Sections) {
			continue
		}
		section := p.headers.Sections[raw.SectionNumber-1]
		address := p.base + uint64(section.VirtualAddress) + uint64(raw.Value)
		s, ok := p.coffSymbol([]byte(raw.Name), address, raw.Type, raw.StorageClass, isPECode(section))
		if !ok || raw.Value >= section.VirtualSize {
			continue
		}
		if s.Kind == Function {
			program.noteFunctionAt(s.Address)
		}
		symbols = append(symbols, s)
	}
	if len(symbols) == 0 {
		return p.exports()
	}
	return symbols, nil
}

func (p *peFile) memory() Memory { return p.image }

// IsPE reports whether the file is PE.
func (f *File) IsPE() bool { return f.Format == PE }
