package fs

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A sourceFolder is files/, or a folder in it. The binary's source files are sorted by
// name, so those below a folder lie together, and there is no tree to build.
type sourceFolder struct {
	*binaryFolder
	prefix string // of those files' names: empty, or ending in a slash
}

// open returns the binary, which the caller closes, and all its source files.
func (f sourceFolder) open(r *request) (*symbolizer.Binary, []symbolizer.SourceFile, error) {
	b, err := f.symbolizer.OpenWhole(r, f.target)
	if err != nil {
		return nil, nil, err
	}
	files, err := b.SourceFiles()
	if err != nil {
		b.Close()
		return nil, nil, err
	}
	return b, files, nil
}

func (f sourceFolder) isLoaded() bool {
	b, err := f.symbolizer.Peek(f.target)
	b.Close()
	return err == nil
}

func (f sourceFolder) list(r *request) (l listing, err error) {
	b, files, err := f.open(r)
	if err != nil {
		return l, err
	}
	defer b.Close()
	for rest := below(files, f.prefix); len(rest) > 0; {
		name, _, isFolder := strings.Cut(rest[0].Name[len(f.prefix):], "/")
		if isFolder {
			l.add(name, fuse.S_IFDIR)
			rest = rest[len(below(rest, f.prefix+name+"/")):]
		} else {
			l.add(name, fuse.S_IFREG)
			rest = rest[1:]
		}
	}
	return l, nil
}

func (f sourceFolder) lookup(r *request, name string) (node, error) {
	b, files, err := f.open(r)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	for _, spelling := range names.Spellings(name) {
		path := f.prefix + spelling
		if i, found := search(files, path); found {
			return f.newAnswer(b, sourceForm, uint64(i))
		}
		if len(below(files, path+"/")) > 0 {
			return sourceFolder{f.binaryFolder, path + "/"}, nil
		}
	}
	return nil, fs.ErrNotExist
}

func search(files []symbolizer.SourceFile, name string) (int, bool) {
	return slices.BinarySearchFunc(files, name, func(f symbolizer.SourceFile, name string) int { return strings.Compare(f.Name, name) })
}

// below returns the files whose names have a prefix.
func below(files []symbolizer.SourceFile, prefix string) []symbolizer.SourceFile {
	first, _ := search(files, prefix)
	end, _ := search(files, prefix+"\xff") // names are UTF-8, which has no such byte
	return files[first:end]
}
