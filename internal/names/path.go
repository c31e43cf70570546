package names

import (
	"path"
	"strings"
)

// CleanPath is [path.Clean] for the path of a source file, which may have either slash.
// A path with no parts is ".", even if it is absolute.
func CleanPath(s string) string {
	clean := path.Clean(strings.ReplaceAll(s, `\`, "/"))
	if clean == "/" {
		return "."
	}
	return clean
}

// TreePath makes a clean path one below a folder: it loses its leading slash, and each part becomes a [FileName].
func TreePath(clean string) string {
	parts := strings.Split(strings.TrimPrefix(clean, "/"), "/")
	for i, part := range parts {
		parts[i] = FileName(part)
	}
	return strings.Join(parts, "/")
}
