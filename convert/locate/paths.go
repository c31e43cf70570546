package locate

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/procroot"
)

// rootsFor returns the debug folders for a binary, as absolute paths. For one under a
// process's root, as in a container, that root's folders of the same names come first.
func rootsFor(binary string, roots []string) ([]string, error) {
	processRoot, _ := procroot.Split(binary)
	var theirs, ours []string
	for _, root := range roots {
		root, err := filepath.Abs(root)
		if err != nil {
			return nil, err
		}
		ours = append(ours, root)
		other, _ := procroot.Split(root)
		if processRoot != "" && other == "" {
			theirs = append(theirs, filepath.Join(processRoot, root))
		}
	}
	return slices.Concat(theirs, ours), nil
}

// installed returns the path that a file has for its own process.
func installed(path string) string {
	_, inside := procroot.Split(path)
	return inside
}

// from resolves a path that a file in dir holds. It stays under dir's process root.
func from(dir, path string) string {
	processRoot, dir := procroot.Split(dir)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Join(processRoot, filepath.Clean(path))
}

// under returns where a path would be under each root.
func under(roots []string, path string) []string {
	path = strings.TrimPrefix(path, filepath.VolumeName(path)) // a drive cannot be inside a folder
	paths := make([]string, len(roots))
	for i, root := range roots {
		paths[i] = filepath.Join(root, path)
	}
	return paths
}

// IDPaths returns where the debug file with a build ID would be under each root.
func IDPaths(roots []string, id object.ID) []string {
	if len(id) < 2 {
		return nil
	}
	return under(roots, filepath.Join(".build-id", id[:1].String(), id[1:].String()+".debug"))
}

// linkPaths are gdb's, and then the top of each root, for a binary that has moved.
func (f *finder) linkPaths(binary, name string) []string {
	dir := filepath.Dir(binary)
	return slices.Concat(
		[]string{from(dir, "./"+name), from(dir, ".debug/"+name)},
		under(f.Roots, filepath.Join(installed(dir), name)),
		under(f.Roots, name),
	)
}

// bundlePaths returns where dsymutil and Xcode put the DWARF of a Mach-O file:
// beside it, or beside a bundle such as Tool.app that holds it.
func bundlePaths(binary *candidate) (paths []string) {
	if !binary.IsMachO() {
		return nil
	}
	inside := filepath.Join(".dSYM/Contents/Resources/DWARF", filepath.Base(binary.path))
	for path := binary.path; path != filepath.Dir(path); path = filepath.Dir(path) {
		if path == binary.path || filepath.Ext(path) != "" {
			paths = append(paths, path+inside)
		}
	}
	return paths
}
