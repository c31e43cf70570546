package fs

import (
	"io/fs"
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
	case "lookup":
		return addressFolder{binaryFolder: f}, nil
	case "caller":
		return addressFolder{binaryFolder: f, caller: true}, nil
	case "offset":
		return addressFolder{binaryFolder: f, fileOffset: true}, nil
	case "caller-offset":
		return addressFolder{binaryFolder: f, caller: true, fileOffset: true}, nil
	}
	return nil, fs.ErrNotExist
}

func (f *binaryFolder) list(*request) (l listing, err error) {
	l.add("info", fuse.S_IFREG)
	l.add("symbols", fuse.S_IFREG)
	for _, name := range []string{"functions", "inlined", "lookup", "caller", "offset", "caller-offset"} {
		l.add(name, fuse.S_IFDIR)
	}
	return l, nil
}
