package symbolizer

import (
	"io/fs"
	"iter"
	"path/filepath"
	"slices"

	"github.com/gsymfs/gsymfs/internal/access"
)

// CatalogOf returns one catalog of several folders, archives and single binaries. It is
// for searching: it has no Dir to list. With no paths it is empty.
func (s *Symbolizer) CatalogOf(paths ...string) (*Catalog, error) {
	var folders, files []string
	for _, path := range paths {
		path, err := access.Abs(path)
		if err != nil {
			return nil, err
		}
		info, err := s.files().Stat(path)
		switch {
		case info.IsDir() || s.isArchive(path):
			folders = append(folders, info.Path)
		case err != nil:
			return nil, err
		default:
			files = append(files, path) // a link's name is one that a log may have
		}
	}
	c := s.newCatalog(folders...)
	if len(files) > 0 {
		c.singles, c.scans = files, new(scans)
	}
	return c, nil
}

func (s *Symbolizer) isArchive(path string) bool {
	entries, _ := s.machine.awaitEntries(filepath.Split(path)) // what cannot be read is none
	return len(entries) > 0 && entries[0].IsArchive
}

// Paths returns the folders, the archives and the single binaries that the catalog was made of.
func (c *Catalog) Paths() []string { return slices.Concat(c.folders, c.singles) }

// Walk yields every binary and .gsym file in the catalog, as its BinaryEntry: first those on disk, and
// then those of one archive after another. A folder or an archive that cannot be read is yielded as an error.
func (c *Catalog) Walk() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var archives []Entry
		for e, err := range (lister{Catalog: c}).walk() {
			switch {
			case e.IsArchive:
				archives = append(archives, e)
			case e.Kind != partEntry && !yield(e, err):
				return
			}
		}
		for _, archive := range archives {
			members, err := c.membersOf(archive.Target.Path)
			if err != nil && !yield(Entry{}, err) {
				return
			}
			for _, e := range withoutParts(members) {
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}

// membersOf returns the binaries and parts in an archive, and in all its folders.
func (c *Catalog) membersOf(archive string) (members []Entry, err error) {
	for pending := []string{archive}; len(pending) > 0; pending = pending[1:] {
		entries, err := lister{Catalog: c}.list(pending[0], false)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			switch e.Kind {
			case FolderEntry:
				pending = append(pending, e.Target.Path)
			case BinaryEntry, partEntry:
				members = append(members, e)
			}
		}
	}
	return members, nil
}

// walk yields the catalog's binaries, parts and archives, and enters no archive.
func (l lister) walk() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		w := walker{lister: l, yield: yield, seen: map[Target]bool{}, shunned: map[uint64]bool{}}
		for _, file := range l.singles {
			if !w.visitOnce(l.awaitEntries(filepath.Split(file))) {
				return
			}
		}
		for _, folder := range l.folders {
			if !w.visitTop(folder) {
				return
			}
		}
		for ; len(w.pending) > 0; w.pending = w.pending[1:] {
			dir := w.pending[0]
			if !w.visit(l.list(dir, !slices.Contains(l.folders, dir))) {
				return
			}
		}
	}
}

// A walker's methods return false once its caller has had enough.
type walker struct {
	lister
	yield   func(Entry, error) bool
	pending []string        // folders
	seen    map[Target]bool // one of the catalog's paths may lie in another
	shunned map[uint64]bool // by device
}

func (w *walker) visitTop(folder string) bool {
	info, _ := w.files().Stat(folder) // listing it meets any error
	w.shunned[info.Device] = false
	if info.IsRegular() {
		return w.visitOnce(w.awaitEntries(filepath.Split(folder)))
	}
	return w.visitOnce([]Entry{{Kind: FolderEntry, Target: Target{Path: folder}}}, nil)
}

func (w *walker) visitOnce(entries []Entry, err error) bool {
	goesOn := w.visit(entries, err)
	for _, e := range entries {
		w.seen[e.Target] = true
	}
	return goesOn
}

func (w *walker) visit(entries []Entry, err error) bool {
	if err != nil && !w.yield(Entry{}, err) {
		return false
	}
	for _, e := range entries {
		switch {
		case w.seen[e.Target]:
		case e.Kind == BinaryEntry || e.Kind == partEntry || e.IsArchive:
			if !w.yield(e, nil) {
				return false
			}
		case e.Kind == FolderEntry && !w.shuns(e.File.Device):
			w.pending = append(w.pending, e.Target.Path)
		}
	}
	return true
}

// shuns keeps a walk out of a gsymfs mount that it was not started in.
func (w *walker) shuns(device uint64) bool {
	if _, isKnown := w.shunned[device]; !isKnown {
		w.shunned[device] = access.IsTree(device)
	}
	return w.shunned[device]
}

func (c *Catalog) childrenInTime(dir string) ([]fs.DirEntry, error) {
	return inTime(c, dir, func() ([]fs.DirEntry, error) {
		// A container's root has /proc and /sys, which are vast and hold no binary.
		if c.policy().IsKernelFolder(dir) {
			return nil, nil
		}
		return c.policy().List(dir)
	})
}
