package convert

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/shortage"
)

// A Role says what an input holds.
type Role uint8

// The roles. A conversion has one Binary, and at most one Debug and one Supplement.
const (
	Binary     Role = iota
	Debug           // the binary's DWARF or symbols, moved to a file of their own
	Supplement      // DWARF shared between binaries, as dwz makes it
	Split           // a .dwo or .dwp file
)

// An Input is a file that is known to belong to the binary.
type Input struct {
	File  *os.File
	Role  Role
	Units []uint64 // the IDs of the units to take from a Split file
	// Reopen, if set, stands in for File, which is then closed. A program can have
	// more Split files than a process has descriptors. It must fail if the file has changed.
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

// ErrUnreadable marks a transient failure to read a file that may be an input.
var ErrUnreadable = errors.New("cannot be read")

// IsTransient reports whether err says nothing about a file's content or its
// absence. To go on without that file would make the result depend on luck.
func IsTransient(err error) bool {
	is := func(kind error) bool { return errors.Is(err, kind) }
	if shortage.Is(err) || slices.ContainsFunc([]error{ErrUnreadable, access.ErrChanged, mmap.ErrFault, mmap.ErrRefused}, is) {
		return true
	}
	// A network file system has many ways to fail, so list the ones that are answers.
	answers := []error{fs.ErrNotExist, fs.ErrPermission, syscall.EISDIR, syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL}
	_, ofFile := errors.AsType[*fs.PathError](err)
	_, ofSystem := errors.AsType[syscall.Errno](err)
	return ofFile && ofSystem && !slices.ContainsFunc(answers, is)
}
