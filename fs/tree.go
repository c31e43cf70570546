package fs

import (
	"cmp"
	"errors"
	"path/filepath"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/stall"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// stallTimeout is how long a folder in the source may hold up its siblings.
const stallTimeout = 2 * time.Second

// A tree is what all nodes share.
type tree struct {
	symbolizer *symbolizer.Symbolizer
	catalog    *symbolizer.Catalog
	table      *table
	pins       pins
	reports    reports
	cores      keptCores
	artifacts  stall.Group[symbolizer.Artifact] // those being opened
	stats      stats
	started    time.Time
}

// newTree returns the tree of a source folder. The caller closes its symbolizer.
func newTree(source string, options Options) (*tree, error) {
	t := &tree{started: time.Now()}
	t.stats.observe = options.Observe

	engine := options.Symbolizer.WithDebugDirs(source)
	engine.WorldReadable = engine.WorldReadable || options.AllowOther
	engine.StallTimeout = cmp.Or(engine.StallTimeout, stallTimeout)
	engine.Observe = func(e symbolizer.Event) {
		if counter, ok := counterFor[e.Kind]; ok {
			t.stats.add(counter, e.Took)
		}
		if observe := options.Symbolizer.Observe; observe != nil {
			observe(e)
		}
	}
	var err error
	engine.Early = true
	t.symbolizer, err = symbolizer.New(engine)
	if err != nil {
		return nil, err
	}
	for _, folder := range options.Hidden {
		t.symbolizer.HideFolder(folder)
	}
	t.catalog, err = t.symbolizer.Catalog(source)
	if err != nil {
		return nil, errors.Join(err, t.symbolizer.Close())
	}
	own := map[string]node{buildIDName: idFolder{t}, controlName: controlFolder{t}, debuginfodName: debuginfodFolder{t}}
	if !engine.WorldReadable { // not everyone may look into a process
		own[procName] = procFolder{t}
	}
	t.table = newTable(&root{mirror{t, t.catalog.Dir(), t.started}, own})
	return t, nil
}

func (t *tree) folderAttributes() attributes { return attributes{mode: fuse.S_IFDIR, time: t.started} }

// The names that are ours at the top, and where a source folder of the first name shows instead.
const (
	buildIDName    = ".build-id"
	controlName    = ".gsymfs"
	debuginfodName = ".debuginfod"
	procName       = ".proc"
	sourceIDsName  = "build-id"
)

// treePath returns where a path in the source shows, relative to the top.
func (t *tree) treePath(path string) string {
	ids := filepath.Join(t.catalog.Dir(), buildIDName)
	if access.Within(path, ids) {
		return filepath.Join(controlName, sourceIDsName, path[len(ids):])
	}
	return filepath.Join(".", path[len(t.catalog.Dir()):])
}

// linkFrom returns a link, in a folder of the tree, to a path in the tree. Links
// are relative, so that they hold wherever the mount is seen from.
func (t *tree) linkFrom(folder, path string) link {
	target, _ := filepath.Rel(filepath.Join("/", folder), filepath.Join("/", path)) // never fails for absolute paths
	return link{target, t.started}
}
