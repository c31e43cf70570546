package access

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Within reports whether path is dir or lies under it. Both are clean and absolute.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// Abs makes a path absolute. Unlike [filepath.Abs] it leaves ".." to the kernel,
// since after a link that leads elsewhere than the text suggests.
func Abs(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	dir, err := os.Getwd()
	return strings.TrimSuffix(dir, "/") + "/" + strings.TrimPrefix(path, "./"), err
}

// anchored is Abs for a path that is about to be opened. It also works in a
// folder that has no path, or one that we may not search.
func anchored(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	dir, err := os.Getwd()
	if err != nil || unix.Access(dir, unix.X_OK) != nil {
		dir = "/proc/self/cwd"
	}
	return dir + "/" + path
}

// Real returns a path made absolute and free of links, as far as it exists.
// It needs no answer from the last component's file system, which may be a dead mount.
func Real(path string) (string, error) {
	path, err := Abs(path)
	if err != nil {
		return "", err
	}
	fd, resolved, err := resolvePlain(path)
	if err != nil {
		var info Info
		fd, info, err = new(Policy).walk(path)
		resolved = info.Path
	}
	if err == nil {
		return resolved, unix.Close(fd)
	}
	if path == "/" {
		return "", err
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	parent, err := Real(dir)
	return filepath.Join(parent, name), err
}

// RealDir is [Real] for a path that must lead to a folder.
func RealDir(path string) (string, error) {
	info, err := new(Policy).Stat(path)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s: the source must be a folder", path)
	}
	return Real(path)
}
