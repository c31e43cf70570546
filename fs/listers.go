package fs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// listers are programs that stat every entry of a folder, and trust no size that they have not got from an open file.
var listers = []string{
	"ls", "dir", "vdir", "du", "find", "tree", "eza", "exa", "lsd", "fd", "fdfind",
	"sh", "ash", "dash", "bash", "zsh", "fish",
}

// multiCall are programs that hold many tools, of which tar and cp must get true sizes.
var multiCall = []string{"busybox", "coreutils", "toybox"}

// isProbe reports whether a name is one that fd, ripgrep, editors and prompts seek in every folder that they meet.
// To say that a binary has no such file takes no conversion.
func isProbe(parent folder, name string) bool {
	switch parent := parent.(type) {
	case *mirror, *root:
		return false
	case sourceFolder:
		if parent.prefix != "" || parent.isLoaded() { // then it can be asked
			return false
		}
	}
	return slices.Contains([]string{".git", ".gitignore", ".ignore", ".fdignore", ".rgignore", ".hg", ".jj", ".svn"}, name)
}

// isLister reports whether the caller is one of the listers. When in doubt it says no, which costs time, not bytes.
func (r *request) isLister() bool {
	name := strings.TrimSuffix(r.proc("comm"), "\n")
	if slices.Contains(multiCall, name) { // as in "busybox ls"
		_, arguments, _ := strings.Cut(r.proc("cmdline"), "\x00")
		name, _, _ = strings.Cut(arguments, "\x00")
	}
	// A shell that runs a script goes by the script's name, and a thread can have its own.
	return slices.Contains(listers, name) || slices.Contains(listers, r.program())
}

// program returns the name of the caller's program, or "" if it cannot be inspected.
func (r *request) program() string {
	if !procIsOurs() {
		return ""
	}
	path, _ := os.Readlink(r.procPath("exe"))
	return filepath.Base(path)
}
