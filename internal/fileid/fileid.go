// Package fileid tells whether a file is still the one that was seen before.
package fileid

import "errors"

// An Identity is what the system records about a file's content. It can miss a
// write within one tick of the file system's clock. The zero Identity is no file's.
type Identity struct {
	Device, Inode     uint64
	Size              int64
	Modified, Changed int64 // mtime and ctime, in nanoseconds; Changed is 0 on Windows
}

// ErrChanged means that a file was written to or replaced while it was in use.
var ErrChanged = errors.New("it keeps changing while it is read")
