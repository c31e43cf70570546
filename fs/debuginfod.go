package fs

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/stall"
	"github.com/gsymfs/gsymfs/symbolizer"
)

const buildsName = "buildid"

// artifactNames are those of debuginfod's protocol.
var artifactNames = [...]string{symbolizer.DebugInfo: "debuginfo", symbolizer.Executable: "executable"}

// artifactPath returns where a file of a build is in the tree.
func artifactPath(id symbolizer.BuildID, kind symbolizer.ArtifactKind) string {
	return filepath.Join(debuginfodName, buildsName, id.String(), artifactNames[kind])
}

// A debuginfodFolder is .debuginfod/, which has the paths that a client of debuginfod asks for.
type debuginfodFolder struct{ *tree }

func (f debuginfodFolder) attributes() attributes { return f.folderAttributes() }

func (f debuginfodFolder) list(*request) (l listing, err error) {
	l.add(buildsName, fuse.S_IFDIR)
	return l, nil
}

func (f debuginfodFolder) lookup(_ *request, name string) (node, error) {
	if name != buildsName {
		return nil, fs.ErrNotExist
	}
	return buildsFolder(f), nil
}

// A buildsFolder is .debuginfod/buildid/.
type buildsFolder struct{ *tree }

func (f buildsFolder) attributes() attributes { return f.folderAttributes() }

func (f buildsFolder) list(*request) (l listing, err error) {
	builds, err := f.catalog.Builds()
	for _, build := range builds {
		if name := build.ID.String(); !build.OnlyGSYM && len(name) <= names.MaxFileName {
			l.add(name, fuse.S_IFDIR)
		}
	}
	return l, err
}

// lookup gives a folder for any ID. To search here would hold up the other builds, since the kernel locks this folder meanwhile.
func (f buildsFolder) lookup(_ *request, name string) (node, error) {
	id, err := symbolizer.ParseBuildID(name)
	if err != nil || id == "" {
		return nil, fs.ErrNotExist
	}
	return buildFolder{f.tree, id}, nil
}

// A buildFolder is .debuginfod/buildid/ID/.
type buildFolder struct {
	*tree
	id symbolizer.BuildID
}

func (f buildFolder) attributes() attributes { return f.folderAttributes() }

func (f buildFolder) list(r *request) (l listing, err error) {
	for _, name := range artifactNames {
		switch _, err := f.lookup(r, name); {
		case err == nil:
			l.add(name, fuse.S_IFREG)
		case !errors.Is(err, fs.ErrNotExist):
			return l, err
		}
	}
	return l, nil
}

func (f buildFolder) lookup(_ *request, name string) (node, error) {
	kind := slices.Index(artifactNames[:], name)
	if kind < 0 {
		return nil, fs.ErrNotExist
	}
	artifact, err := f.catalog.Artifact(f.id, symbolizer.ArtifactKind(kind))
	return artifactFile{f.tree, artifact}, err
}

// An artifactFile is a file rather than a link to one, so that a web server can read it wherever it runs.
type artifactFile struct {
	*tree
	symbolizer.Artifact
}

func (f artifactFile) attributes() attributes {
	return attributes{mode: fuse.S_IFREG, size: f.Size, time: f.File.Changed, version: xxh3.Hash(fmt.Append(nil, f.Artifact))}
}

func (f artifactFile) open(r *request) (content, error) {
	// To unpack it can take long. The collector closes a file that comes too late.
	reader, err := stall.Do(r, &f.artifacts, f.Artifact, 0, func() (symbolizer.ArtifactReader, error) {
		return f.symbolizer.OpenArtifact(f.Artifact)
	})
	return content{reader: reader}, err
}
