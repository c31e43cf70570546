// Package access opens the files that gsymfs reads, by the rules of whom it serves.
//
// Paths come from directory listings and from inside binaries, so they may lead
// anywhere. Nothing here blocks on a FIFO, opens a device, or enters our own mount.
//
// A path "without links" is absolute, and means the same file to the kernel as it
// does here. For a file under another process's root it starts with /proc/PID/root,
// the one link that it keeps; see package procroot.
package access

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/internal/fileid"
)

// A Policy says which files exist. The zero Policy allows all that the process may read.
type Policy struct {
	// Mount is our own mount point, without links. A server that reads through
	// its own mount can deadlock, so everything under it counts as absent.
	Mount string
	// MountDevice is that mount's device number, by which it is known in other places and namespaces.
	MountDevice uint64
	// Public makes absent whatever is not readable by everyone, lies behind a
	// folder that not everyone can search, or is reached by a link that leads out of Roots.
	Public bool
	Roots  []string // without links
}

// An Identity is what stat says of a file's content. It can miss a write; a [Stamp]
// cannot. The zero Identity is no file's.
type Identity = fileid.Identity

// Info describes what a path leads to.
type Info struct {
	Identity
	Path string // absolute and without links
	Mode uint32 // as in stat
	// former is where a deleted or hidden file was, if only a link in /proc leads to it now.
	former string
}

// IsDir reports whether it is a folder.
func (i Info) IsDir() bool { return i.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsRegular reports whether it is an ordinary file.
func (i Info) IsRegular() bool { return i.Mode&unix.S_IFMT == unix.S_IFREG }

func describe(fd int) (Info, error) {
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	return Info{Identity: fileid.FromStat(&st), Mode: st.Mode}, err
}

// fileSystemOf returns the magic number of a file's file system, or 0.
func fileSystemOf(fd int) uint32 {
	var st unix.Statfs_t
	_ = unix.Fstatfs(fd, &st) // those that matter here always answer
	return uint32(st.Type)
}

// Stat describes what path leads to.
func (p *Policy) Stat(path string) (Info, error) {
	fd, info, err := p.reach(path)
	if err == nil {
		_ = unix.Close(fd)
	}
	return info, err
}

// Lstat returns the identity of a file, or of a link itself. It heeds no policy, and so
// serves only to recognise a file that has been opened under one before.
func Lstat(path string) (Identity, error) {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	return fileid.FromStat(&st), err
}

// IsKernelFolder reports whether path leads into procfs or sysfs.
func (p *Policy) IsKernelFolder(path string) bool {
	fd, _, err := p.reach(path)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	kind := fileSystemOf(fd)
	return kind == unix.PROC_SUPER_MAGIC || kind == unix.SYSFS_MAGIC
}

var errNotRegular = errors.New("not a regular file")

// Open opens a regular file, and names it by its absolute path without links.
// One that has lost its path is named for where it was, since its debug files may still be there.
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
func (p *Policy) ReadDir(path string) (names []string, err error) {
	children, err := p.List(path)
	for _, child := range children {
		names = append(names, child.Name())
	}
	return names, err
}

// List is ReadDir with each name's type, as the folder records it.
func (p *Policy) List(path string) ([]fs.DirEntry, error) {
	dir, _, err := p.open(path, func(info Info) error {
		switch {
		case info.IsRegular():
			return &PastFileError{Path: path, File: info}
		case !info.IsDir():
			return unix.ENOTDIR
		case p.Public && info.Mode&everyoneReads != everyoneReads:
			return unix.EACCES
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(0)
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
	err = check(info)
	if err == nil {
		fd, err = reopen(handle, info)
	}
	if err != nil {
		return nil, info, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), cmp.Or(info.former, info.Path)), info, nil
}

// reopen opens for reading the file that an O_PATH descriptor has.
func reopen(handle int, info Info) (int, error) {
	const flags = unix.O_RDONLY | unix.O_CLOEXEC
	fd, err := retry(func() (int, error) { return unix.Open(procPath(handle), flags, 0) })
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	// Without /proc there is only the path, which may lead elsewhere by now.
	fd, err = retry(func() (int, error) {
		return unix.Open(info.Path, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	})
	if err != nil {
		return -1, err
	}
	if now, err := describe(fd); err != nil || now.Device != info.Device || now.Inode != info.Inode {
		_ = unix.Close(fd)
		return -1, unix.ESTALE
	}
	return fd, nil
}

var errNoProc = errors.New("/proc cannot be read")

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// retry repeats a call that a signal interrupted, as happens on network file systems.
func retry(call func() (int, error)) (int, error) {
	for {
		if fd, err := call(); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// A PastFileError is the absence of a path that takes a regular file for a folder. The file may be an archive.
type PastFileError struct {
	Path string
	File Info
	Rest string // what follows the file in the path
}

// Identity returns one that differs if the file does, or the rest of the path, which links may have a say in.
func (e *PastFileError) Identity() Identity {
	identity := e.File.Identity
	identity.Inode ^= xxh3.HashString(e.Rest)
	return identity
}

func (e *PastFileError) Error() string { return unix.ENOENT.Error() }
func (e *PastFileError) Unwrap() error { return unix.ENOENT }

// reach returns an O_PATH descriptor for what path leads to.
func (p *Policy) reach(path string) (int, Info, error) {
	fd, info, err := p.resolve(anchored(path))
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG) {
		err = unix.ENOENT
	}
	if err != nil {
		return -1, Info{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, info, nil
}

// resolve leaves to the kernel, which is quicker, what it would resolve as walk does.
func (p *Policy) resolve(path string) (int, Info, error) {
	if p.Mount != "" || p.Public {
		return p.walk(path)
	}
	fd, resolved, err := resolvePlain(path)
	if errors.Is(err, unix.ENOENT) {
		return -1, Info{}, err
	}
	if err != nil {
		return p.walk(path)
	}
	info, err := describe(fd)
	if err != nil {
		_ = unix.Close(fd)
		return -1, Info{}, err
	}
	info.Path = resolved
	return fd, info, nil
}

// resolvePlain returns an O_PATH descriptor and a path without links. It fails
// at a link such as /proc/PID/root, without /proc, and before Linux 5.6.
func resolvePlain(path string) (fd int, resolved string, err error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	fd, err = unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return -1, "", err
	}
	resolved, err = os.Readlink(procPath(fd))
	if err != nil {
		_ = unix.Close(fd)
		return -1, "", errNoProc
	}
	return fd, resolved, nil
}
