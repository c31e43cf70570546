package locate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

var errNotRegular = errors.New("not a regular file")

// Open is the default for [Options.Open]. It opens only a regular file, so that a
// path from inside a binary cannot make it wait on a FIFO or start a device. The
// file's name is its absolute path without links.
func Open(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err == nil {
		err = checkRegular(path, info)
	}
	if err != nil {
		return nil, err
	}
	// The path may lead to a FIFO by now, hence the flag and the second check.
	f, err := os.OpenFile(realPath(path, info), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err = f.Stat()
	if err == nil {
		err = checkRegular(path, info)
	}
	if err != nil {
		_ = f.Close() // read-only
		return nil, err
	}
	return f, nil
}

func checkRegular(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return &fs.PathError{Op: "open", Path: path, Err: syscall.EISDIR}
	case !info.Mode().IsRegular():
		return &fs.PathError{Op: "open", Path: path, Err: errNotRegular}
	}
	return nil
}

// realPath returns an absolute path of the file that info describes, if possible
// without links. The text of a link in /proc can name another file than the link
// leads to, so each result is checked. If none leads to the file, path stays as it is.
func realPath(path string, info fs.FileInfo) string {
	for _, resolve := range []func(string) (string, error){withoutLinks, filepath.Abs} {
		resolved, err := resolve(path)
		if err != nil {
			continue
		}
		other, err := os.Stat(resolved)
		if err == nil && os.SameFile(info, other) {
			return resolved
		}
	}
	return path
}

func withoutLinks(path string) (string, error) {
	if filepath.IsAbs(path) {
		return filepath.EvalSymlinks(path)
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	// Join would drop "link/..", which need not lead back.
	return filepath.EvalSymlinks(dir + string(filepath.Separator) + path)
}

// readDir is the default for [Options.ReadDir].
func readDir(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}
