package vfs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
)

// OpenMember returns a copy of a member, named by the member's path. Read it by offset: it may share its own with others.
func (v *FS) OpenMember(info Info) (*os.File, error) {
	if info.IsDir() {
		return nil, &fs.PathError{Op: "open", Path: info.Path, Err: syscall.EISDIR}
	}
	f := v.fromCache(info.Member)
	if f == nil {
		var err error
		f, err = v.unpack(info.Member)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", info.Member.at.Path, err)
		}
	}
	defer f.Close()
	if err := setModified(f, info.Member.file.Modified); err != nil {
		return nil, err
	}
	return mmap.DupAs(f, info.Path)
}

// setModified gives a copy its member's time, by which a debug map knows its objects. It leaves
// alone one that has it, since to set it again would change the identity of a copy that is in use.
func setModified(f *os.File, seconds int64) error {
	info, err := f.Stat()
	if err != nil || seconds <= 0 || info.ModTime().Unix() == seconds {
		return err
	}
	return os.NewSyscallError("futimes", unix.Futimes(int(f.Fd()), []unix.Timeval{{Sec: seconds}, {Sec: seconds}}))
}

// Keep has the cache keep a member that is open as f, so that the next process need not unpack its archive.
// It is for a caller who reads the member itself: a conversion of it is cached anyway.
func (v *FS) Keep(f *os.File, info Info) {
	if info.Member == nil || info.Size > maxKeptSize {
		return
	}
	key := info.Member.key()
	content, _ := v.Cache.Get(v.ctx, key) // the cache has logged its error
	if content != nil {
		content.Close()
		return
	}
	v.Cache.Put(key, filepath.Base(info.Path)+" from "+filepath.Base(info.Member.at.Path), f)
}

// maxKeptSize keeps one member from pushing all conversions out of a cache of the usual size.
const maxKeptSize = 1 << 30

func (m *Member) key() pool.Key {
	return sha256.Sum256(fmt.Appendf(nil, "member %d %x %d", indexVersion, m.archive.digest, m.file.Number))
}

// fromCache returns nil for a miss. An entry that is damaged is one.
func (v *FS) fromCache(m *Member) *os.File {
	content, _ := v.Cache.Get(v.ctx, m.key()) // the cache has logged its error
	if content == nil {
		return nil
	}
	defer content.Close()
	f, _ := copyOf(io.NewSectionReader(content, 0, content.Size()), content.Size())
	return f
}

func (v *FS) unpack(m *Member) (f *os.File, err error) {
	err = v.withUnpacker(m.archive, m.at.Path, func(u *unpacker) error {
		if u.spool.has(m.file.Number) {
			f, err = u.spool.open(m.file.Number)
			return err
		}
		defer v.Unpacked(time.Now())
		f, err = u.open(m.file)
		// The pass stops short of the checksum, but it passed when these bytes were indexed.
		return cmp.Or(m.archive.stamp.Verify(u.file, u.file), err)
	})
	if err != nil {
		_ = f.Close() // it may be nil
		return nil, err
	}
	return f, nil
}

// withUnpacker lends the unpacker of an archive, which is at a path. After an error the next use gets a new one.
func (v *FS) withUnpacker(a *Archive, path string, use func(*unpacker) error) error {
	// By its identity too, since the unpacker holds one file, and a copy of that may outlive it.
	key := sha256.Sum256(fmt.Append(nil, a.digest, a.stamp.Identity))
	entry, err := v.unpackers.Get(key, func() (*unpacker, error) {
		f, err := fileid.Reopen(v.Disk.OpenFile, path, a.stamp.Identity)
		if err != nil {
			return nil, err
		}
		return newUnpacker(v.ctx, f, a.stamp.Size), nil
	})
	if err != nil {
		return err
	}
	defer entry.Release()
	v.inUse.Add(key, struct{}{})
	err = use(entry.Value())
	if err != nil {
		v.unpackers.Discard(key)
	}
	return err
}
