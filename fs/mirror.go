package fs

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// faultName is the one file in an archive that cannot be read, and says why.
const faultName = "info"

// A mirror is a folder of the source, or an archive, or a folder in one.
type mirror struct {
	*tree
	path    string
	changed time.Time
}

func (m *mirror) attributes() attributes { return attributes{mode: fuse.S_IFDIR, time: m.changed} }

// lookup must never convert: the kernel holds a lock on the folder meanwhile.
func (m *mirror) lookup(r *request, name string) (node, error) {
	e, err := m.catalog.Find(m.path, name)
	if fault, ok := errors.AsType[*symbolizer.ArchiveError](err); ok && name == faultName {
		return textFile{renderArchiveFault(fault), m.changed}, nil
	}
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
	case symbolizer.CoreEntry:
		return &coreFolder{m.tree, e.Target.Path, e.File}, nil
	default:
		return &binary, nil
	}
}

func (m *mirror) list(*request) (listing, error) { return m.listExcept(nil) }

func (m *mirror) listExcept(shadows map[string]node) (l listing, err error) {
	entries, err := m.catalog.List(m.path)
	if _, ok := errors.AsType[*symbolizer.ArchiveError](err); ok {
		l.add(faultName, fuse.S_IFREG)
		return l, nil
	}
	modes := [...]uint32{
		symbolizer.FolderEntry:     fuse.S_IFDIR,
		symbolizer.FolderLinkEntry: fuse.S_IFLNK,
		symbolizer.GSYMEntry:       fuse.S_IFREG,
		symbolizer.BinaryEntry:     fuse.S_IFDIR,
		symbolizer.CoreEntry:       fuse.S_IFDIR,
	}
	for _, e := range entries {
		if shadows[e.Name] == nil {
			l.add(e.Name, modes[e.Kind])
		}
	}
	return l, err
}

// root is the source's own folder, with ours added.
type root struct {
	mirror
	own map[string]node
}

func (t *root) lookup(r *request, name string) (node, error) {
	if folder := t.own[name]; folder != nil {
		return folder, nil
	}
	return t.mirror.lookup(r, name)
}

func (t *root) list(*request) (listing, error) {
	l, err := t.listExcept(t.own)
	for _, name := range slices.Sorted(maps.Keys(t.own)) {
		l.add(name, fuse.S_IFDIR)
	}
	return l, err
}
