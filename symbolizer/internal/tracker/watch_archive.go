package tracker

import (
	"errors"
	"fmt"
	"os"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
)

// ErrInArchive is how a quick watch refuses a member. It ends a search for debug files, which would otherwise go on without it.
var ErrInArchive = fmt.Errorf("it is in an archive, and so %w quickly", locate.ErrUnreadable)

// openMember goes on from where the disk has stopped. It notes the archive, so that to look again unpacks nothing.
func (w *Watch) openMember(stopped error) (*os.File, error) {
	info, err := w.files.Enter(stopped)
	if err != nil {
		return nil, err
	}
	if w.shunsArchives {
		return nil, ErrInArchive
	}
	archive := info.Member.ArchiveStamp()
	w.note(info.Member.ArchivePath(), archive)
	f, err := w.files.OpenMember(info)
	if err != nil {
		return nil, err
	}
	stamp, err := access.StampOfScratch(f)
	if err != nil {
		_ = f.Close() // read-only
		return nil, err
	}
	w.opened[f] = openedFile{stamp: stamp, info: info, onDisk: archive.Identity}
	w.hasMembers = true
	return f, nil
}

// HasMembers reports whether any file that came from Open was in an archive.
func (w *Watch) HasMembers() bool { return w.hasMembers }

// IsMember reports whether one such file was.
func (w *Watch) IsMember(f *os.File) bool { return w.opened[f].info.Member != nil }

// Keep is [vfs.FS.Keep] for a file that came from Open.
func (w *Watch) Keep(f *os.File) { w.files.Keep(f, w.opened[f].info) }

// A DiskFile is what a path leads to or into.
type DiskFile struct {
	*os.File
	Stamp     access.Stamp
	IsEntered bool // the path goes on past it
}

// OpenOnDisk is Open, but for a path into an archive it opens the archive.
func (w *Watch) OpenOnDisk(path string) (DiskFile, error) {
	f, stamp, err := w.openStamped(path)
	w.note(path, stamp)
	past, isEntered := errors.AsType[*access.PastFileError](err)
	if isEntered {
		f, stamp, err = w.openStamped(past.File.Path)
		w.note(past.File.Path, stamp)
	}
	return DiskFile{f, stamp, isEntered}, err
}
