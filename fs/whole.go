package fs

import (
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
// only to programs that merely list, and is never open; see [raw.openPlaceholder].
// That is how listing converts nothing, and yet no reader gets a cut-off or padded file.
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
	ready, err := p.convert(r)
	if err != nil {
		return attributes{}, err
	}
	attr := ready.attributes()
	attr.unsure = true
	return attr, nil
}

// convert returns the file that the placeholder stands for.
func (p *placeholder) convert(r *request) (*readyFile, error) {
	open := p.folder.resolver.Open
	if p.part == infoPart {
		open = p.folder.resolver.Describe
	}
	// The kernel repeats a lookup only once, so that lookup must find the binary
	// freshly checked, however long the part took to make.
	for {
		b, err := p.folder.await(r, p.folder.target, open)
		if err != nil {
			return nil, err
		}
		start := time.Now()
		data, err := p.part.of(b)
		b.Release()
		if err != nil || time.Since(start) < resolve.Recheck/10 {
			return &readyFile{p.folder.tree, b, p.part, int64(len(data))}, err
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
	return content{data: data, release: b.Release}, nil
}
