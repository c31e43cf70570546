package locate

import (
	"os"

	"github.com/gsymfs/gsymfs/internal/fileid"
)

// A Role says what an input holds.
type Role uint8

// The roles. A conversion has one Binary, and at most one Debug, Supplement and Symbols.
const (
	Binary     Role = iota
	Debug           // the binary's DWARF or symbols, moved to a file of their own
	Supplement      // DWARF shared between binaries, as dwz makes it
	Split           // a .dwo or .dwp file
	Symbols         // a PDB or Breakpad file
	Object          // an object file or an archive that a debug map names
)

// An Input is a file that is known to belong to the binary.
type Input struct {
	File *os.File
	Role Role
	// Units is what to take from the file: the IDs of a Split file's units, or
	// the places of an Object file's entries in [object.File.DebugMap].
	Units []uint64
	// Reopen, if set, stands in for File, which is then closed: a program can have
	// more Split or Object files than a process has descriptors. If the file has changed,
	// it fails with [ErrChanged].
	Reopen func() (*os.File, error)
}

// Use calls use with the open file.
func (in *Input) Use(use func(*os.File) error) error {
	if in.Reopen == nil {
		return use(in.File)
	}
	f, err := in.Reopen()
	if err != nil {
		return err
	}
	defer f.Close()
	return use(f)
}

// reopener returns an [Input.Reopen] for a file that open gave, and that is still open.
func reopener(open func(string) (*os.File, error), original *os.File) (func() (*os.File, error), error) {
	path := original.Name()
	identity, err := fileid.Of(original)
	if err != nil {
		return nil, err
	}
	return func() (*os.File, error) { return fileid.Reopen(open, path, identity) }, nil
}
