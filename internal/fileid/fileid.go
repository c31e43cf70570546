// Package fileid tells whether a file is still the one that was seen before.
package fileid

import (
	"errors"
	"fmt"
	"os"

	"github.com/gsymfs/gsymfs/internal/shortage"
)

// An Identity is what the system records about a file's content. It can miss a
// write within one tick of the file system's clock. The zero Identity is no file's.
type Identity struct {
	Device, Inode     uint64
	Size              int64
	Modified, Changed int64 // mtime and ctime, in nanoseconds; Changed is 0 on Windows
}

// ErrChanged means that a file was written to or replaced while it was in use.
var ErrChanged = errors.New("it keeps changing while it is read")

// Reopen opens a path again, and fails unless it leads to the file that was seen there.
// Any failure but a shortage is [ErrChanged], since that file could be opened before.
func Reopen(open func(path string) (*os.File, error), path string, seen Identity) (*os.File, error) {
	f, err := open(path)
	if shortage.Is(err) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrChanged, err)
	}
	if now, err := Of(f); err != nil || now != seen {
		_ = f.Close() // read-only
		return nil, fmt.Errorf("%s: %w", path, ErrChanged)
	}
	return f, nil
}

// An Unchanged file is one whose reads fail with [ErrChanged] once it has another identity.
type Unchanged struct {
	*os.File
	Identity Identity
}

// Size returns that of the identity.
func (f Unchanged) Size() int64 { return f.Identity.Size }

// ReadAt looks last, since a write changes the identity before it changes any byte.
func (f Unchanged) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if now, _ := Of(f.File); now != f.Identity {
		return 0, ErrChanged
	}
	return n, err
}
