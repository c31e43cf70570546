package fs

import (
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// A binaryFolder is app/. It stands for a path, whatever is built there.
type binaryFolder struct {
	*tree
	target  symbolizer.Target
	size    int64
	changed time.Time
}

func (f *binaryFolder) attributes() attributes {
	return attributes{mode: fuse.S_IFDIR, time: f.changed, version: xxh3.HashString(f.target.Path + "\x00" + f.target.Arch)}
}

func (f *binaryFolder) lookup(r *request, name string) (node, error) {
	switch name {
	case "info":
		return f.wholeFile(r, infoPart), nil
	case "symbols":
		return f.wholeFile(r, symbolsPart), nil
	case "functions":
		return nameFolder{f, functionForm}, nil
	case "inlined":
		return nameFolder{f, inlinedForm}, nil
	case "files":
		return sourceFolder{f, ""}, nil
	}
	return binaryKinds.folder(f.tree, f, name)
}

func (f *binaryFolder) list(*request) (l listing, err error) {
	l.add("info", fuse.S_IFREG)
	l.add("symbols", fuse.S_IFREG)
	l.add("functions", fuse.S_IFDIR)
	l.add("inlined", fuse.S_IFDIR)
	l.add("files", fuse.S_IFDIR)
	binaryKinds.addTo(&l)
	return l, nil
}

func (f *binaryFolder) open(r *request, address symbolizer.Address, isRetry bool) (*symbolizer.Binary, symbolizer.Address, error) {
	open := f.symbolizer.Open
	if isRetry {
		open = f.symbolizer.OpenWhole
	}
	b, err := open(r, f.target)
	return b, address, err
}

func (f *binaryFolder) isLive() bool { return false }
