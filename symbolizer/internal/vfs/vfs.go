// Package vfs opens files by paths that may lead through an archive, as pkg.deb/usr/bin/app does.
//
// An archive is unpacked once for its index: the binaries and debug files in it, each with its summary,
// and the links to them. The cache keeps that index by the archive's digest, so that stat and list unpack
// nothing from then on. To open a member is to copy it into a file without a name. An archive
// that is in use keeps its members unpacked on disk, since most can be read only from their start.
//
// An archive inside an archive is not entered. An FS is safe for concurrent use.
package vfs

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/archive"
	"github.com/gsymfs/gsymfs/internal/stall"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
	"github.com/gsymfs/gsymfs/symbolizer/internal/store"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// Config is what an FS works with.
type Config struct {
	Disk     *access.Policy // which files exist outside of archives
	Cache    store.Cache
	Digester *store.Digester
	Log      *slog.Logger
	Unpacked func(start time.Time) // told each time that bytes had to come from an archive
}

// An FS is the files on disk, and those in the archives among them.
type FS struct {
	Config
	ctx context.Context

	archives  *lru.Cache[access.Identity, *Archive]
	opening   stall.Group[access.Identity]
	unpackers pool.Pool[*unpacker]
	inUse     *lru.Cache[pool.Key, struct{}] // the keys of the latest, since the pool's own bounds give way to a burst
}

// maxUnpackers bounds the descriptors and the decoders of the archives that are not being read just now.
const maxUnpackers = 16

// New returns an FS that stops unpacking when ctx ends.
func New(ctx context.Context, config Config) *FS {
	archives, _ := lru.New[access.Identity, *Archive](256) // fails only for a size below 1
	v := &FS{Config: config, ctx: ctx, archives: archives}
	v.inUse, _ = lru.NewWithEvict(maxUnpackers, func(key pool.Key, _ struct{}) { v.unpackers.Discard(key) })
	return v
}

// Close frees what is unpacked. Members that are open stay so.
func (v *FS) Close() { v.unpackers.Close() }

// Info describes what a path leads to. For a member, the identity follows from its archive's.
type Info struct {
	access.Info
	Member *Member // nil on disk
}

// A Member is a file or a folder in an archive.
type Member struct {
	summary.File
	Linked bool // the last name in its path is that of a link

	archive *Archive
	at      access.Info // the archive's file
	name    string      // without links; empty for the top
	file    indexedFile
}

// ArchivePath returns the path, without links, of the archive that holds the member.
func (m *Member) ArchivePath() string { return m.at.Path }

// ArchiveStamp returns the stamp of the very content that the member is part of.
func (m *Member) ArchiveStamp() access.Stamp { return m.archive.stamp }

// Stat describes what a path leads to. An archive itself is a regular file.
func (v *FS) Stat(path string) (Info, error) {
	info, err := v.Disk.Stat(path)
	if err != nil {
		return v.Enter(err)
	}
	return Info{Info: info}, nil
}

// Open opens a regular file, and names it by its absolute path without links.
func (v *FS) Open(path string) (*os.File, Info, error) { return v.OpenThrough(v.Disk.Open(path)) }

// OpenThrough is Open, given what the disk has made of the path.
func (v *FS) OpenThrough(f *os.File, onDisk access.Info, err error) (*os.File, Info, error) {
	if !StoppedAtFile(err) {
		return f, Info{Info: onDisk}, err
	}
	info, err := v.Enter(err)
	if err != nil {
		return nil, Info{}, err
	}
	f, err = v.OpenMember(info)
	return f, info, err
}

// OpenFile is Open without the description.
func (v *FS) OpenFile(path string) (*os.File, error) {
	f, _, err := v.Open(path)
	return f, err
}

// ReadDir returns the names in a folder or an archive, in no order.
func (v *FS) ReadDir(path string) ([]string, error) {
	names, err := v.Disk.ReadDir(path)
	if err == nil {
		return names, nil
	}
	folder, err := v.Enter(err)
	if err != nil {
		return nil, err
	}
	for name := range folder.Children() {
		names = append(names, name)
	}
	return names, nil
}

// IsOnDisk reports whether a path does not lead into an archive.
func (v *FS) IsOnDisk(path string) bool {
	_, err := v.Disk.Stat(path)
	return !StoppedAtFile(err)
}

// StoppedAtFile reports whether an error of the disk's is for a path that goes on past a file, which may be an archive.
func StoppedAtFile(err error) bool {
	_, ok := errors.AsType[*access.PastFileError](err)
	return ok
}

// Enter follows a path on from the file at which the disk has stopped with an error. It returns that
// error if the file is no archive. A caller with a timeout for the disk calls it outside of that.
func (v *FS) Enter(stopped error) (Info, error) {
	past, ok := errors.AsType[*access.PastFileError](stopped)
	if !ok {
		return Info{}, stopped
	}
	a, err := v.archiveAt(past.File)
	switch {
	case err != nil:
		return Info{}, err
	case a == nil:
		return Info{}, stopped
	case a.Fault != "":
		return Info{}, &ArchiveError{Path: past.File.Path, Reason: a.Fault}
	}
	info, ok := a.stat(past.File, past.Rest)
	switch {
	case ok:
		return info, nil
	case slices.ContainsFunc(strings.Split(past.Rest, "/"), archive.HasName):
		err = noMemberError("an archive inside an archive is not opened")
	default:
		err = noMemberError("the archive has no binary by that name")
	}
	return Info{}, &fs.PathError{Op: "open", Path: past.Path, Err: err}
}

// ExplainArchive returns what to tell someone who took an archive for a binary, or nil for a path that leads to none.
func (v *FS) ExplainArchive(path string) error {
	top, err := v.Stat(path + "/.")
	if _, isDamaged := errors.AsType[*ArchiveError](err); isDamaged {
		return err
	}
	if err != nil || top.Member == nil || !top.IsDir() {
		return nil //nolint:nilerr // it is no archive
	}
	if name := top.Member.archive.largestBinary(); name != "" {
		return notBinaryError("it is an archive; name a binary in it, such as " + name)
	}
	return notBinaryError("it is an archive, and has no binary in it")
}

type notBinaryError string

func (e notBinaryError) Error() string { return string(e) }
func (notBinaryError) Unwrap() error   { return object.ErrNotBinary }

// A noMemberError is ENOENT in other words, since an index has only what may be of use.
type noMemberError string

func (e noMemberError) Error() string { return string(e) }
func (noMemberError) Unwrap() error   { return syscall.ENOENT }

// An ArchiveError says why an archive's content cannot be used.
type ArchiveError struct{ Path, Reason string }

func (e *ArchiveError) Error() string {
	return "the archive " + e.Path + " cannot be read: " + e.Reason
}
