package object

import (
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/gsymfs/gsymfs/convert/internal/cab"
	"github.com/gsymfs/gsymfs/convert/internal/pdb"
)

// isPDB also takes the cabinet in which a symbol store may keep one. The name of what
// that holds lies past a file's first [MagicSize] bytes, so no listing unpacks it.
func isPDB(data []byte) bool { return pdb.HasMagic(data) || packedPDB(data) != nil }

func packedPDB(data []byte) *cab.Member {
	member, err := cab.First(data)
	if err != nil || !strings.EqualFold(path.Ext(member.Name), ".pdb") {
		return nil
	}
	return member
}

// A pdbFile has no image base, so its addresses are relative ones.
type pdbFile struct {
	*File
	database *pdb.File
}

func (f *File) readPDB() (err error) {
	data := f.data
	if member := packedPDB(data); member != nil {
		data, err = member.Unpack()
		if err != nil {
			return err
		}
	}
	database, err := pdb.Open(data)
	if unsupported, ok := errors.AsType[pdb.UnsupportedError](err); ok {
		return fmt.Errorf("%w that can be converted: %w", ErrNotBinary, unsupported)
	}
	if err != nil {
		return fmt.Errorf("the PDB is damaged: %w", err)
	}
	f.container = &pdbFile{f, database}
	f.setMachine(database.Machine)
	f.ID, f.Age = idOf(database.GUID), database.Age
	f.DebugOnly, f.HasImageStart = true, true
	for i, s := range database.Sections {
		if s.IsCode {
			f.addCode(s.Name, i, s.Start, s.Size())
		}
	}
	return nil
}

// setMachine is for the formats that have no optional header to state the size of an address.
func (f *File) setMachine(machine uint16) {
	f.Order = binary.LittleEndian
	f.Arch = archName(peArches, machine)
	f.AddressSize = 8
	if machine == pe.IMAGE_FILE_MACHINE_I386 || machine == pe.IMAGE_FILE_MACHINE_ARMNT {
		f.AddressSize = 4
	}
}

// PDB returns the streams of a PDB for the converter, or nil for any other file.
func (f *File) PDB() *pdb.File {
	if p, isPDB := f.container.(*pdbFile); isPDB {
		return p.database
	}
	return nil
}

// symbols returns the public symbols. The size of a function is the most that it can be.
func (p *pdbFile) symbols(*Program) ([]Symbol, error) {
	publics, err := p.database.Publics()
	symbols := make([]Symbol, len(publics))
	for i, public := range publics {
		s := Symbol{Name: p.withoutPrefix(public.Name), Address: public.Start, Kind: Data}
		if public.IsCode {
			s.Kind = Function
			s.Address &^= p.ModeBit()
			s.Size = public.End - s.Address
		}
		symbols[i] = s
	}
	return symbols, err
}

func (*pdbFile) starts() []uint64 { return nil }

func (*pdbFile) memory() Memory { return Memory{} }
