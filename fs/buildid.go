package fs

import (
	"cmp"
	"encoding/hex"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// The suffixes under which gdb and LLVM look.
const debugSuffix, debugGSYMSuffix = ".debug", ".debug.gsym"

// An idFolder is .build-id/. It lists the folders of two digits, and also has a link for each whole ID.
type idFolder struct{ *tree }

func (f idFolder) attributes() attributes { return f.folderAttributes() }

func (f idFolder) list(*request) (l listing, err error) {
	builds, err := f.catalog.Builds()
	for _, build := range builds {
		prefix := build.ID[:1].String()
		if len(l.names) == 0 || l.names[len(l.names)-1] != prefix {
			l.add(prefix, fuse.S_IFDIR)
		}
	}
	return l, err
}

func (f idFolder) lookup(_ *request, name string) (node, error) {
	first, err := hex.DecodeString(name)
	if err != nil || len(first) != 1 {
		return f.linkFor(buildIDName, name)
	}
	prefix := symbolizer.BuildID(first)
	exists, err := f.catalog.HasIDPrefix(prefix)
	if !exists {
		return nil, cmp.Or(err, fs.ErrNotExist)
	}
	return prefixFolder{f, prefix}, nil
}

// linkFor returns the link in a folder for an ID in hex, which may have a suffix.
func (f idFolder) linkFor(folder, name string) (node, error) {
	digits, _, _ := strings.Cut(name, ".")
	suffix := name[len(digits):]
	id, err := symbolizer.ParseBuildID(digits)
	if err != nil || suffix != "" && suffix != debugSuffix && suffix != debugGSYMSuffix {
		return nil, fs.ErrNotExist
	}
	copies, err := f.catalog.ByID(id)
	if err != nil {
		return nil, err
	}
	for _, best := range copies {
		path := f.binaryPath(best.Entry)
		switch {
		case suffix == "":
			return f.linkFrom(folder, path), nil
		case suffix == debugGSYMSuffix:
			return f.linkFrom(folder, path+".gsym"), nil
		case best.DebugFile != "":
			return f.linkToDebugFile(folder, best), nil
		}
	}
	return nil, fs.ErrNotExist
}

// linkToDebugFile leads to the real file, or for one in an archive, to where the tree has its bytes.
func (f idFolder) linkToDebugFile(folder string, best symbolizer.Copy) link {
	if !best.DebugFileInArchive {
		return link{best.DebugFile, f.started}
	}
	kind := symbolizer.DebugInfo
	if _, err := f.catalog.Artifact(best.ID, kind); err != nil {
		kind = symbolizer.Executable
	}
	return f.linkFrom(folder, artifactPath(best.ID, kind))
}

// binaryPath returns the path of a binary's folder in the tree.
func (t *tree) binaryPath(e symbolizer.Entry) string {
	return filepath.Join(t.treePath(filepath.Dir(e.Target.Path)), e.Name)
}

// A prefixFolder is .build-id/ab/.
type prefixFolder struct {
	idFolder
	prefix symbolizer.BuildID
}

func (f prefixFolder) list(*request) (l listing, err error) {
	builds, err := f.catalog.Builds()
	for _, build := range builds {
		if build.ID[:1] != f.prefix || len(build.ID) == 1 {
			continue
		}
		name := build.ID[1:].String()
		l.add(name, fuse.S_IFLNK)
		if !build.OnlyGSYM {
			l.add(name+debugSuffix, fuse.S_IFLNK)
		}
		l.add(name+debugGSYMSuffix, fuse.S_IFLNK)
	}
	return l, err
}

func (f prefixFolder) lookup(_ *request, name string) (node, error) {
	return f.linkFor(filepath.Join(buildIDName, f.prefix.String()), f.prefix.String()+name)
}
