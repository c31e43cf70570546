package fs

import (
	"context"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/internal/resolve"
)

// A binaryFolder is app/. It stands for a path, whatever is built there.
type binaryFolder struct {
	*tree
	target  resolve.Target
	size    int64
	changed time.Time
}

func (f *binaryFolder) attributes() attributes {
	return attributes{mode: fuse.S_IFDIR, time: f.changed, version: xxh3.HashString(f.target.Path + "\x00" + f.target.Arch)}
}

func (f *binaryFolder) lookup(_ *request, name string) (node, error) {
	switch name {
	case "info":
		return f.wholeFile(infoPart), nil
	case "symbols":
		return f.wholeFile(symbolsPart), nil
	case "functions":
		return nameFolder{f, functionForm}, nil
	case "inlined":
		return nameFolder{f, inlinedForm}, nil
	case "lookup":
		return addressFolder{f, resolve.Mode{}}, nil
	case "caller":
		return addressFolder{f, resolve.Mode{Caller: true}}, nil
	case "offset":
		return addressFolder{f, resolve.Mode{Offset: true}}, nil
	case "caller-offset":
		return addressFolder{f, resolve.Mode{Caller: true, Offset: true}}, nil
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

// await returns a held binary, waiting for its conversion if need be.
func (t *tree) await(r *request, target resolve.Target, open func(context.Context, resolve.Target) (*resolve.Binary, error)) (*resolve.Binary, error) {
	if b := t.resolver.Fresh(target); b != nil {
		return b, nil
	}
	ctx, cancel := r.waiting()
	defer cancel()
	return open(ctx, target)
}

// converted is await for callers that need the conversion to have worked.
func (t *tree) converted(r *request, target resolve.Target) (*resolve.Binary, error) {
	b, err := t.await(r, target, t.resolver.Open)
	if err == nil && b.Err != nil {
		return nil, fmt.Errorf("%w: %w", errBroken, b.Err)
	}
	return b, err
}

// hold returns b held, or its equal if its module has left memory. If the
// binary has changed since, ESTALE makes the kernel look the name up again.
func (t *tree) hold(r *request, b *resolve.Binary) (*resolve.Binary, error) {
	if b.Hold() {
		return b, nil
	}
	now, err := t.await(r, b.Target, t.resolver.Describe)
	if err == nil && now.Version != b.Version {
		now.Release()
		return nil, syscall.ESTALE
	}
	return now, err
}
