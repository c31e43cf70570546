package symbolizer

import (
	"errors"
	"fmt"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/symbolizer/internal/source"
)

// Why an address or a name has no answer. Test for these with [errors.Is].
var (
	// ErrNotFound means that no function covers an address or has a name, or that no code is at a source line.
	ErrNotFound = gsym.ErrNotFound
	// ErrSyntax means that some text is not an address.
	ErrSyntax = errors.New("not an address")
	// ErrAmbiguous means that several functions or source files have a name.
	ErrAmbiguous = errors.New("several functions have this name")
	// ErrNoSegments means that a file does not say how its offsets map to addresses.
	ErrNoSegments = errors.New("offsets into the file cannot be looked up")
	// ErrNoImageStart means that a file does not say what relative addresses count from.
	ErrNoImageStart = errors.New("relative addresses cannot be looked up")
	// ErrOtherBuild means that a binary cannot be the one that a process mapped. Maps
	// have no build IDs, so its absence does not prove that the binary is that one.
	ErrOtherBuild = errors.New("not the build that was mapped")
)

// Why there is no Binary to ask, though nothing is wrong with its files.
var (
	// ErrClosed means that a Symbolizer or a Binary was used after its Close.
	ErrClosed = errors.New("already closed")
	// ErrNotLoaded is returned by [Symbolizer.Peek].
	ErrNotLoaded = errors.New("the binary is not in memory")
	// ErrStale is returned by [Symbolizer.Reopen], and under [Options.Early].
	ErrStale = errors.New("the binary has changed")
)

// ErrNoProcess means that a process does not exist, has ended, or is a kernel thread.
var ErrNoProcess = errors.New("no such process")

// ErrBadURL is returned by [New] for one of [Options.Debuginfod].
var ErrBadURL = errors.New("not a debuginfod URL")

// An Error says why a binary cannot answer.
type Error struct {
	// Info says as much as was learned. Its Arch is empty if the file is no binary at all.
	Info *Info
	// Temporary means that the fault was the machine's, so that the next try may succeed.
	Temporary bool
	// Err is the cause, such as [io/fs.ErrNotExist], [gsym.ErrEmpty] or
	// [github.com/gsymfs/gsymfs/convert/object.ErrNotBinary]. It does not repeat the path.
	Err error
}

func (e *Error) Error() string {
	if e.Info == nil || e.Info.Target.Path == "" {
		return e.Err.Error()
	}
	return e.Info.Target.Path + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// newError returns the Error for a target of which nothing was learned.
func newError(target Target, cause error) *Error {
	return newInfo(source.Target{Path: target.Path, Arch: target.Arch}, source.Result{}, cause).failure
}

// A reasonError is a kind of error, in more exact words than the kind's own.
type reasonError struct {
	kind   error
	reason string
}

func because(kind error, format string, args ...any) error {
	return &reasonError{kind, fmt.Sprintf(format, args...)}
}

func (e *reasonError) Error() string { return e.reason }
func (e *reasonError) Unwrap() error { return e.kind }
