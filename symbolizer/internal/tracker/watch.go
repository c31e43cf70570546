package tracker

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/symbolizer/internal/vfs"
)

// A Watch is every path that one load opened or sought, and what was there.
// The load fills it, on one goroutine, and after that it never changes.
type Watch struct {
	files    *vfs.FS
	stamp    func(*os.File) (access.Stamp, error)
	paths    map[string]access.Stamp // zero for a path with nothing to read
	opened   map[*os.File]openedFile
	checked  time.Time // since when every path is known to have been as stamped
	expires  time.Time // zero for never
	outdated []func() bool

	hasMembers    bool
	shunsArchives bool
}

type openedFile struct {
	stamp  access.Stamp
	info   vfs.Info        // for a member
	onDisk access.Identity // its own, or its archive's
}

// NewWatch returns an empty Watch for a load that starts now.
func NewWatch(files *vfs.FS) *Watch {
	return &Watch{
		files:   files,
		stamp:   access.StampOf,
		paths:   map[string]access.Stamp{},
		opened:  map[*os.File]openedFile{},
		checked: time.Now(),
	}
}

// NewQuickWatch returns a Watch that goes by identities alone. It spares a file that was just
// written a checksum or a writeback, and so may miss a write: nothing that lasts may rest on it.
// It opens no member of an archive either, and fails with [ErrInArchive].
func NewQuickWatch(files *vfs.FS) *Watch {
	w := NewWatch(files)
	w.shunsArchives = true
	w.stamp = func(f *os.File) (access.Stamp, error) {
		identity, err := fileid.Of(f)
		return access.Stamp{Identity: identity}, err
	}
	return w
}

// Open opens a regular file, and notes what the path led to, even if that was nothing.
func (w *Watch) Open(path string) (*os.File, error) {
	f, stamp, err := w.openStamped(path)
	w.note(path, stamp)
	if vfs.StoppedAtFile(err) {
		return w.openMember(err)
	}
	if err == nil {
		w.opened[f] = openedFile{stamp: stamp, onDisk: stamp.Identity}
	}
	return f, err
}

func (w *Watch) note(path string, stamp access.Stamp) {
	if _, seen := w.paths[path]; !seen {
		w.paths[path] = stamp
	}
}

// Stamp returns the stamp that a file got when it was opened, or a new one for a download.
func (w *Watch) Stamp(f *os.File) (access.Stamp, error) {
	if opened, ok := w.opened[f]; ok {
		return opened.stamp, nil
	}
	return access.StampOf(f)
}

// Has reports whether a file came from Open.
func (w *Watch) Has(f *os.File) bool {
	_, ok := w.opened[f]
	return ok
}

// OnDisk returns the identity of a file that came from Open, or of the archive that it is in. It is zero for a download.
func (w *Watch) OnDisk(f *os.File) access.Identity { return w.opened[f].onDisk }

// Paths returns every path that was opened or sought, sorted.
func (w *Watch) Paths() []string { return slices.Sorted(maps.Keys(w.paths)) }

// Identity returns that of the file to which a path led, or zero for none.
func (w *Watch) Identity(path string) access.Identity { return w.paths[path].Identity }

// ExpireAfter ends the value's life after a time at the latest, whatever its files do.
// With 0, it answers only those callers who are already waiting.
func (w *Watch) ExpireAfter(life time.Duration) {
	if end := time.Now().Add(life); !w.expired(end) {
		w.expires = end
	}
}

// ExpireWhen ends the value's life once a condition holds, which is tested whenever its files are looked at.
func (w *Watch) ExpireWhen(outdated func() bool) { w.outdated = append(w.outdated, outdated) }

func (w *Watch) isOutdated() bool {
	return slices.ContainsFunc(w.outdated, func(holds func() bool) bool { return holds() })
}

// Confirm reports whether the paths still lead to the same files. A load calls it
// last, since what took long may be out of date already.
func (w *Watch) Confirm() bool {
	now := time.Now()
	if !w.SameFiles() {
		return false
	}
	w.checked = now
	return true
}

func (w *Watch) expired(now time.Time) bool { return !w.expires.IsZero() && !now.Before(w.expires) }

// SameFiles reports whether every path leads to a file of the same identity. It reads none.
func (w *Watch) SameFiles() bool {
	for path, was := range w.paths {
		if IdentityAt(w.files.Disk, path) != was.Identity {
			return false
		}
	}
	return true
}

// sameContent is SameFiles, and also reads the files whose identity could miss a write.
func (w *Watch) sameContent() bool {
	if !w.SameFiles() {
		return false
	}
	for path, was := range w.paths {
		if was.Settled() {
			continue
		}
		f, now, err := w.openStamped(path)
		if err != nil {
			return false
		}
		_ = f.Close() // read-only
		if now != was {
			return false
		}
	}
	return true
}

// openStamped returns a stamp even with an error, since a file that cannot be read may become readable.
func (w *Watch) openStamped(path string) (*os.File, access.Stamp, error) {
	f, info, err := w.files.Disk.Open(path)
	if err != nil {
		return nil, access.Stamp{Identity: identityOf(info, err)}, err
	}
	stamp, err := w.stamp(f)
	if err != nil {
		_ = f.Close() // read-only
		return nil, stamp, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return f, stamp, nil
}

// IdentityAt returns the identity that a Watch would note for a path now.
func IdentityAt(policy *access.Policy, path string) access.Identity {
	return identityOf(policy.Stat(path))
}

// identityOf ignores folders and devices, whose times change for other reasons.
func identityOf(info access.Info, err error) access.Identity {
	if past, ok := errors.AsType[*access.PastFileError](err); ok {
		return past.Identity()
	}
	if !info.IsRegular() {
		return access.Identity{}
	}
	return info.Identity
}
