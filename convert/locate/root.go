package locate

import (
	"path/filepath"
	"slices"

	"github.com/gsymfs/gsymfs/internal/access"
)

// rootsFor returns the debug folders for a binary. For one under a process's
// root, as in a container, that root's folders of the same names come first.
func rootsFor(binary string, roots []string) []string {
	processRoot, _ := access.SplitRoot(binary)
	if processRoot == "" {
		return roots
	}
	var inside []string
	for _, root := range roots {
		if other, _ := access.SplitRoot(root); other == "" {
			inside = append(inside, filepath.Join(processRoot, root))
		}
	}
	return slices.Concat(inside, roots)
}

// installed returns the path that a file has for its own process.
func installed(path string) string {
	_, inside := access.SplitRoot(path)
	return inside
}

// from resolves a path that a file in dir holds. It stays under dir's process root.
func from(dir, path string) string {
	processRoot, dir := access.SplitRoot(dir)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Join(processRoot, filepath.Clean(path))
}
