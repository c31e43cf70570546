package symbolizer

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/shortage"
	"github.com/gsymfs/gsymfs/internal/stall"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
	"github.com/gsymfs/gsymfs/symbolizer/internal/vfs"
)

// A lister turns the names in a catalog's folders into entries. It is for one goroutine.
type lister struct {
	*Catalog
	known summaries // from an earlier scan
	met   summaries // gathers those that last, for the next scan; nil if this is none
}

// summaries holds what files are, for as long as their identities last.
type summaries map[access.Identity]summary.File

// list returns a folder's entries. If it is bounded, it gives up on a folder that does not answer.
func (l lister) list(dir string, bounded bool) ([]Entry, error) {
	list, open := l.policy().List, l.policy().Open
	if bounded {
		list, open = l.childrenInTime, l.openInTime
	}
	children, err := list(dir)
	if vfs.StoppedAtFile(err) {
		folder, err := l.files().Enter(err)
		if err != nil {
			return nil, err
		}
		return l.memberEntries(dir, folder), nil
	}
	entries, entriesErr := l.entriesOf(dir, children, open)
	return entries, cmp.Or(err, entriesErr)
}

func (l lister) memberEntries(dir string, folder vfs.Info) (entries []Entry) {
	for name, member := range folder.Children() {
		entries = append(entries, l.entriesForMember(dir, name, member)...)
	}
	return onePerName(entries)
}

// entriesOf returns the entries for a folder's children. Its folders and links may
// lead to another file system, so the timeout always holds for those.
func (l lister) entriesOf(dir string, children []fs.DirEntry, openRegular opener) ([]Entry, error) {
	entries := make([]Entry, 0, 2*len(children)) // growing it doubled the peak memory for 100,000 binaries
	for _, child := range children {
		open := l.openInTime
		if child.Type().IsRegular() {
			open = openRegular
			if found, isKnown := l.knownEntries(dir, child.Name()); isKnown {
				entries = append(entries, found...)
				continue
			}
		}
		found, err := l.entriesFor(dir, child.Name(), open)
		if shortage.Is(err) {
			return nil, err
		}
		if err != nil && child.Type().IsRegular() {
			break // the folder itself has stalled
		}
		if err != nil {
			found = l.stalledEntries(dir, child)
		}
		entries = append(entries, found...)
	}
	return onePerName(entries), nil
}

// knownEntries spares opening a file that an earlier scan has read. A change of its permissions changes its identity too.
func (l lister) knownEntries(dir, name string) ([]Entry, bool) {
	if len(l.known) == 0 {
		return nil, false
	}
	path := join(dir, name)
	identity, _ := inTime(l.Catalog, path, func() (access.Identity, error) { return access.Lstat(path) }) // opening it meets the error
	holds, isKnown := l.known[identity]
	if !isKnown {
		return nil, false
	}
	return l.entriesForFile(path, name, access.Info{Identity: identity, Path: path}, sketch{holds, true}), true
}

// entriesFor returns the entries for one name in a folder. It fails only for a
// shortage, with [stall.ErrTimeout], or with an [*ArchiveError] for the archive that the folder is in.
func (l lister) entriesFor(dir, name string, open opener) ([]Entry, error) {
	path := join(dir, name)
	f, info, err := open(path)
	switch {
	case errors.Is(err, stall.ErrTimeout) || shortage.Is(err):
		return nil, err
	case vfs.StoppedAtFile(err):
		return l.entriesPast(dir, name, err)
	case access.InStore(info.Path) || info.IsDir() && slices.Contains(l.symbolizer.hidden, info.Path):
		_ = f.Close() // it may be nil
		return nil, nil
	case info.IsDir():
		return l.folderEntries(Entry{Name: name, Target: Target{Path: path}, File: fileOf(info)}, info.Path != path), nil
	case f == nil:
		return nil, nil
	}
	defer f.Close()
	if info.Size == 0 { // as are files in /proc, where a read can block
		return nil, nil
	}
	holds, err := glance(f, info.Identity)
	if err != nil {
		return nil, onlyShortage(err)
	}
	return l.entriesForFile(path, name, info, holds), nil
}

func (l lister) entriesForFile(path, name string, info access.Info, holds sketch) []Entry {
	if holds.lasting && l.met != nil {
		l.met[info.Identity] = holds.File
	}
	return fileEntries(Entry{Name: name, Target: Target{Path: path}, File: fileOf(info)}, holds.File)
}

// entriesPast is entriesFor where the disk has stopped at a file.
func (l lister) entriesPast(dir, name string, stopped error) ([]Entry, error) {
	member, err := l.files().Enter(stopped)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return l.entriesForMember(dir, name, member), nil
}

func (l lister) entriesForMember(dir, name string, info vfs.Info) []Entry {
	e := Entry{Name: name, Target: Target{Path: join(dir, name)}, File: fileOf(info.Info), InArchive: true}
	if info.IsDir() {
		return l.folderEntries(e, info.Member.Linked)
	}
	return fileEntries(e, info.Member.File)
}

// folderEntries has none for a link that leads out of the catalog.
func (l lister) folderEntries(e Entry, isLink bool) []Entry {
	if !isLink {
		return []Entry{e}
	}
	if l.dir == "" || !access.Within(e.File.Path, l.dir) {
		return nil
	}
	e.Kind, e.Target.Path = FolderLinkEntry, e.File.Path
	return []Entry{e}
}

// join does not clean a path, since ".." after a link leads elsewhere than the text suggests.
func join(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }
