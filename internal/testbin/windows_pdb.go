package testbin

import (
	"debug/pe"
	"encoding/binary"
	"maps"
	"slices"
)

// This file writes the PDBs that only Microsoft's tools would.

// Pack lays values end to end in little-endian order. An int takes four bytes, and a string ends with a NUL.
func Pack(values ...any) (data []byte) {
	for _, value := range values {
		switch v := value.(type) {
		case int:
			data = binary.LittleEndian.AppendUint32(data, uint32(v))
		case string:
			data = append(append(data, v...), 0)
		default:
			var err error
			data, err = binary.Append(data, binary.LittleEndian, v)
			if err != nil {
				panic(err)
			}
		}
	}
	return data
}

func aligned(data []byte) []byte { return append(data, make([]byte, -len(data)&3)...) }

func withSize(data []byte) []byte { return Pack(len(data), data) }

// Record returns a CodeView symbol or type record.
func Record(kind uint16, fields ...any) []byte {
	body := aligned(Pack(fields...))
	return Pack(uint16(2+len(body)), kind, body)
}

// Subsection returns a CodeView subsection.
func Subsection(kind int, fields ...any) []byte {
	return aligned(Pack(kind, withSize(Pack(fields...))))
}

// Procedure returns the records of a function at an offset into the code.
func Procedure(name string, offset, size int, inside ...[]byte) []byte {
	const sGProc32, sEnd = 0x1110, 0x6
	return Pack(Record(sGProc32, [3]uint32{}, size, [3]uint32{}, offset, uint16(1), byte(0), name), slices.Concat(inside...), Record(sEnd))
}

// SeparatedCode returns the records of a cold part of the function at an offset.
func SeparatedCode(owner, offset, size int) []byte {
	const sSepCode, sEnd = 0x1132, 0x6
	return Pack(Record(sSepCode, 0, 0, size, 0, offset, owner, uint16(1), uint16(1)), Record(sEnd))
}

// InlineSite returns the records of an inlined call, whose annotations are opcodes and operands.
func InlineSite(inlinee int, annotations []int, inside ...[]byte) []byte {
	const sInlineSite, sInlineSiteEnd = 0x114d, 0x114e
	var compressed []byte
	for _, n := range annotations {
		switch {
		case n < 1<<7:
			compressed = append(compressed, byte(n))
		case n < 1<<14:
			compressed = binary.BigEndian.AppendUint16(compressed, uint16(2<<14|n))
		default:
			compressed = binary.BigEndian.AppendUint32(compressed, 6<<29|uint32(n))
		}
	}
	return Pack(Record(sInlineSite, 0, 0, inlinee, compressed), slices.Concat(inside...), Record(sInlineSiteEnd))
}

// LineTable returns the lines in a.c of some code. Rows are pairs of an offset into it and a line.
func LineTable(offset, size int, rows ...uint32) []byte {
	return Subsection(0xf2, offset, uint16(1), uint16(0), size, FileA, len(rows)/2, 12+4*len(rows), rows)
}

// Every module of a [PDB] has the files a.c and b.h, at these offsets.
const (
	FileA = 0
	FileB = 8
)

// PDBCode is where the one section of a [PDB] starts.
const PDBCode = 0x1000

// A PDB is the model of a program database.
type PDB struct {
	Modules       []PDBModule
	IDs, Types    [][]byte       // records, numbered from 0x1000
	Publics       map[int]string // functions, by offset into the code
	Contributions [][2]int       // the offset and size of each
	OMAP          []uint32       // pairs of addresses
	Strings       string         // at offset [PDBStrings]
	Features      string
	GUID          [16]byte // as it is stored
	Stripped      bool
}

// A PDBModule is the debug data of an object file.
type PDBModule struct {
	Name                 string
	Symbols, Subsections [][]byte
}

const fileNames = "\x00a.c\x00b.h\x00"

// PDBStrings is the offset of [PDB.Strings] in the table of strings.
const PDBStrings = len(fileNames)

// The streams of a model. Those of the modules follow.
const (
	namesStream uint16 = 5 + iota
	sectionsStream
	omapStream
	publicsStream
	recordsStream
	firstModuleStream

	noStream uint16 = 0xffff
)

