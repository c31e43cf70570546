package symbolizer

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/archive"
	"github.com/gsymfs/gsymfs/internal/stall"
	"github.com/gsymfs/gsymfs/symbolizer/internal/vfs"
)

// A Catalog says what a folder of binaries holds, with its sub-folders and archives: which files count, what each
// is called, and which has a given build ID or name. It converts nothing, and reads only headers, for which it must unpack each archive once.
//
// A file that cannot be read is left out, unless the cause is a lack of descriptors or memory, which is an error.
// Make one with [Symbolizer.Catalog].
type Catalog struct {
	symbolizer *Symbolizer
	dir        string   // empty unless it has just one folder
	folders    []string // all that it has, and its archives
	singles    []string // the binaries that it has beside those

	calls  stall.Group[string] // by path
	scans  *scans
	packed packedCopies
}

// RealSource returns the path without links of a folder or an archive, and refuses anything else.
func RealSource(path string) (string, error) {
	f, info, err := new(access.Policy).Open(path)
	if err != nil {
		return access.RealDir(path)
	}
	defer f.Close()
	if isArchive, _ := archive.Is(f, path); !isArchive { // what cannot be read is none
		return "", fmt.Errorf("%s: the source must be a folder or an archive", path)
	}
	return info.Path, nil
}

// Catalog returns the catalog of a folder or an archive, and reads nothing in it yet.
// To have the folder searched for debug files too, see [Options.WithDebugDirs].
func (s *Symbolizer) Catalog(dir string) (*Catalog, error) {
	dir, err := RealSource(dir)
	if err != nil {
		return nil, err
	}
	if s.policy.Public {
		if _, err := s.policy.List(dir); err != nil && !vfs.StoppedAtFile(err) {
			return nil, fmt.Errorf("the source %s cannot be shown to all users: not everyone can read it, or search the folders above it", dir)
		}
	}
	c := s.newCatalog(dir)
	c.dir = dir
	return c, nil
}

// newCatalog returns one that shares its scans with the search for debug files, if that has the same folder.
func (s *Symbolizer) newCatalog(folders ...string) *Catalog {
	for _, searched := range s.pairer.roots {
		if slices.Equal(searched.folders, folders) && len(searched.singles) == 0 {
			return &Catalog{symbolizer: s, folders: folders, scans: searched.scans}
		}
	}
	return &Catalog{symbolizer: s, folders: folders, scans: new(scans)}
}

// Dir returns the catalog's folder, as an absolute path without links. It is empty for one from [Symbolizer.CatalogOf].
func (c *Catalog) Dir() string { return c.dir }

func (c *Catalog) policy() *access.Policy { return &c.symbolizer.policy }

func (c *Catalog) files() *vfs.FS { return c.symbolizer.files() }

// List returns the entries of one of the catalog's folders, by name.
// The folder is [Catalog.Dir], or the target of a FolderEntry. An archive may fail with an [*ArchiveError].
func (c *Catalog) List(dir string) ([]Entry, error) {
	entries, err := lister{Catalog: c}.list(dir, false)
	return asListed(entries), err
}

// Find returns the entry that [Catalog.List] would give a name, or [fs.ErrNotExist].
func (c *Catalog) Find(dir, name string) (Entry, error) {
	if !isName(name) {
		return Entry{}, fs.ErrNotExist
	}
	entries, err := c.awaitEntries(dir, name)
	if err != nil {
		return Entry{}, err
	}
	if len(entries) > 0 && entries[0].Kind <= FolderLinkEntry {
		return entries[0], nil // no file can win over it
	}
	for _, other := range filesBehind(name) {
		if other == name || !isName(other) {
			continue
		}
		found, err := lister{Catalog: c}.entriesFor(dir, other, c.policy().Open)
		if err != nil {
			return Entry{}, err
		}
		entries = append(entries, found...)
	}
	for _, e := range asListed(onePerName(entries)) {
		if e.Name == name {
			return e, nil
		}
	}
	return Entry{}, fs.ErrNotExist
}

// filesBehind returns the names of the files that could have an entry with a name.
func filesBehind(name string) []string {
	binary := strings.TrimSuffix(name, ".gsym")
	files := []string{binary, name + ".gsym"}
	if at := strings.LastIndexByte(binary, '@'); at > 0 {
		files = append(files, binary[:at])
	}
	return files
}

func isName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}
