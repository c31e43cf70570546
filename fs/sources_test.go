package fs

import (
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
)

func TestSourceFilesCostNoNodes(t *testing.T) {
	k := newKernel(t)
	k.build("app", 1)
	first := k.mustLookup("app/files/src/main.cc").NodeId
	want := k.mustCat("app/files/src/main.cc")
	k.mustLookup("app/files/src/include")
	nodes := k.raw.table.len()
	if k.mustCat("app/files/src/include/util.h") == want || k.raw.table.len() != nodes {
		t.Errorf("a second file is the first, or took %d more nodes", k.raw.table.len()-nodes)
	}
	if handle, status := k.open(first); !status.Ok() || k.readAndClose(handle) != want {
		t.Errorf("the first file was not made again: %v", status)
	}
}

func TestEachFailureInFilesHasItsErrno(t *testing.T) {
	k := newKernel(t)
	k.build("app", 1)
	whole := []byte(k.mustCat("app.gsym"))
	k.Write("cut.gsym", whole[:len(whole)-8])
	for path, want := range map[string]fuse.Status{
		"app/files/main.cc":     fuse.ENOENT,
		"app/files/sr":          fuse.ENOENT,
		"app/files/src/main":    fuse.ENOENT,
		"app/files/src%2Fmain":  fuse.ENOENT,
		"cut/files/src/main.cc": fuse.EIO,
	} {
		if _, got := k.cat(path); got != want {
			t.Errorf("%s gave %v, want %v", path, got, want)
		}
	}
}
