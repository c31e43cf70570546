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

// A walker resolves a path a component at a time. Each step starts from the
// descriptor of the last, so nobody can swap a folder after it was checked.
type walker struct {
	*Policy
	fd    int
	info  Info
	links int
	// root is the /proc/PID/root that the walk has entered, or empty. The kernel
	// would take an absolute link in there to mean our own root.
	root string
	// unlinked is the link in /proc by which the walk reached a folder that has no path.
	unlinked string
	// rest is the steps that are left after a regular file.
	rest []string
}

// walk returns an O_PATH descriptor for what an absolute path leads to.
func (p *Policy) walk(path string) (int, Info, error) {
	w := walker{Policy: p, fd: unix.AT_FDCWD}
	err := w.follow(path)
	inRoots := func(root string) bool { return Within(w.info.Path, root) }
	if err == nil && p.Public && w.links > 0 && !slices.ContainsFunc(p.Roots, inRoots) {
		err = unix.ENOENT
	}
	if err == nil && w.rest != nil {
		err = &PastFileError{Path: path, File: w.info, Rest: strings.Join(w.rest, "/")}
	}
	if err != nil {
		w.moveTo(-1, Info{})
	}
	return w.fd, w.info, err
}

// moveTo takes over a descriptor, and closes the last one.
func (w *walker) moveTo(fd int, info Info) {
	if w.fd >= 0 {
		_ = unix.Close(w.fd)
	}
	w.fd, w.info = fd, info
}

func (w *walker) follow(path string) error {
	for _, name := range components(path) {
		if err := w.step(name); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) step(name string) error {
	path := filepath.Join(w.info.Path, name)
	switch {
	case w.info.IsRegular():
		w.rest = append(w.rest, name)
		return nil
	case name == "/":
		path, w.root = name, ""
	case name == ".." && w.info.Path == w.root:
		return nil
	case name == ".." && w.info.Path == w.unlinked:
		return unix.ENOENT
	}
	fd, info, err := w.openAt(name, path, unix.O_NOFOLLOW)
	if err != nil {
		return err
	}
	if info.Mode&unix.S_IFMT != unix.S_IFLNK {
		w.moveTo(fd, info)
		return nil
	}
	target, err := readLink(fd)
	process := processOf(fd, path)
	_ = unix.Close(fd)
	w.links++
	switch {
	case err != nil:
		return err
	case w.links > maxLinks:
		return unix.ELOOP
	case process != "":
		return w.followMagic(process, name, target)
	case filepath.IsAbs(target):
		return w.follow(w.root + target)
	}
	return w.follow(target)
}

func readLink(fd int) (string, error) {
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(fd, "", target)
	return string(target[:max(n, 0)]), err
}

// components splits a path, with "/" first if it is absolute.
func components(path string) []string {
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if filepath.IsAbs(path) {
		parts = slices.Insert(parts, 0, "/")
	}
	return parts
}

// openAt opens a name in the present folder, if the policy lets it exist.
func (w *walker) openAt(name, path string, flags int) (int, Info, error) {
	if path == w.Mount {
		return -1, Info{}, unix.ENOENT
	}
	fd, err := retry(func() (int, error) { return unix.Openat(w.fd, name, flags|unix.O_PATH|unix.O_CLOEXEC, 0) })
	if err != nil {
		return -1, Info{}, err
	}
	info, err := describe(fd)
	ownMount := w.MountDevice != 0 && info.Device == w.MountDevice
	if err == nil && (ownMount || w.Public && !openToAll(fd, info)) {
		err = unix.ENOENT
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, Info{}, err
	}
	info.Path = path
	return fd, info, nil
}

// openToAll reports whether everyone may read a file, or search a folder.
func openToAll(fd int, info Info) bool {
	needed := uint32(everyoneReads)
	if info.IsDir() {
		needed = everyoneSearches
	}
	return info.Mode&needed == needed && !deniedByACL(fd, info)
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
