package access

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	everyoneReads    = 0o444
	everyoneSearches = 0o111
	maxLinks         = 40 // as in the kernel
)

// walk resolves an absolute path a component at a time. Each step starts from
// the descriptor of the last, so nobody can swap a folder after it was checked.
func (p *Policy) walk(path string) (fd int, info Info, err error) {
	fd = unix.AT_FDCWD
	defer func() {
		if err != nil && fd >= 0 {
			_ = unix.Close(fd)
		}
	}()
	links := 0
	for pending := components(path); len(pending) > 0; {
		name := pending[0]
		pending = pending[1:]
		next, nextInfo, err := p.step(fd, info.Path, name)
		if err != nil {
			return fd, info, err
		}
		if nextInfo.mode&unix.S_IFMT != unix.S_IFLNK {
			if fd >= 0 {
				_ = unix.Close(fd)
			}
			fd, info = next, nextInfo
			continue
		}
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(next, "", target)
		_ = unix.Close(next)
		if links++; err == nil && links > maxLinks {
			err = unix.ELOOP
		}
		if err != nil {
			return fd, info, err
		}
		pending = append(components(string(target[:n])), pending...)
	}
	if p.Public && links > 0 && !slices.ContainsFunc(p.Roots, func(root string) bool { return Within(info.Path, root) }) {
		return fd, info, unix.ENOENT
	}
	return fd, info, nil
}

// components splits a path, with "/" first if it is absolute.
func components(path string) []string {
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if filepath.IsAbs(path) {
		parts = slices.Insert(parts, 0, "/")
	}
	return parts
}

func (p *Policy) step(dir int, dirPath, name string) (int, Info, error) {
	path := filepath.Join(dirPath, name)
	if name == "/" {
		path = name
	}
	if path == p.Mount {
		return -1, Info{}, unix.ENOENT
	}
	fd, err := retry(func() (int, error) { return unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0) })
	if err != nil {
		return -1, Info{}, err
	}
	info, err := describe(fd)
	needed := uint32(everyoneReads)
	if info.IsDir() {
		needed = everyoneSearches
	}
	if err == nil && p.Public && (info.mode&needed != needed || deniedByACL(fd, info)) {
		err = unix.ENOENT
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, Info{}, err
	}
	info.Path = path
	return fd, info, nil
}

// deniedByACL reports whether an access control list gives some user or group
// less than the mode bits promise to everyone.
func deniedByACL(fd int, info Info) bool {
	const header, entry, read, search = 4, 8, 4, 1
	needed := byte(read)
	if info.IsDir() {
		needed = search
	} else if !info.IsRegular() {
		return false
	}
	list := make([]byte, 1024)
	n, err := unix.Getxattr(procPath(fd), "system.posix_acl_access", list)
	for at := header; at+entry <= n; at += entry {
		if list[at+2]&needed == 0 {
			return true
		}
	}
	return errors.Is(err, unix.ERANGE)
}