// Streams returns what a container holds. The age is 1, but 4 in the info stream, as after source indexing.
func (p *PDB) Streams() [][]byte {
	const codeSize, sPub32, isFunction = 0x10000, 0x110e, 2
	var index, records []byte
	for _, offset := range slices.Sorted(maps.Keys(p.Publics)) {
		index = Pack(index, len(records))
		records = Pack(records, Record(sPub32, isFunction, offset, uint16(1), p.Publics[offset]))
	}
	streams := [][]byte{
		1:              Pack(20000404, 0, 4, p.GUID, withSize(Pack("/names")), 1, 1, 1, 1, 0, 0, int(namesStream), 0, []byte(p.Features)),
		2:              typeStream(p.Types),
		4:              typeStream(p.IDs),
		namesStream:    Pack(uint32(0xeffeeffe), 1, withSize([]byte(fileNames+p.Strings))),
		sectionsStream: Pack([]byte(".text\x00\x00\x00"), codeSize, PDBCode, [5]uint32{}, pe.IMAGE_SCN_MEM_EXECUTE),
		omapStream:     Pack(p.OMAP),
		publicsStream:  Pack(0, len(index), [5]uint32{}, index),
		recordsStream:  records,
	}
	var modules []byte
	for i, m := range p.Modules {
		symbols := Pack(4, slices.Concat(m.Symbols...))
		subsections := Pack(Subsection(0xf4, 1, 0, 5, 0), slices.Concat(m.Subsections...))
		streams = append(streams, Pack(symbols, subsections))
		entry := Pack([34]byte{}, firstModuleStream+uint16(i), len(symbols), 0, len(subsections), [16]byte{}, m.Name, m.Name)
		modules = append(modules, aligned(entry)...)
	}
	streams[3] = p.dbi(modules)
	return streams
}

func (p *PDB) dbi(modules []byte) []byte {
	contributions := Pack(uint32(0xeffe0000 + 19970605))
	for _, c := range p.Contributions {
		contributions = Pack(contributions, 1, c[0], c[1], pe.IMAGE_SCN_MEM_EXECUTE, [3]uint32{})
	}
	optional := Pack(noStream, noStream, noStream, noStream, omapStream, sectionsStream)
	var flags uint16
	if p.Stripped {
		flags = 2
	}
	return Pack(-1, 19990903, 1, noStream, uint16(0), publicsStream, uint16(0), recordsStream, uint16(0),
		len(modules), len(contributions), [4]uint32{}, len(optional), 0, flags, uint16(pe.IMAGE_FILE_MACHINE_AMD64), 0,
		modules, contributions, optional)
}

func typeStream(records [][]byte) []byte {
	const headerSize = 20
	return Pack(20040203, headerSize, 0x1000, 0x1000+len(records), withSize(slices.Concat(records...)))
}

// SamplePDB returns a model with one of each thing that clang and lld-link do not write.
func SamplePDB() *PDB {
	const lfClass, lfStructure2, lfFuncID, lfMFuncID, lfSubstrList, lfStringID = 0x1504, 0x1609, 0x1601, 0x1602, 0x1604, 0x1605
	const imported, local = -1 << 31, -1<<31 | 0x1234
	return &PDB{
		Types: [][]byte{
			Record(lfClass, [4]uint32{}, uint16(0x8004), 70000, "ns::Box<ns::Item>"),
			Record(lfStructure2, [4]uint32{}, uint16(3), uint16(8), "Plain"),
		},
		IDs: [][]byte{
			Record(lfMFuncID, 0x1000, 0, "{ctor}"),
			Record(lfMFuncID, 0x1001, 0, "{dtor}"),
			Record(lfStringID, 0, "very::"),
			Record(lfSubstrList, 1, 0x1002),
			Record(lfStringID, 0x1003, "long"),
			Record(lfFuncID, 0x1004, 0, "foreign"),
		},
		Strings: "c:\\OTHER.obj\x00",
		Modules: []PDBModule{{
			Name: `C:\main.obj`,
			Symbols: [][]byte{
				Procedure("hot", 0, 0x40,
					InlineSite(0x1000, []int{12, 4, 2, 6, 2, 12, 8, 0x10, 2, 1, 12, 4, 4},
						InlineSite(imported, []int{12, 2, 0x14})),
					InlineSite(0x1001, []int{5, 0x400, 12, 4, 0x30})),
				SeparatedCode(0, 0x100, 0x10),
				SeparatedCode(0, 0x110, 0),
				Procedure("made_up", 0x40, 8),
				Procedure("between", 0x50, 8),
				Procedure("written", 0x40, 8),
				Procedure("either", 0x60, 8),
				Procedure("or", 0x60, 8),
			},
			Subsections: [][]byte{
				LineTable(0, 0x40, 0, 9, 0, 10, 0x16, 11, 0x38, 0xfeefee),
				LineTable(0x100, 0x10, 0, 15),
				LineTable(0x50, 8, 0, 20),
				LineTable(0x40, 8, 0, 30),
				LineTable(0x60, 8, 0, 40),
				LineTable(0x200, 0x20, 0, 50, 0x10, 51),
				Subsection(0xf6, 1, 0x1000, FileB, 100, 1, FileA, 0x1001, FileB, 200, 0, imported, FileB, 300, 0),
				Subsection(0xf7, PDBStrings, 1, local),
			},
		}, {
			Name:        `C:\Other.obj`,
			Subsections: [][]byte{Subsection(0xf8, local, 0x1005)},
		}},
		Publics:       map[int]string{0: "?hot@@YAXXZ", 0x200: "assembly", 0x300: "?only@Public@@QEAAXXZ"},
		Contributions: [][2]int{{0, 0x110}, {0x200, 0x20}, {0x300, 0x10}, {0x310, 0x10}},
	}
}
