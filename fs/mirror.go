package fs

import (
	"path/filepath"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/catalog"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

// A tree is what all nodes share.
type tree struct {
	catalog  *catalog.Catalog
	resolver *resolve.Resolver
	table    *table
	started  time.Time
}

func (t *tree) folderAttributes() attributes { return attributes{mode: fuse.S_IFDIR, time: t.started} }

// The names that are ours at the top, and where a source folder of the first name shows instead.
const (
	buildIDName   = ".build-id"
	controlName   = ".gsymfs"
	sourceIDsName = "build-id"
)

// placeOf returns where a path in the source shows, relative to the top.
func (t *tree) placeOf(path string) string {
	ids := filepath.Join(t.catalog.Source, buildIDName)
	if access.Within(path, ids) {
		return filepath.Join(controlName, sourceIDsName, path[len(ids):])
	}
	return filepath.Join(".", path[len(t.catalog.Source):])
}

// linkFrom returns a link to a place, for a folder at another. Links are
// relative, so that they hold wherever the mount is seen from.
func (t *tree) linkFrom(folder, place string) link {
	target, _ := filepath.Rel(filepath.Join("/", folder), filepath.Join("/", place)) // never fails for absolute paths
	return link{target, t.started}
}

// A mirror is a folder of the source.
type mirror struct {
	*tree
	path    string
	changed time.Time
}

func (m *mirror) attributes() attributes { return attributes{mode: fuse.S_IFDIR, time: m.changed} }

// lookup must never convert: the kernel holds a lock on the folder meanwhile.
func (m *mirror) lookup(_ *request, name string) (node, error) {
	e, err := m.catalog.Find(m.path, name)
	if err != nil {
		return nil, err
	}
	changed := time.Unix(0, e.Info.Changed)
	binary := binaryFolder{m.tree, e.Target, e.Info.Size, changed}
	switch e.Kind {
	case catalog.Folder:
		return &mirror{m.tree, e.Target.Path, changed}, nil
	case catalog.FolderLink:
		return m.linkFrom(m.placeOf(m.path), m.placeOf(e.Target.Path)), nil
	case catalog.GSYMFile:
		return binary.wholeFile(gsymPart), nil
	default:
		return &binary, nil
	}
}

func (m *mirror) list(*request) (l listing, err error) {
	entries, err := m.catalog.List(m.path)
	modes := [...]uint32{
		catalog.Folder: fuse.S_IFDIR, catalog.FolderLink: fuse.S_IFLNK,
		catalog.GSYMFile: fuse.S_IFREG, catalog.BinaryFolder: fuse.S_IFDIR,
	}
	for _, e := range entries {
		if m.path != m.catalog.Source || e.Name != buildIDName && e.Name != controlName {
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
