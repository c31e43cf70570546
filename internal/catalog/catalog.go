// Package catalog says what a folder of binaries holds: which files count, what
// each is called in the mount, and which has a given build ID or name.
//
// It reads headers only, and converts nothing. A Catalog is safe for concurrent use.
package catalog

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/resolve"
	"github.com/gsymfs/gsymfs/internal/stall"
)

// A Catalog describes one source folder.
type Catalog struct {
	Source string // absolute and without links
	Access *access.Policy
	Roots  []string // where debug files are sought
	// Timeout, if set, is how long one folder or link may hold up the others.
	// What has not answered by then is left out of scans until it does.
	Timeout time.Duration

	calls    stall.Group[string] // by path
	scanning sync.Mutex          // held for a whole scan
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
	stamp  access.Stamp // only the identity, unless the target is compressed
}

// join does not clean a path, since ".." after a link leads elsewhere than the text suggests.
func join(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

// entriesFor returns what one name in a source folder shows as. Its only error is [stall.ErrTimeout].
func (c *Catalog) entriesFor(dir, name string, open opener) ([]Entry, error) {
	path := join(dir, name)
	f, info, err := open(path)
	switch {
	case errors.Is(err, stall.ErrTimeout):
		return nil, err
	case info.IsDir() && info.Path == path:
		return []Entry{{Name: name, Kind: Folder, Target: resolve.Target{Path: path}, Info: info}}, nil
	case info.IsDir() && access.Within(info.Path, c.Source):
		return []Entry{{Name: name, Kind: FolderLink, Target: resolve.Target{Path: info.Path}, Info: info}}, nil
	case f == nil:
		return nil, nil
	}
	defer f.Close()
	return fileEntries(f, info, path, name), nil
}

func fileEntries(f *os.File, info access.Info, path, name string) []Entry {
	if info.Size == 0 { // as are files in /proc, where a read can block
		return nil
	}
	stamp := access.Stamp{Identity: info.Identity}
	arches, given := []string{""}, resolve.IsGSYM(f)
	if !given {
		arches, stamp = sniff(f, info.Identity)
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
	children, err := c.Access.List(dir)
	return c.entriesOf(dir, children, c.Access.Open), err
}

// entriesOf returns what a folder's children show as. Its folders and links may
// lead to another file system, so the timeout always holds for those.
func (c *Catalog) entriesOf(dir string, children []fs.DirEntry, openRegular opener) []Entry {
	var entries []Entry
	for _, child := range children {
		open := c.openInTime
		if child.Type().IsRegular() {
			open = openRegular
		}
		found, err := c.entriesFor(dir, child.Name(), open)
		if err != nil && child.Type().IsRegular() {
			break // the folder itself has stalled
		}
		if err != nil {
			found = c.stalledEntries(dir, child)
		}
		entries = append(entries, found...)
	}
	return winners(entries)
}

// Find returns the entry that List would give a name.
func (c *Catalog) Find(dir, name string) (Entry, error) {
	if !isName(name) {
		return Entry{}, fs.ErrNotExist
	}
	folder := strings.TrimSuffix(name, ".gsym")
	others := []string{folder, name + ".gsym"}
	if at := strings.LastIndexByte(folder, '@'); at > 0 {
		others = append(others, folder[:at])
	}
	entries := c.awaitEntries(dir, name)
	if len(entries) > 0 && entries[0].Kind <= FolderLink {
		return entries[0], nil // no file can win over it
	}
	for _, other := range others {
		if other != name && isName(other) {
			found, _ := c.entriesFor(dir, other, c.Access.Open) // no timeout, so no error
			entries = append(entries, found...)
		}
	}
	for _, e := range winners(entries) {
		if e.Name == name {
			return e, nil
		}
	}
	return Entry{}, fs.ErrNotExist
}

func isName(name string) bool { return name != "" && name != "." && name != ".." }

// IsGSYM reports whether the entry stands for a .gsym file rather than a binary.
func (e *Entry) IsGSYM() bool { return e.given }
