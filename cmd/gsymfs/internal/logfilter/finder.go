package logfilter

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A candidate is the copies of one build, those with the most debug data first.
type candidate []symbolizer.Copy

func (c candidate) best() *symbolizer.Copy { return &c[0] }

// loadable returns a copy that holds the code, or nil.
func (c candidate) loadable() *symbolizer.Copy {
	for i := range c {
		if c[i].Loadable {
			return &c[i]
		}
	}
	return nil
}

// loadedPath returns the path of a copy with the code, or else of the best.
func (c candidate) loadedPath() string { return cmp.Or(c.loadable(), c.best()).Target.Path }

// A finder lists the builds that a reference could mean.
type finder struct {
	engine      *symbolizer.Symbolizer
	catalog     *symbolizer.Catalog // nil to use the paths in the log
	libraryDirs func() []string
	recent      *simplelru.LRU[reference, *searchResult]
}

// A searchResult is what a reference led to.
type searchResult struct {
	candidates []candidate
	err        error // why there is none
	// doubtful means that no binary has the log's name, which missing says. The candidates are others that it may mean.
	doubtful  bool
	missing   error
	atLogPath []symbolizer.Copy // what this machine has at the log's path, which may well be another build
	expires   time.Time
}

// errMissing means that no binary has the name that the log gives.
var errMissing = errors.New("not found")

// maxRemembered bounds what is kept about the binaries of a log, which may never end.
const maxRemembered = 4096

func newLRU[K comparable, V any](size int) *simplelru.LRU[K, V] {
	cache, _ := simplelru.NewLRU[K, V](size, nil) // it fails only for a size below 1
	return cache
}

func newFinder(f *Filter) *finder {
	libraryDirs := func() []string { return nil }
	if f.LibraryDirs != nil {
		libraryDirs = sync.OnceValue(f.LibraryDirs)
	}
	recent := newLRU[reference, *searchResult](maxRemembered)
	return &finder{engine: f.Symbolizer, catalog: f.Catalog, libraryDirs: libraryDirs, recent: recent}
}

// holds reports whether a file is one that was given, and not merely on this machine.
func (f *finder) holds(file *symbolizer.Copy) bool {
	if f.catalog == nil || file == nil {
		return file == nil // only the machine's code is ever sought
	}
	isIn := func(root string) bool {
		return access.Within(file.Target.Path, root) || access.Within(file.File.Path, root)
	}
	return slices.ContainsFunc(f.catalog.Paths(), isIn)
}

// where names what is searched.
func (f *finder) where() string {
	if f.catalog == nil {
		return "the PATHs"
	}
	return strings.Join(f.catalog.Paths(), ", ")
}

// find trusts a result for as long as the engine trusts what it knows of a path.
func (f *finder) find(ref reference) *searchResult {
	paths := ref.possiblePaths()
	// A word that starts with "/" or "." surely starts the path. To drop the prefix
	// before it keeps a timestamp from making every line a new search.
	if i := slices.IndexFunc(paths, func(path string) bool { return hasAnyPrefix(path, "/", ".") }); i >= 0 {
		paths = paths[:i+1]
	}
	ref.path = paths[len(paths)-1]

	result, known := f.recent.Get(ref)
	if !known || !time.Now().Before(result.expires) {
		s := search{finder: f}
		result = s.run(ref, paths)
		result.expires = time.Now().Add(symbolizer.Recheck)
		f.recent.Add(ref, result)
	}
	return result
}

// copiesOf returns every copy of the build that is at a target.
func (f *finder) copiesOf(target symbolizer.Target, id symbolizer.BuildID) (candidate, error) {
	s := search{finder: f}
	copies := s.inCatalog(id)
	if copies.loadable() == nil {
		isOther := func(c symbolizer.Copy) bool { return c.ID != id || c.Target.Arch != target.Arch }
		copies = append(copies, slices.DeleteFunc(s.check(f.engine.Inspect(target.Path)), isOther)...)
	}
	if s.shortage == nil && len(copies) == 0 {
		return nil, fmt.Errorf("%s: %w", target.Path, errRebuilt)
	}
	return copies, s.shortage
}

// A search reads straight through and keeps its first shortage, after which it has no
// result: the file that it missed may be the one that the log means.
type search struct {
	*finder
	shortage error
}

func (s *search) check(copies []symbolizer.Copy, err error) []symbolizer.Copy {
	if !errors.Is(err, symbolizer.ErrPassedOver) { // which has been logged, and must cost no other build its answer
		s.shortage = cmp.Or(s.shortage, err)
	}
	return copies
}

