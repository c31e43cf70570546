package fs

import (
	"strings"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// A kernel sends a tree the requests that Linux would, with no mount and no caches.
type kernel struct {
	*testbin.Dir
	t   *testing.T
	raw *raw
	pid uint32 // of the caller; no process has it, so it is no lister
}

func newKernel(t *testing.T) *kernel {
	t.Helper()
	d := testbin.NewDir(t)
	tree, err := newTree(d.Path, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tree.symbolizer.Close() })
	return &kernel{Dir: d, t: t, raw: newRaw(tree), pid: 1 << 30}
}

// build writes one of many different binaries.
func (k *kernel) build(name string, seed uint64) *testbin.Model {
	file, model := testbin.Sample(seed)
	k.Write(name, file)
	return model
}

// as returns the same kernel, for another caller.
func (k *kernel) as(pid uint32) *kernel {
	other := *k
	other.pid = pid
	return &other
}

func (k *kernel) header(id uint64) fuse.InHeader {
	return fuse.InHeader{NodeId: id, Caller: fuse.Caller{Pid: k.pid}}
}

func (k *kernel) lookup(path string) (entry fuse.EntryOut, status fuse.Status) {
	entry.NodeId = fuse.FUSE_ROOT_ID
	for name := range strings.SplitSeq(path, "/") {
		parent := k.header(entry.NodeId)
		entry = fuse.EntryOut{}
		status = k.raw.Lookup(nil, &parent, name, &entry)
		if !status.Ok() {
			break
		}
	}
	return entry, status
}

func (k *kernel) mustLookup(path string) fuse.EntryOut {
	k.t.Helper()
	entry, status := k.lookup(path)
	if !status.Ok() {
		k.t.Fatalf("look up %s: %v", path, status)
	}
	return entry
}

func (k *kernel) open(id uint64) (handle uint64, status fuse.Status) {
	var out fuse.OpenOut
	status = k.raw.Open(nil, &fuse.OpenIn{InHeader: k.header(id)}, &out)
	return out.Fh, status
}

func (k *kernel) readAndClose(handle uint64) string {
	defer k.raw.Release(nil, &fuse.ReleaseIn{Fh: handle})
	result, _ := k.raw.Read(nil, &fuse.ReadIn{Fh: handle, Size: 1 << 30}, nil)
	data, _ := result.Bytes(nil)
	return string(data)
}

// tryCat is one try at opening a path. It checks that the file is as large as its lookup said.
func (k *kernel) tryCat(path string) (string, fuse.Status) {
	k.t.Helper()
	entry, status := k.lookup(path)
	if !status.Ok() {
		return "", status
	}
	handle, status := k.open(entry.NodeId)
	if !status.Ok() {
		return "", status
	}
	text := k.readAndClose(handle)
	if entry.AttrTimeout() > 0 && entry.Size != uint64(len(text)) {
		k.t.Errorf("%s has %d bytes, but its size is %d", path, len(text), entry.Size)
	}
	return text, status
}

// cat tries twice, as Linux does after ESTALE.
func (k *kernel) cat(path string) (string, fuse.Status) {
	k.t.Helper()
	text, status := k.tryCat(path)
	if status == errStale {
		return k.tryCat(path)
	}
	return text, status
}

func (k *kernel) mustCat(path string) string {
	k.t.Helper()
	text, status := k.cat(path)
	if !status.Ok() {
		k.t.Fatalf("cat %s: %v", path, status)
	}
	return text
}

func (k *kernel) wantCount(c Counter, want int64) {
	k.t.Helper()
	if got := k.raw.tree.stats.counts[c].Load(); got != want {
		k.t.Errorf("%v is %d, want %d", c, got, want)
	}
}

// idle waits until what nobody holds has left memory.
func (k *kernel) idle() { time.Sleep(time.Minute) }
