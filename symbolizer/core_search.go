package symbolizer

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
)

// findings are what this machine has of a module.
type findings struct {
	files []*moduleFile // those that are of its build, the best for lines first
	// refusal says why a file that a user would take for it is not used. It may be empty.
	refusal string
	// idMisleads means that a file has its build ID, and is another build.
	idMisleads bool
}

// A moduleSearch gathers findings from one place after another.
type moduleSearch struct {
	*coreModule
	findings
	ctx  context.Context
	seen map[string]bool // by real path
}

// A place returns paths to try.
type place func() ([]string, error)

func at(paths []string) place { return func() ([]string, error) { return paths, nil } }

// A fileTest returns nothing for a file of the module's build. For any other it says what is wrong, as "is another build".
type fileTest func(*moduleFile) string

func (m *coreModule) search(ctx context.Context) (findings, error) {
	s := &moduleSearch{coreModule: m, ctx: ctx, seen: map[string]bool{}}
	var err error
	if m.ID != "" {
		err = s.byID(m.ID, m.usualPaths())
	} else {
		err = s.byEvidence()
	}
	if err != nil {
		closeAll(s.files)
		return findings{}, err
	}
	return s.findings, nil
}

// byID goes on to the next place, which costs more, only while that could improve the answer.
func (s *moduleSearch) byID(id BuildID, likely []string) error {
	catalog := s.core.catalog
	// If the search for debug files covers the catalog, the best binary leads to the rest, and no more need be unpacked.
	isPaired := !slices.ContainsFunc(catalog.Paths(), func(path string) bool { return !s.core.symbolizer.pairer.covers(path) })
	places := []place{at(slices.Concat(catalog.singles, likely, locate.IDPaths(s.core.symbolizer.loader.DebugDirs, id)))}
	if catalog.dir == "" { // one that is listed keeps its scan, which is then the cheaper
		places = append(places, func() ([]string, error) { return s.core.pathsNamed(s.ctx, s.names()) })
	}
	if len(catalog.folders) > 0 {
		places = append(places, func() ([]string, error) {
			copies, err := catalog.ByID(id)
			if isPaired && len(copies) > 0 && copies[0].Loadable {
				copies = slices.Concat(copies[:1], slices.DeleteFunc(copies[1:], func(c Copy) bool { return c.InArchive }))
			}
			return pathsOf(copies), onlyShortage(err)
		})
	}
	test := func(f *moduleFile) string {
		switch {
		case f.isSymbolFile():
			return "does not know its binary's addresses"
		case f.id != id:
			return "is another build"
		case !s.hasLayoutOf(f):
			s.idMisleads = true
			return "has that ID, but another layout"
		}
		f.detail = s.core.symbolizer.detailOf(f)
		return ""
	}
	for _, place := range places {
		if err := s.try(place, test); err != nil {
			return err
		}
		slices.SortStableFunc(s.files, func(a, b *moduleFile) int { return cmp.Compare(b.detail, a.detail) })
		if firstWithCode(s.files) != nil && (s.files[0].detail == locate.WholeDWARF || s.core.symbolizer.pairer.hasDWARF(s.files[0])) {
			break
		}
	}
	return nil
}

// named is the place that has the files in the catalog's folders with one of the module's names.
func (s *moduleSearch) named() (paths []string, err error) {
	for _, name := range s.names() {
		copies, err := s.core.catalog.ByName(name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, pathsOf(copies)...)
	}
	return paths, nil
}

func pathsOf(copies []Copy) (paths []string) {
	for _, c := range copies {
		paths = append(paths, c.Target.Path)
	}
	return paths
}

// names returns what the module's file may be called.
func (m *coreModule) names() (names []string) {
	for _, path := range []string{m.Hint, m.Path} {
		if path != "" {
			names = append(names, filepath.Base(path))
		}
	}
	return slices.Compact(names)
}

// ownPaths returns where the process had the module.
func (m *coreModule) ownPaths() []string {
	return slices.DeleteFunc([]string{m.Hint, m.Path}, func(path string) bool { return !filepath.IsAbs(path) })
}

// usualPaths returns those, and where the module is if it was copied along with the core.
func (m *coreModule) usualPaths() []string {
	paths := m.ownPaths()
	for _, name := range m.names() {
		paths = append(paths, join(filepath.Dir(m.core.info.Path), name))
	}
	return paths
}

// try adds the files in a place that pass a test. It fails only for a shortage, or if the context ends.
func (s *moduleSearch) try(place place, test fileTest) error {
	paths, err := place()
	if err != nil {
		return err
	}
	for _, path := range paths {
		f, err := s.openOnce(path)
		if err := onlyShortage(err); err != nil {
			return err
		}
		if f == nil {
			continue
		}
		fault := test(f)
		if fault == "" {
			s.files = append(s.files, f)
			continue
		}
		if hasID := s.ID != "" && f.id == s.ID; hasID || s.refusal == "" && slices.Contains(s.names(), filepath.Base(path)) {
			s.refusal = path + " " + fault
		}
		f.close()
	}
	return nil
}

// openOnce returns nil for a file that has been tried.
func (s *moduleSearch) openOnce(path string) (*moduleFile, error) {
	handle, info, err := s.core.symbolizer.openAndKeep(path)
	if err != nil {
		return nil, err
	}
	if s.seen[info.Path] || info.Size == 0 { // as files in /proc are, where a read can block
		return nil, handle.Close()
	}
	s.seen[info.Path] = true
	return newModuleFile(path, handle, info.Identity)
}

// isAt reports whether one of some paths leads to a file.
func (s *moduleSearch) isAt(paths []string, file access.Identity) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		now, err := s.core.symbolizer.files().Stat(path)
		return err == nil && now.Identity == file
	})
}
