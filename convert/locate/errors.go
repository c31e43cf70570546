package locate

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/shortage"
)

var (
	// ErrUnreadable marks a transient failure to read a file that may be an input.
	ErrUnreadable = errors.New("cannot be read")
	// ErrChanged means that an input was written to or replaced after it was found.
	ErrChanged = fileid.ErrChanged
)

// IsTransient reports whether err says nothing about a file's content or its
// absence. To go on without that file would make the result depend on luck.
func IsTransient(err error) bool {
	if shortage.Is(err) || isAny(err, ErrUnreadable, ErrChanged, mmap.ErrFault, mmap.ErrRefused) {
		return true
	}
	_, ofFile := errors.AsType[*fs.PathError](err)
	_, ofSystem := errors.AsType[syscall.Errno](err)
	// A network file system has many ways to fail, so list the errors that are answers.
	return ofFile && ofSystem && !isAbsent(err) && !isAny(err, fs.ErrPermission, syscall.EISDIR, syscall.ELOOP, syscall.EINVAL)
}

// isAbsent reports whether err says that a path leads to nothing.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || isBadName(err)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
