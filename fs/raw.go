package fs

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/stall"
)

// kernelTTL is how long the kernel trusts a name. With [symbolizer.Recheck], it
// keeps the tree within two seconds of the source.
const kernelTTL = 750 * time.Millisecond

// raw translates between the kernel's requests and the nodes. What it leaves
// out is answered with ENOSYS, after which the kernel stops asking.
type raw struct {
	fuse.RawFileSystem
	tree   *tree
	table  *table
	owner  fuse.Owner
	server *fuse.Server
	calls  stall.Group[folderCall]

	mu         sync.Mutex
	handles    map[uint64]*handle
	lastHandle uint64
}

// A handle is an open file or folder.
type handle struct {
	content
	listing *listing // nil until the folder is first read
}

func newRaw(t *tree) *raw {
	return &raw{
		RawFileSystem: fuse.NewDefaultRawFileSystem(), tree: t, table: t.table, handles: map[uint64]*handle{},
		owner: fuse.Owner{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())},
	}
}

func (r *raw) Init(server *fuse.Server) { r.server = server }

// nodeAs returns the node with an ID if it is a T, and its inode number.
func nodeAs[T node](r *raw, id uint64) (T, uint64, bool) {
	n, inode := r.table.get(id, r.tree)
	typed, ok := n.(T)
	return typed, inode, ok
}

func (r *raw) fill(out *fuse.Attr, a attributes, inode uint64) (ttl time.Duration) {
	*out = fuse.Attr{Ino: inode, Size: uint64(a.size), Mode: a.mode | 0o444, Nlink: 1, Owner: r.owner}
	out.SetTimes(&a.time, &a.time, &a.time)
	if a.mode != fuse.S_IFREG {
		out.Mode |= 0o111
	}
	if a.unsure {
		return 0
	}
	out.Blocks = (out.Size + 511) / 512
	return kernelTTL
}

func (r *raw) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	parent, _, ok := nodeAs[folder](r, in.NodeId)
	if !ok {
		return errStale
	}
	if isProbe(parent, name) {
		return fuse.ENOENT
	}
	req := newRequest(cancel, in)
	defer req.end()
	n, err := interruptible(parent, in.NodeId, &r.calls).lookup(req, name)
	if err != nil {
		return status(err)
	}
	var inode uint64
	out.NodeId, inode = r.table.add(in.NodeId, name, n)
	attr := n.attributes()
	ttl := r.fill(&out.Attr, attr, inode)
	out.SetAttrTimeout(ttl)
	if !attr.uncachedName {
		out.SetEntryTimeout(ttl)
	}
	return fuse.OK
}

func (r *raw) Forget(id, lookups uint64) { r.table.forget(id, lookups) }

// A measured node has to do some work to know its size.
type measured interface {
	measure(*request) (attributes, error)
}

func (r *raw) GetAttr(cancel <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	n, inode, ok := nodeAs[node](r, in.NodeId)
	if !ok {
		return errStale
	}
	attr := n.attributes()
	var err error
	if m, ok := n.(measured); ok {
		req := newRequest(cancel, &in.InHeader)
		defer req.end()
		attr, err = m.measure(req)
	}
	out.SetTimeout(r.fill(&out.Attr, attr, inode))
	return status(err)
}

func (r *raw) Readlink(_ <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	l, _, ok := nodeAs[link](r, in.NodeId)
	if !ok {
		return nil, errStale
	}
	return []byte(l.target), fuse.OK
}

func (r *raw) addHandle(h *handle) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastHandle++
	r.handles[r.lastHandle] = h
	return r.lastHandle
}

func (r *raw) handle(id uint64) *handle {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.handles[id]
}

func (r *raw) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	n, _ := r.table.get(in.NodeId, r.tree)
	req := newRequest(cancel, &in.InHeader)
	defer req.end()
	if p, ok := n.(*placeholder); ok {
		return status(r.openPlaceholder(req, in.NodeId, p))
	}
	f, ok := n.(file)
	if !ok {
		return errStale
	}
	c, err := f.open(req)
	if err != nil {
		return status(err)
	}
	out.Fh = r.addHandle(&handle{content: c})
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH
	if f.attributes().unsure {
		out.OpenFlags = fuse.FOPEN_DIRECT_IO | fuse.FOPEN_NOFLUSH
	}
	return fuse.OK
}

func (r *raw) Read(_ <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	h := r.handle(in.Fh)
	if h == nil {
		return nil, fuse.EBADF
	}
	if h.reader != nil {
		n, err := h.reader.ReadAt(buffer[:min(int(in.Size), len(buffer))], int64(in.Offset))
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return fuse.ReadResultData(buffer[:n]), status(err)
	}
	if h.oversized && in.Offset > uint64(len(h.data)) && in.Flags&syscall.O_DIRECT == 0 {
		return nil, fuse.EIO
	}
	rest := h.data[min(in.Offset, uint64(len(h.data))):]
	return fuse.ReadResultData(rest[:min(int(in.Size), len(rest))]), fuse.OK
}

func (r *raw) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

func (r *raw) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	r.mu.Lock()
	h := r.handles[in.Fh]
	delete(r.handles, in.Fh)
	r.mu.Unlock()
	if h != nil {
		h.close()
	}
}

func (r *raw) OpenDir(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	out.Fh = r.addHandle(&handle{})
	return fuse.OK
}

// ReadDir takes a listing at the start and pages through that, so that a folder
// which changes meanwhile neither repeats nor skips a name. The kernel sends
// one request at a time for a handle.
func (r *raw) ReadDir(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	dir, inode, ok := nodeAs[folder](r, in.NodeId)
	h := r.handle(in.Fh)
	if !ok || h == nil {
		return errStale
	}
	if in.Offset == 0 || h.listing == nil {
		req := newRequest(cancel, &in.InHeader)
		defer req.end()
		l, err := interruptible(dir, in.NodeId, &r.calls).list(req)
		if err != nil {
			return status(err)
		}
		h.listing = &l
	}
	dots := [...]string{".", ".."}
	for i := in.Offset; i < uint64(len(dots)+len(h.listing.names)); i++ {
		entry := fuse.DirEntry{Mode: fuse.S_IFDIR, Ino: inode, Off: i + 1}
		if at := int(i) - len(dots); at < 0 {
			entry.Name = dots[i]
		} else {
			entry.Name, entry.Mode = h.listing.at(at)
			entry.Ino = inodeOf(inode, entry.Name)
		}
		if !out.AddDirEntry(entry) {
			break
		}
	}
	return fuse.OK
}

func (r *raw) ReleaseDir(in *fuse.ReleaseIn) { r.Release(nil, in) }

func (r *raw) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	*out = fuse.StatfsOut{Bsize: 4096, Frsize: 4096, NameLen: names.MaxFileName}
	return fuse.OK
}
