package fs

import (
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/internal/resolve"
)

// A part is one of the files that describe a whole binary.
type part uint8

const (
	gsymPart part = iota
	infoPart
	symbolsPart
)

// of returns a view of the part of a held binary.
func (p part) of(b *resolve.Binary) ([]byte, error) {
	switch {
	case p == infoPart:
		return b.Info(), nil
	case b.Err != nil:
		return nil, errBroken
	case p == gsymPart:
		return b.Module.GSYM(), nil
	}
	return b.Module.SymbolListing()
}

// wholeFile returns the node for a part, without converting.
func (f *binaryFolder) wholeFile(p part) node {
	b := f.resolver.Peek(f.target)
	if b == nil {
		return &placeholder{f, p}
	}
	defer b.Release()
	// Listing the symbols means demangling them all, which ls should not start.
	if p == symbolsPart && b.Err == nil && !b.Module.HasSymbolListing() {
		return &placeholder{f, p}
	}
	data, err := p.of(b)
	if err != nil {
		return &placeholder{f, p}
	}
	return &readyFile{f.tree, b, p, int64(len(data))}
}

// A placeholder is a file whose size is not known yet. It shows a made-up size
// only to programs that merely list, and it cannot be opened. That is how
// listing converts nothing, and yet no reader gets a cut-off or padded file.
type placeholder struct {
	folder *binaryFolder
	part   part
}

// attributes gives the binary's own size, since test -s needs one above zero.
func (p *placeholder) attributes() attributes {
	return attributes{mode: fuse.S_IFREG, size: p.folder.size, time: p.folder.changed, unsure: true}
}

func (p *placeholder) measure(r *request) (attributes, error) {
	if r.isLister() {
		return p.attributes(), nil
	}
	return p.convert(r)
}

// open answers ESTALE, on which the kernel looks the name up again and gets a
// readyFile. Opening this node would let sendfile trust the made-up size.
func (p *placeholder) open(r *request) (content, error) {
	if _, err := p.convert(r); err != nil {
		return content{}, err
	}
	return content{}, syscall.ESTALE
}

func (p *placeholder) convert(r *request) (attributes, error) {
	open := p.folder.resolver.Open
	if p.part == infoPart {
		open = p.folder.resolver.Describe
	}
	// The kernel repeats a lookup only once, so that lookup must find the binary
	// freshly checked, however long the part took to make.
	for {
		b, err := p.folder.await(r, p.folder.target, open)
		if err != nil {
			return attributes{}, err
		}
		start := time.Now()
		data, err := p.part.of(b)
		b.Release()
		if err != nil || time.Since(start) < resolve.Recheck/10 {
			return attributes{mode: fuse.S_IFREG, size: int64(len(data)), time: b.Changed, unsure: true}, err
		}
	}
}

// A readyFile is a part of one version of a binary.
type readyFile struct {
	*tree
	binary *resolve.Binary
	part   part
	size   int64
}

func (f *readyFile) attributes() attributes {
	return attributes{mode: fuse.S_IFREG, size: f.size, time: f.binary.Changed, version: f.binary.Version}
}

func (f *readyFile) open(r *request) (content, error) {
	b, err := f.hold(r, f.binary)
	if err != nil {
		return content{}, err
	}
	data, err := f.part.of(b)
	if err != nil {
		b.Release()
		return content{}, err
	}
	return content{data, b.Release}, nil
}
