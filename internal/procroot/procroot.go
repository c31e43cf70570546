// Package procroot handles paths that lead through /proc/PID/root, as those of
// a container's files do when seen from its host.
package procroot

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
)

var pattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.*/proc/\d+(?:/task/\d+)?/root)(/.*)?$`)
})

// Split splits a clean path into the /proc/PID/root that it lies under, and the
// path that it has for that process. For any other path, root is empty.
func Split(path string) (root, inside string) {
	if !strings.Contains(path, "/proc/") {
		return "", path
	}
	parts := pattern().FindStringSubmatch(path)
	if parts == nil {
		return "", path
	}
	return parts[1], cmp.Or(parts[2], "/")
}
