package locate

import (
	"path/filepath"
	"slices"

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
