package access

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// processOf returns the process's folder in /proc if a link is a magic one, and
// otherwise "". Such a link leads straight to a file of that process, and its
// text is only a description, which here may name another file.
func processOf(link int, path string) string {
	dir, name := filepath.Dir(path), filepath.Base(path)
	switch folder := filepath.Base(dir); {
	case folder == "fd" || folder == "map_files":
		dir = filepath.Dir(dir)
	case name != "root" && name != "cwd" && name != "exe":
		return ""
	}
	if fileSystemOf(link) != unix.PROC_SUPER_MAGIC {
		return ""
	}
	return dir
}

// rootOf returns the path of a process's root, or "" if it sees the files that we do.
func rootOf(process string) string {
	shares := func(link string) bool {
		theirs, _ := os.Stat(process + link) // nil is the same as nothing
		ours, _ := os.Stat("/proc/self" + link)
		return os.SameFile(theirs, ours)
	}
	if shares("/ns/mnt") && shares("/root") {
		return ""
	}
	return process + "/root"
}

// followMagic follows a magic link in the present folder. The walk goes on under
// the process's root, by the path that the file has there if it still has one.
func (w *walker) followMagic(process, name, text string) error {
	if w.Public {
		return unix.ENOENT // the kernel lets only those follow it who may trace the process
	}
	link := filepath.Join(w.info.Path, name)
	fd, info, err := w.openAt(name, link, 0)
	if err != nil {
		return err
	}
	w.moveTo(fd, info)
	w.root = rootOf(process)
	if link == w.root {
		return nil
	}
	if name == "root" {
		return w.step("/")
	}
	path := ProcessPath(process, text)
	if filepath.IsAbs(text) && w.moveIfSame(path) {
		return nil
	}
	w.unlinked = link
	if !strings.HasSuffix(path, " (deleted)") {
		path += " (hidden)"
	}
	if filepath.IsAbs(text) {
		w.info.former = path
	}
	return nil
}

// ProcessPath returns our path for one that the kernel shows in a process's
// folder in /proc, as the text of a link or in maps.
func ProcessPath(process, shown string) string {
	// After a chroot, what is shown starts with the path of the new root.
	root, err := os.Readlink(process + "/root")
	if err == nil && Within(shown, root) {
		shown = filepath.Join("/", shown[len(root):])
	}
	return rootOf(process) + shown
}

// moveIfSame moves to a path if that leads to the present file.
func (w *walker) moveIfSame(path string) bool {
	other := walker{Policy: w.Policy, fd: unix.AT_FDCWD, links: w.links}
	err := other.follow(path)
	same := err == nil && other.rest == nil && other.info.Device == w.info.Device && other.info.Inode == w.info.Inode
	w.links = other.links
	if same {
		*w, other = other, *w
	}
	other.moveTo(-1, Info{})
	return same
}