func (s *search) run(ref reference, paths []string) *searchResult {
	result := &searchResult{}
	if !ref.nameOnly {
		for _, path := range paths {
			result.atLogPath = append(result.atLogPath, s.check(s.engine.Inspect(ref.local(path)))...)
		}
	}
	result.candidates, result.err = s.candidates(ref, paths)
	if errors.Is(result.err, errMissing) && ref.id == "" && !ref.deleted {
		s.addDoubtful(result, filepath.Base(paths[0]))
	}
	if s.shortage != nil {
		return &searchResult{err: s.shortage}
	}
	for i, c := range result.candidates {
		// A folder of debug files has no code, but this machine may have the same build.
		if id := c.best().ID; id != "" && c.loadable() == nil {
			onMachine := slices.Concat(result.atLogPath, s.systemLibraries(filepath.Base(paths[0])))
			result.candidates[i] = append(c, withID(onMachine, id)...)
		}
	}
	return result
}

// addDoubtful looks further for a binary that is missing. The log may come from a machine with
// another libc, so what this machine has answers only if the trace proves it.
func (s *search) addDoubtful(result *searchResult, name string) {
	files := slices.Concat(s.otherVersions(name), result.atLogPath, s.systemLibraries(name))
	if len(files) > 0 {
		result.candidates, result.doubtful = s.groupByBuild(files), true
		result.missing, result.err = result.err, nil
	}
}

func withID(copies []symbolizer.Copy, id symbolizer.BuildID) candidate {
	return slices.DeleteFunc(slices.Clone(copies), func(c symbolizer.Copy) bool { return c.ID != id })
}

func (s *search) candidates(ref reference, paths []string) ([]candidate, error) {
	if copies := s.inCatalog(ref.id); len(copies) > 0 {
		return []candidate{copies}, nil
	}
	name, files := s.byLongestPath(ref, paths)
	if ref.id != "" {
		files = append(files, s.check(s.engine.InspectID(ref.id))...)
		if copies := withID(slices.Concat(files, s.systemLibraries(name)), ref.id); len(copies) > 0 {
			return []candidate{copies}, nil
		}
	}
	if ref.path == "" {
		name = "the build " + ref.id.String()
	}
	switch {
	case len(files) == 0 && s.catalog != nil:
		return nil, fmt.Errorf("%s is %w in %s", name, errMissing, s.where())
	case len(files) == 0:
		return nil, fmt.Errorf("%s is %w; give the folder that holds it", name, errMissing)
	case ref.id != "":
		return nil, fmt.Errorf("the log's %s has build ID %v, but %s has %q", name, ref.id, files[0].Target.Path, files[0].ID)
	case ref.deleted:
		return nil, fmt.Errorf("%s was replaced while it ran, so its build is not known", name)
	}
	return s.groupByBuild(files), nil
}

func (s *search) inCatalog(id symbolizer.BuildID) candidate {
	if s.catalog == nil || id == "" {
		return nil
	}
	return s.check(s.catalog.ByID(id))
}

// byLongestPath returns the binaries for the longest of the paths that has any, and the name to call them by.
func (s *search) byLongestPath(ref reference, paths []string) (name string, files []symbolizer.Copy) {
	for _, path := range slices.Backward(paths) {
		if files := s.byPath(ref, path); len(files) > 0 {
			return filepath.Base(path), files
		}
	}
	return filepath.Base(paths[0]), nil
}

// byPath returns the binaries that a path in the log could be. With a catalog, a
// file elsewhere on this machine counts here only if a build ID can vouch for it.
func (s *search) byPath(ref reference, path string) []symbolizer.Copy {
	var files []symbolizer.Copy
	if s.catalog != nil {
		files = s.inCatalogByPath(path)
	}
	if !ref.nameOnly && (s.catalog == nil || ref.id != "") {
		files = append(files, s.check(s.engine.Inspect(ref.local(path)))...)
	}
	return files
}

// inCatalogByPath goes by the file name, unless the whole path leads to one of several files with that name.
func (s *search) inCatalogByPath(path string) []symbolizer.Copy {
	files := s.check(s.catalog.ByName(filepath.Base(path)))
	if len(files) <= 1 || !filepath.IsAbs(path) {
		return files
	}
	atPath := s.check(s.engine.Inspect(path))
	if len(atPath) > 0 && s.holds(&atPath[0]) {
		return atPath
	}
	return files
}

// groupByBuild sorts files into builds, and adds the copies that go by other names.
func (s *search) groupByBuild(files []symbolizer.Copy) []candidate {
	var builds []candidate
	for _, file := range files {
		i := slices.IndexFunc(builds, func(c candidate) bool { return sameBuild(*c.best(), file) })
		if i < 0 {
			builds = append(builds, candidate{file})
		} else {
			builds[i] = append(builds[i], file)
		}
	}
	for i, build := range builds {
		if copies := s.inCatalog(build.best().ID); len(copies) > 0 {
			builds[i] = copies
		}
	}
	return builds
}

func sameBuild(a, b symbolizer.Copy) bool {
	if a.ID != "" || b.ID != "" {
		return a.ID == b.ID
	}
	sameFile := a.File.Path == b.File.Path
	sameDebugFile := a.DebugFile != "" && a.DebugFile == b.DebugFile
	return a.Target.Arch == b.Target.Arch && (sameFile || sameDebugFile)
}
