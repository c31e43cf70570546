package fs

import (
	_ "embed"
	"io/fs"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/symbolizer"
)

//go:embed help.txt
var help []byte

// A controlFolder is .gsymfs/.
type controlFolder struct{ *tree }

func (f controlFolder) attributes() attributes { return f.folderAttributes() }

// sourceIDs returns the mirror of the source's own .build-id folder, or nil.
func (f controlFolder) sourceIDs() *mirror {
	e, err := f.catalog.Find(f.catalog.Dir(), buildIDName)
	if err != nil || e.Kind != symbolizer.FolderEntry {
		return nil
	}
	return &mirror{f.tree, e.Target.Path, e.File.Changed}
}

func (f controlFolder) list(*request) (l listing, err error) {
	l.add("help", fuse.S_IFREG)
	l.add("stats", fuse.S_IFREG)
	if f.sourceIDs() != nil {
		l.add(sourceIDsName, fuse.S_IFDIR)
	}
	return l, nil
}

func (f controlFolder) lookup(_ *request, name string) (node, error) {
	switch name {
	case "help":
		return textFile{help, f.started}, nil
	case "stats":
		return statsFile(f), nil
	case sourceIDsName:
		if ids := f.sourceIDs(); ids != nil {
			return ids, nil
		}
	}
	return nil, fs.ErrNotExist
}
