package symbolizer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// An EntryKind is what an [Entry] is. Where two would have one name, the earlier kind wins.
type EntryKind uint8

// The kinds of entry. Each binary has a GSYMEntry and a BinaryEntry.
const (
	FolderEntry     EntryKind = iota // or an archive
	FolderLinkEntry                  // a link to a folder in the catalog
	GSYMEntry                        // "app.gsym"
	BinaryEntry                      // "app", or "app@arm64" for a slice of a fat file
	CoreEntry                        // a core file, for [Symbolizer.OpenCore]; searches and walks pass over it
	partEntry                        // debug data that is no binary; only a search by ID meets it
)

// An Entry is a name in a folder of a catalog.
type Entry struct {
	Name   string
	Kind   EntryKind
	Target Target // the file or folder that it stands for
	File   File   // zero for a folder that does not answer
	// IsGSYM means that the target is a .gsym file, which yields to a binary of its name.
	IsGSYM bool
	// IsArchive marks the FolderEntry of an archive, and InArchive all that is in one.
	IsArchive, InArchive bool

	slice  summary.Slice
	unread bool // the slice says nothing yet
}

// HasCode reports whether an entry from [Catalog.Entries] is a binary that holds its code, unlike a debug file.
func (e *Entry) HasCode() bool { return e.slice.IsLoadable() }

// A File is what a path led to at one moment.
type File struct {
	Path          string // absolute and without links
	Device, Inode uint64
	Size          int64
	Changed       time.Time // its ctime, since cp -p sets the mtime back
}

func fileOf(info access.Info) File {
	return File{Path: info.Path, Device: info.Device, Inode: info.Inode, Size: info.Size, Changed: time.Unix(0, info.Changed)}
}

// fileEntries returns the entries for a file, given one that has its name, target and file.
func fileEntries(e Entry, holds summary.File) (entries []Entry) {
	switch holds.Kind {
	case summary.Archive:
		if !e.InArchive {
			e.Kind, e.IsArchive = FolderEntry, true
			entries = []Entry{e}
		}
	case summary.Core:
		e.Kind = CoreEntry
		entries = []Entry{e}
	case summary.Part:
		e.Kind, e.slice = partEntry, holds.Slices[0]
		entries = []Entry{e}
	case summary.GSYM:
		e.Name, e.IsGSYM = gsymBase(e.Name), true
		entries = binaryEntries(e, holds)
	case summary.Binary:
		entries = binaryEntries(e, holds)
	}
	return entries
}

func binaryEntries(e Entry, holds summary.File) (entries []Entry) {
	for _, slice := range holds.Slices {
		binary := e
		binary.Kind = BinaryEntry
		binary.Target.Arch = slice.Name
		binary.slice, binary.unread = slice, holds.Unread
		if slice.Name != "" {
			binary.Name += "@" + slice.Name
		}
		gsym := binary
		gsym.Kind = GSYMEntry
		gsym.Name += ".gsym"
		entries = append(entries, binary, gsym)
	}
	return entries
}

// gsymBase returns the name of the binary that a GSYM file stands for. It is never empty, "." or "..".
func gsymBase(name string) string {
	base := strings.TrimSuffix(name, ".gsym")
	if strings.Trim(base, ".") == "" {
		return name
	}
	return base
}

// onePerName sorts entries by name, and keeps the one that wins each.
func onePerName(entries []Entry) []Entry {
	rank := func(e Entry) EntryKind {
		if e.IsGSYM {
			return e.Kind + BinaryEntry
		}
		return e.Kind
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(rank(a), rank(b)), strings.Compare(a.Target.Path, b.Target.Path))
	})
	return slices.CompactFunc(entries, func(a, b Entry) bool { return a.Name == b.Name })
}

func withoutParts(entries []Entry) []Entry {
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind == partEntry })
}

// asListed drops what depends on how much has been read, so that two listings of one file are equal.
func asListed(entries []Entry) []Entry {
	for i := range entries {
		entries[i].slice, entries[i].unread = summary.Slice{}, false
	}
	return withoutParts(entries)
}
