package fs

import (
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// A mirror is a folder of the source.
type mirror struct {
	*tree
	path    string
	changed time.Time
}

func (m *mirror) attributes() attributes { return attributes{mode: fuse.S_IFDIR, time: m.changed} }

// lookup must never convert: the kernel holds a lock on the folder meanwhile.
func (m *mirror) lookup(r *request, name string) (node, error) {
	e, err := m.catalog.Find(m.path, name)
	if err != nil {
		return nil, err
	}
	binary := binaryFolder{tree: m.tree, target: e.Target, size: e.File.Size, changed: e.File.Changed}
	switch e.Kind {
	case symbolizer.FolderEntry:
		return &mirror{m.tree, e.Target.Path, e.File.Changed}, nil
	case symbolizer.FolderLinkEntry:
		return m.linkFrom(m.treePath(m.path), m.treePath(e.Target.Path)), nil
	case symbolizer.GSYMEntry:
		return binary.wholeFile(r, gsymPart), nil
	default:
		return &binary, nil
	}
}

func (m *mirror) list(*request) (l listing, err error) {
	entries, err := m.catalog.List(m.path)
	modes := [...]uint32{
		symbolizer.FolderEntry:     fuse.S_IFDIR,
		symbolizer.FolderLinkEntry: fuse.S_IFLNK,
		symbolizer.GSYMEntry:       fuse.S_IFREG,
		symbolizer.BinaryEntry:     fuse.S_IFDIR,
	}
	for _, e := range entries {
		isShadowed := m.path == m.catalog.Dir() && (e.Name == buildIDName || e.Name == controlName)
		if !isShadowed {
			l.add(e.Name, modes[e.Kind])
		}
	}
	return l, err
}

// root is the source's own folder, with our two added.
type root struct{ mirror }

func (t *root) lookup(r *request, name string) (node, error) {
	switch name {
	case buildIDName:
		return idFolder{t.tree}, nil
	case controlName:
		return controlFolder{t.tree}, nil
	}
	return t.mirror.lookup(r, name)
}

func (t *root) list(r *request) (listing, error) {
	l, err := t.mirror.list(r)
	l.add(buildIDName, fuse.S_IFDIR)
	l.add(controlName, fuse.S_IFDIR)
	return l, err
}
