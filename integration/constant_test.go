package integration

import (
	"log"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// constantVariable makes the test program serve a constantFS at the path that it holds.
const constantVariable = "INTEGRATION_CONSTANT_MOUNT"

// A constantFS is the least that a FUSE server can do, and so the floor for a
// lookup's time. Any name that starts with 0 is a file, and any other a folder.
type constantFS struct {
	fuse.RawFileSystem
	files atomic.Uint64
}

const (
	constantText = appFrames + "\n" // the content of every file
	firstFile    = 1 << 32          // lower node IDs are folders
)

func serveConstant(point string) {
	fs := &constantFS{RawFileSystem: fuse.NewDefaultRawFileSystem()}
	server, err := fuse.NewServer(fs, point, &fuse.MountOptions{Options: []string{"ro"}, DisableXAttrs: true, DisableSplice: true})
	if err != nil {
		log.Fatal(err)
	}
	server.Serve()
}

func constantAttr(id uint64) fuse.Attr {
	if id < firstFile {
		return fuse.Attr{Ino: id, Mode: fuse.S_IFDIR | 0o555, Nlink: 1}
	}
	return fuse.Attr{Ino: id, Mode: fuse.S_IFREG | 0o444, Nlink: 1, Size: uint64(len(constantText))}
}

func (c *constantFS) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	out.NodeId = in.NodeId + 1
	if name[0] == '0' {
		out.NodeId = firstFile + c.files.Add(1)
	}
	out.Attr = constantAttr(out.NodeId)
	out.SetEntryTimeout(time.Hour)
	out.SetAttrTimeout(time.Hour)
	return fuse.OK
}

func (*constantFS) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	out.Attr = constantAttr(in.NodeId)
	out.SetTimeout(time.Hour)
	return fuse.OK
}

func (*constantFS) Open(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH
	return fuse.OK
}

func (*constantFS) Read(<-chan struct{}, *fuse.ReadIn, []byte) (fuse.ReadResult, fuse.Status) {
	return fuse.ReadResultData([]byte(constantText)), fuse.OK
}
