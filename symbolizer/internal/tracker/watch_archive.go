package tracker

import (
	"errors"
	"fmt"
	"os"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/fileid"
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
	Path   string       // without links
	Stamp  access.Stamp // zero if there is none
	Inside string       // the rest of a path that goes on past it
}

// Note is Open for a caller who needs only to know what is on disk. It unpacks nothing, and
// stamps no file twice. It fails if a path no longer leads where it did, or cannot tell.
func (w *Watch) Note(path string) (DiskFile, error) {
	info, err := w.files.Disk.Stat(path)
	identity := identityOf(info, err)
	if was, seen := w.paths[path]; seen && was.Identity != identity {
		return DiskFile{}, fileid.ErrChanged
	}
	past, isEntered := errors.AsType[*access.PastFileError](err)
	if isEntered {
		w.note(path, access.Stamp{Identity: identity})
		file, err := w.Note(past.File.Path)
		file.Inside = past.Rest
		return file, err
	}
	stamp, seen := w.paths[path]
	if !seen {
		var f *os.File
		f, stamp, err = w.openStamped(path)
		_ = f.Close() // it may be nil
		w.note(path, stamp)
	}
	if locate.IsTransient(err) {
		return DiskFile{}, err
	}
	return DiskFile{Path: info.Path, Stamp: stamp}, nil
}
