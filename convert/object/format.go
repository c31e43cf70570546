package object

import (
	"bytes"
	"encoding/binary"
)

// A Format is a kind of file that describes code.
type Format uint8

// The formats. The zero Format is none of them.
const (
	ELF Format = iota + 1
	MachO
	PE
	COFF     // an object file for Windows
	PDB      // a program database, which has no code
	Breakpad // a symbol file in text, which has no code
)

// IsSymbolFile reports whether files in the format count their addresses from 0, whatever their binary's are.
func (f Format) IsSymbolFile() bool { return f == PDB || f == Breakpad }

// HasWeakID reports whether builds that differ only in their lines can have one ID. A Mach-O linker hashes no DWARF.
func (f Format) HasWeakID() bool { return f == MachO }

// MagicSize is how many of a file's first bytes [StartsAsBinary] needs.
const MagicSize = 64

// StartsAsBinary reports whether a file that starts with some bytes may be in one of the formats.
func StartsAsBinary(start []byte) bool {
	return isELF(start) || isMachO(start) || isFat(start) || bytes.HasPrefix(start, []byte("MZ")) ||
		isPDB(start) || isBreakpad(start) || isCOFF(start)
}

func isELF(data []byte) bool { return bytes.HasPrefix(data, []byte(elfMagic)) }

func (f *File) readHeaders(arch string) error {
	err := f.readFormat(arch)
	// An incremental link keeps the GUID, so that alone does not name a build.
	if f.Age > 1 {
		f.ID = ID(binary.BigEndian.AppendUint32([]byte(f.ID), f.Age))
	}
	return err
}

func (f *File) readFormat(arch string) error {
	switch {
	case isELF(f.data):
		f.Format = ELF
		return f.readELF()
	case isMachO(f.data):
		f.Format = MachO
		return f.readMachO()
	case isFat(f.data):
		f.Format = MachO
		return f.readFat(arch)
	case isPE(f.data):
		f.Format = PE
		return f.readPE()
	case isPDB(f.data):
		f.Format = PDB
		return f.readPDB()
	case isBreakpad(f.data):
		f.Format = Breakpad
		return f.readBreakpad()
	case isCOFF(f.data):
		f.Format = COFF
		return f.readCOFF()
	}
	return notBinary(f.data)
}

// Bytes returns a view of the file, unpacked if it is compressed. For a fat file it is one slice.
func (f *File) Bytes() []byte { return f.data }
