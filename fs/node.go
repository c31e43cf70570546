package fs

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// A node is a folder, a file or a link.
type node interface {
	attributes() attributes
}

type attributes struct {
	mode uint32 // the type bits
	size int64
	time time.Time
	// version tells apart the nodes that have had one name. The kernel's caches
	// for a node last as long as its version.
	version uint64
	// unsure means that the size is not the content's, and must not be cached.
	unsure bool
	// uncachedName means that the name may lead the very next caller to another node.
	uncachedName bool
}

type folder interface {
	node
	lookup(r *request, name string) (node, error)
	list(r *request) (listing, error)
}

// A listing is a folder's entries at one moment.
type listing struct {
	names []string
	modes []uint32 // nil if all are regular files
}

func (l *listing) add(name string, mode uint32) {
	l.names = append(l.names, name)
	l.modes = append(l.modes, mode)
}

func (l *listing) at(i int) (name string, mode uint32) {
	if l.modes == nil {
		return l.names[i], fuse.S_IFREG
	}
	return l.names[i], l.modes[i]
}

type file interface {
	node
	open(r *request) (content, error)
}

// content is what an open file reads.
type content struct {
	data []byte
	// reader stands in for data, for a file of the source.
	reader symbolizer.ArtifactReader
	// binary keeps in memory what the file is made from. It is nil if the file needs none.
	binary *symbolizer.Binary
	// oversized means that the kernel may take the file for longer than it is.
	// It takes the end of any short read for the file's, so one past the end must fail.
	oversized bool
}

func (c content) close() {
	c.binary.Close()
	if c.reader != nil {
		c.reader.Close()
	}
}

// A link is a symbolic link.
type link struct {
	target string
	time   time.Time
}

func (l link) attributes() attributes {
	return attributes{mode: fuse.S_IFLNK, size: int64(len(l.target)), time: l.time, version: xxh3.HashString(l.target)}
}

// A textFile has bytes that are at hand.
type textFile struct {
	data []byte
	time time.Time
}

func (f textFile) attributes() attributes {
	return attributes{mode: fuse.S_IFREG, size: int64(len(f.data)), time: f.time, version: xxh3.Hash(f.data)}
}

func (f textFile) open(*request) (content, error) { return content{data: f.data}, nil }

const errStale = fuse.Status(syscall.ESTALE)

// status is the one place where errors become errno values.
func status(err error) fuse.Status {
	failure, isBroken := errors.AsType[*symbolizer.Error](err)
	switch {
	case err == nil:
		return fuse.OK
	case errors.Is(err, symbolizer.ErrNoProcess):
		return fuse.ENOENT
	case isBroken && failure.Info.Arch == "" && errors.Is(failure.Err, fs.ErrNotExist):
		return fuse.ENOENT // the binary itself is gone, though the kernel still knows its folder
	case isBroken: // whatever else its cause looks like
		return fuse.EIO
	case errors.Is(err, symbolizer.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		return fuse.ENOENT
	case errors.Is(err, symbolizer.ErrSyntax) || errors.Is(err, symbolizer.ErrAmbiguous):
		return fuse.EINVAL
	case errors.Is(err, context.Canceled):
		return fuse.EINTR
	case errors.Is(err, fs.ErrPermission):
		return fuse.EACCES
	case errors.Is(err, symbolizer.ErrStale) || errors.Is(err, syscall.ESTALE):
		return errStale
	}
	return fuse.EIO
}
