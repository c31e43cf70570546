package fs

import (
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// openPlaceholder converts and answers ESTALE, on which the kernel resolves the
// path again. A name then leads to a readyFile. An O_PATH descriptor or a bind
// mount leads back to this node, which has by then become a promotedFile.
func (r *raw) openPlaceholder(req *request, id uint64, p *placeholder) error {
	ready, err := r.tree.pinForRetry(req, p.name)
	if err != nil {
		return err
	}
	r.table.replace(id, &promotedFile{readyFile: ready, server: r.server, id: id})
	return syscall.ESTALE
}

// A promotedFile is a readyFile in a node that was a placeholder. The kernel may
// still hold the made-up size, which sendfile trusts without asking. One that
// is too small is raised here. One that is too large is cut by the read that
// reaches the end; see [content.oversized].
type promotedFile struct {
	*readyFile
	server *fuse.Server
	id     uint64

	raise  sync.Once
	raised fuse.Status
}

func (f *promotedFile) open(r *request) (content, error) {
	c, err := f.read(r)
	if err != nil {
		return content{}, err
	}
	f.raise.Do(func() { f.raised = f.raiseSize(c.data) })
	if !f.raised.Ok() {
		c.close()
		return content{}, syscall.ESTALE
	}
	c.oversized = true
	return c, nil
}

func (f *promotedFile) raiseSize(data []byte) fuse.Status {
	// This voids replies with the made-up size that are still on their way. Without
	// it, up to 15 in 6,400 copies that raced with ls were padded.
	const attributesOnly = -1
	if status := f.server.InodeNotify(f.id, attributesOnly, 0); !status.Ok() {
		return status
	}
	last := max(len(data)-1, 0)
	return f.server.InodeNotifyStoreCache(f.id, int64(last), data[last:])
}
