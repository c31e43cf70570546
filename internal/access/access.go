// Package access opens the files that gsymfs reads, by the rules of whom it serves.
//
// Paths come from directory listings and from inside binaries, so they may lead
// anywhere. Nothing here blocks on a FIFO, opens a device, or enters our own mount.
package access

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Policy says which files exist. The zero Policy allows all that the process may read.
type Policy struct {
	// Mount is our own mount point, without links. A server that reads through
	// its own mount can deadlock, so everything under it counts as absent.
	Mount string
	// Public makes absent whatever is not readable by everyone, lies behind a
	// folder that not everyone can search, or is reached by a link that leads out of Roots.
	Public bool
	Roots  []string // without links
}

// An Identity is what stat says of a file's content. It can miss a write; a [Stamp]
// cannot. The zero Identity is no file's.
type Identity struct {
	Device, Inode     uint64
	Size              int64
	Modified, Changed int64 // mtime and ctime, in nanoseconds
}

// Info describes what a path leads to.
type Info struct {
	Identity
	Path string // absolute and without links
	mode uint32
}

// IsDir reports whether it is a folder.
func (i Info) IsDir() bool { return i.mode&unix.S_IFMT == unix.S_IFDIR }

// IsRegular reports whether it is an ordinary file.
func (i Info) IsRegular() bool { return i.mode&unix.S_IFMT == unix.S_IFREG }

func describe(fd int) (Info, error) {
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	return Info{Identity: Identity{st.Dev, st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()}, mode: st.Mode}, err
}

// IdentityOf returns the present identity of an open file.
func IdentityOf(f *os.File) (Identity, error) {
	info, err := describe(int(f.Fd()))
	return info.Identity, err
}

// Stat describes what path leads to.
func (p *Policy) Stat(path string) (Info, error) {
	fd, info, err := p.reach(path)
	if err == nil {
		_ = unix.Close(fd)
	}
	return info, err
}

var errNotRegular = errors.New("not a regular file")

// Open opens a regular file, and names it by its absolute path without links.
func (p *Policy) Open(path string) (*os.File, Info, error) {
	return p.open(path, func(info Info) error {
		switch {
		case info.IsDir():
			return unix.EISDIR
		case !info.IsRegular():
			return errNotRegular
		}
		return nil
	})
}

// OpenFile is Open without the description.
func (p *Policy) OpenFile(path string) (*os.File, error) {
	f, _, err := p.Open(path)
	return f, err
}

// ReadDir returns the names in a folder, in no order.
func (p *Policy) ReadDir(path string) ([]string, error) {
	dir, _, err := p.open(path, func(info Info) error {
		switch {
		case !info.IsDir():
			return unix.ENOTDIR
		case p.Public && info.mode&everyoneReads != everyoneReads:
			return unix.EACCES
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

// open checks what path leads to before opening it, and then opens that very
// file. On ESTALE it starts again, as the kernel would for a plain open: NFS
// answers so, and so does a gsymfs mount at a file's first use.
func (p *Policy) open(path string, check func(Info) error) (*os.File, Info, error) {
	f, info, err := p.openOnce(path, check)
	if errors.Is(err, unix.ESTALE) {
		return p.openOnce(path, check)
	}
	return f, info, err
}

func (p *Policy) openOnce(path string, check func(Info) error) (*os.File, Info, error) {
	handle, info, err := p.reach(path)
	if err != nil {
		return nil, Info{}, err
	}
	defer unix.Close(handle)
	fd := -1
	if err = check(info); err == nil {
		fd, err = retry(func() (int, error) { return unix.Open(procPath(handle), unix.O_RDONLY|unix.O_CLOEXEC, 0) })
	}
	if err != nil {
		return nil, info, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), info.Path), info, nil
}

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// retry repeats a call that a signal interrupted, as happens on network file systems.
func retry(call func() (int, error)) (int, error) {
	for {
		if fd, err := call(); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// reach returns an O_PATH descriptor for what path leads to.
func (p *Policy) reach(path string) (fd int, info Info, err error) {
	if p.Mount != "" || p.Public {
		fd, info, err = p.walk(path)
	} else if fd, err = retry(func() (int, error) { return unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0) }); err == nil {
		// Only the kernel can follow a link such as /proc/PID/exe.
		if info, err = describe(fd); err == nil {
			info.Path, err = os.Readlink(procPath(fd))
		}
		if err != nil {
			_ = unix.Close(fd)
		}
	}
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG) {
		err = unix.ENOENT
	}
	if err != nil {
		return -1, Info{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, info, nil
}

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

// Real returns a path made absolute and free of links, as far as it exists.
// It asks nothing of the last component's file system, which may be a dead mount.
func Real(path string) (string, error) {
	path, err := Abs(path)
	if err != nil {
		return "", err
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		if path == "/" {
			return "", err
		}
		dir, name := filepath.Split(strings.TrimRight(path, "/"))
		parent, err := Real(dir)
		return filepath.Join(parent, name), err
	}
	defer unix.Close(fd)
	return os.Readlink(procPath(fd))
}
