// Package catalog says what a folder of binaries holds: which files count, what
// each is called in the mount, and which has a given build ID or name.
//
// It reads headers only, and converts nothing. A Catalog is safe for concurrent use.
package catalog

import (
	"cmp"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

// A Catalog describes one source folder.
type Catalog struct {
	Source string // absolute and without links
	Access *access.Policy
	Roots  []string // where debug files are sought

	scanning sync.Mutex // held for a whole scan
	index    atomic.Pointer[index]
}

// A Kind is what an entry of a mirrored folder is. Where two would have one
// name, the earlier kind wins.
type Kind uint8

// The kinds.
const (
	Folder       Kind = iota
	FolderLink        // to a folder in the source
	GSYMFile          // app.gsym
	BinaryFolder      // app
)

// An Entry is something that a mirrored folder shows.
type Entry struct {
	Name   string
	Kind   Kind
	Target resolve.Target // the file or folder that it stands for
	Info   access.Info
	given  bool         // the target is a .gsym file, which yields to a binary of its name
	stamp  access.Stamp // zero unless the target is compressed
}

// entriesFor returns what one name in a source folder shows as.
func (c *Catalog) entriesFor(dir, name string) []Entry {
	path := strings.TrimSuffix(dir, "/") + "/" + name // uncleaned, since ".." after a link leads elsewhere
	f, info, err := c.Access.Open(path)
	switch {
	case info.IsDir() && info.Path == path:
		return []Entry{{Name: name, Kind: Folder, Target: resolve.Target{Path: path}, Info: info}}
	case info.IsDir() && access.Within(info.Path, c.Source):
		return []Entry{{Name: name, Kind: FolderLink, Target: resolve.Target{Path: info.Path}, Info: info}}
	case err != nil:
		return nil
	}
	defer f.Close()
	if info.Size == 0 { // as are files in /proc, where a read can block
		return nil
	}
	var stamp access.Stamp
	arches, given := []string{""}, resolve.IsGSYM(f)
	if !given {
		arches, stamp = sniff(f)
	} else if base := strings.TrimSuffix(name, ".gsym"); strings.Trim(base, ".") != "" {
		name = base
	}
	var entries []Entry
	for _, arch := range arches {
		e := Entry{Name: name, Kind: BinaryFolder, Target: resolve.Target{Path: path, Arch: arch}, Info: info, given: given, stamp: stamp}
		if arch != "" {
			e.Name += "@" + arch
		}
		file := e
		file.Name, file.Kind = e.Name+".gsym", GSYMFile
		entries = append(entries, e, file)
	}
	return entries
}

// sniffed spares looking into a compressed file again at each lookup, which
// takes tens of milliseconds.
var sniffed, _ = lru.New[access.Stamp, []string](1 << 13) // fails only for a size below 1

// sniff returns the architectures in a file, and its stamp if it is compressed.
// Any other file's headers are read again for less than a stamp can cost.
func sniff(f *os.File) (arches []string, stamp access.Stamp) {
	if !object.IsPacked(f) {
		arches, _ = object.Sniff(f) // what cannot be read does not show
		return arches, stamp
	}
	stamp, err := access.StampOf(f)
	if err != nil {
		return nil, stamp
	}
	if arches, known := sniffed.Get(stamp); known {
		return arches, stamp
	}
	arches, err = object.Sniff(f)
	if err == nil {
		sniffed.Add(stamp, arches)
	}
	return arches, stamp
}

// winners sorts entries by name, and keeps one of each.
func winners(entries []Entry) []Entry {
	rank := func(e Entry) int {
		if e.given {
			return int(e.Kind + BinaryFolder)
		}
		return int(e.Kind)
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), rank(a)-rank(b), strings.Compare(a.Target.Path, b.Target.Path))
	})
	return slices.CompactFunc(entries, func(a, b Entry) bool { return a.Name == b.Name })
}

// List returns what a source folder shows, by name.
func (c *Catalog) List(dir string) ([]Entry, error) {
	names, err := c.Access.ReadDir(dir)
	var entries []Entry
	for _, name := range names {
		entries = append(entries, c.entriesFor(dir, name)...)
	}
	return winners(entries), err
}

// Find returns the entry that List would give a name.
func (c *Catalog) Find(dir, name string) (Entry, error) {
	folder := strings.TrimSuffix(name, ".gsym")
	sources := []string{name, folder, name + ".gsym"}
	if at := strings.LastIndexByte(folder, '@'); at > 0 {
		sources = append(sources, folder[:at])
	}
	var entries []Entry
	for _, source := range slices.Compact(sources) {
		if source != "" && source != "." && source != ".." {
			entries = append(entries, c.entriesFor(dir, source)...)
		}
	}
	for _, e := range winners(entries) {
		if e.Name == name {
			return e, nil
		}
	}
	return Entry{}, fs.ErrNotExist
}

// Walk yields every binary and .gsym file in the source, as its BinaryFolder.
// A folder that cannot be read is yielded as an error.
func (c *Catalog) Walk() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for pending := []string{c.Source}; len(pending) > 0; pending = pending[1:] {
			entries, err := c.List(pending[0])
			if err != nil && !yield(Entry{}, err) {
				return
			}
			for _, e := range entries {
				if e.Kind == Folder {
					pending = append(pending, e.Target.Path)
				} else if e.Kind == BinaryFolder && !yield(e, nil) {
					return
				}
			}
		}
	}
}

// IsGSYM reports whether the entry stands for a .gsym file rather than a binary.
func (e *Entry) IsGSYM() bool { return e.given }
