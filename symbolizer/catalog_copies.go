package symbolizer

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/shortage"
)

// A Copy is a file of some build, and how well it can answer. Lists of copies start with
// those that have the most debug data, and of those with the loadable ones.
type Copy struct {
	Entry
	ID        BuildID
	Loadable  bool   // it holds the code, unlike a debug-only or .gsym file
	DebugFile string // the file that a debugger should read; empty for a .gsym, PDB or Breakpad file
	// DebugFileInArchive means that no other program can open that path.
	DebugFileInArchive bool

	detail locate.Detail
}

// Inspect returns the binaries in the file at a path, from their headers: one, or one for each
// slice of a fat file. As in a [Catalog], there are none if the file is absent or no binary.
func (s *Symbolizer) Inspect(path string) ([]Copy, error) {
	path, err := access.Abs(path)
	if err != nil {
		return nil, onlyShortage(err)
	}
	entries, err := s.machine.awaitEntries(filepath.Split(path))
	if err != nil {
		return nil, onlyShortage(err)
	}
	return s.machine.inspect(slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind != BinaryEntry }))
}

// InspectID returns the copies of a build that the debug folders have under its ID.
func (s *Symbolizer) InspectID(id BuildID) (copies []Copy, err error) {
	for _, path := range locate.IDPaths(s.loader.DebugDirs, id) {
		found, err := s.Inspect(path)
		if err != nil {
			return nil, err
		}
		copies = append(copies, withID(found, id)...)
	}
	return copies, nil
}

func withID(copies []Copy, id BuildID) []Copy {
	return slices.DeleteFunc(copies, func(c Copy) bool { return c.ID != id })
}

// inspect reads the entries afresh, since they may have changed since the scan.
func (c *Catalog) inspect(entries []Entry) (copies []Copy, err error) {
	for _, e := range entries {
		found, err := c.inspectOne(e, len(entries) > 1)
		if shortage.Is(err) {
			return nil, err
		}
		if err == nil {
			copies = append(copies, found)
		}
	}
	slices.SortStableFunc(copies, func(a, b Copy) int { return cmp.Compare(b.score(), a.score()) })
	c.pair(copies)
	return copies, nil
}

func (c *Copy) score() int {
	if c.slice.Format.IsSymbolFile() { // its addresses need not be link-time ones
		return -1
	}
	if c.Loadable {
		return 2*int(c.detail) + 1
	}
	return 2 * int(c.detail)
}

// pair puts a loadable copy first if the best has no code, and the search for debug files will lead from the one to the other.
func (c *Catalog) pair(copies []Copy) {
	i := slices.IndexFunc(copies, func(c Copy) bool { return c.Loadable && c.ID == copies[0].ID })
	if i <= 0 || copies[0].ID == "" || !copies[0].slice.ServesBinary() || !c.symbolizer.pairer.covers(copies[0].Target.Path) {
		return
	}
	loadable := copies[i]
	loadable.detail = copies[0].detail
	if best := copies[0]; best.DebugFile != "" {
		loadable.DebugFile, loadable.DebugFileInArchive = best.DebugFile, best.DebugFileInArchive
	}
	copy(copies[1:], copies[:i])
	copies[0] = loadable
}

// inspectOne reads only the headers of a file that has its own DWARF, unless it has rivals.
// To rank those takes a search for split units, and so a pass over the DWARF. It unpacks no archive.
func (c *Catalog) inspectOne(e Entry, hasRivals bool) (Copy, error) {
	if e.InArchive {
		return copyOf(e, e.File.Path), nil
	}
	f, info, err := c.openInTime(e.Target.Path)
	if err != nil {
		return Copy{}, err
	}
	defer f.Close()
	if _, err := e.reread(f, info.Identity); err != nil {
		return Copy{}, err
	}
	switch {
	case e.IsGSYM || e.slice.Format.IsSymbolFile() || !hasRivals && e.slice.Detail == locate.WholeDWARF:
		return copyOf(e, info.Path), nil
	case object.IsPacked(f):
		return c.locatePacked(e)
	}
	return c.locate(e, f, info.Path, c.openFileInTime)
}

// copyOf goes by the summary of an entry, which has a real path.
func copyOf(e Entry, realPath string) Copy {
	c := Copy{Entry: e, ID: e.slice.ID, Loadable: e.slice.IsLoadable(), detail: e.slice.Detail}
	if !e.IsGSYM && !e.slice.Format.IsSymbolFile() {
		c.DebugFile, c.DebugFileInArchive = realPath, e.InArchive
	}
	return c
}

// locate searches for the debug files of an entry, which is open as f and has a real path.
func (c *Catalog) locate(e Entry, f *os.File, realPath string, open func(path string) (*os.File, error)) (Copy, error) {
	options := c.symbolizer.loader.LocateOptions(e.Target.Arch, open)
	options.Elsewhere = nil // its rivals are what that would find
	found, err := locate.Find(f, options)
	if err != nil {
		return Copy{}, err
	}
	defer found.Close()
	debugFile := found.DebugFile().Name()
	if found.DebugFile() == f {
		debugFile = realPath // which still leads to a program that was deleted while it ran
	}
	return Copy{Entry: e, ID: found.ID, Loadable: !found.DebugOnly, DebugFile: debugFile, detail: found.Detail}, nil
}
