package logfilter

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A reference is how a log names a binary.
type reference struct {
	path string
	id   object.ID
	// prefixed means that path starts with whatever came before it on its line.
	prefixed bool
	bare     bool // path is only a name, and says nothing of where the file is
	deleted  bool // another file has that path now
}

// pathDelimiters are what a log's prefix can end in.
const pathDelimiters = " \t:\"'=]"

// spellings returns the paths that a reference may mean, the shortest first.
func (r reference) spellings() []string {
	if !r.prefixed {
		return []string{r.path}
	}
	const longest, mostWords = 4096, 8
	var paths []string
	for i := len(r.path) - 1; i >= max(0, len(r.path)-longest) && len(paths) < mostWords; i-- {
		if (i == 0 || strings.ContainsRune(pathDelimiters, rune(r.path[i-1]))) && r.path[i] != ' ' {
			paths = append(paths, r.path[i:])
		}
	}
	if len(paths) == 0 { // glued to a long prefix
		paths = append(paths, r.path[max(0, len(r.path)-longest):])
	}
	return paths
}

// A groupKey is the same for the references of a trace that mean one binary.
type groupKey struct {
	path string
	id   object.ID
}

func (r reference) groupKey() groupKey {
	if !r.prefixed {
		return groupKey{r.path, r.id}
	}
	return groupKey{path: r.path[strings.LastIndexAny(r.path, pathDelimiters)+1:]}
}

// name returns the file name of the binary.
func (r reference) name() string { return filepath.Base(r.groupKey().path) }

// A candidate is the copies of one build, those with the most debug data first.
type candidate []symbolizer.Copy

func (c candidate) best() *symbolizer.Copy { return &c[0] }

// loadable returns a copy that holds the code, or nil.
func (c candidate) loadable() *symbolizer.Copy {
	if i := slices.IndexFunc(c, func(found symbolizer.Copy) bool { return found.Loadable }); i >= 0 {
		return &c[i]
	}
	return nil
}

// A finder lists the builds that a reference could mean.
type finder struct {
	source *symbolizer.Catalog // nil to use the paths in the log
	engine *symbolizer.Symbolizer
	recent map[reference]*finding
}

type finding struct {
	candidates []candidate
	err        error
	// here is what this machine has at the log's path, which may well be another build.
	here    []symbolizer.Copy
	expires time.Time
}

// errAbsent is said once for a binary, and not in each of its traces.
var errAbsent = errors.New("not found")

func (f *finder) find(ref reference) *finding {
	spellings := ref.spellings()
	key := ref
	if ref.prefixed { // leave out the timestamp, where that is safe
		if i := slices.IndexFunc(spellings, func(s string) bool { return strings.HasPrefix(s, "/") || strings.HasPrefix(s, ".") }); i >= 0 {
			spellings = spellings[:i+1]
		}
		key.path = spellings[len(spellings)-1]
	}
	if known := f.recent[key]; known != nil && time.Now().Before(known.expires) {
		return known
	}
	const mostRemembered = 4096
	if len(f.recent) == mostRemembered {
		clear(f.recent)
	}
	found := &finding{}
	if !ref.bare {
		found.here = f.local(spellings...)
	}
	found.candidates, found.err = f.candidates(ref, spellings)
	for i, c := range found.candidates {
		// A source of debug files has no code, but this machine may have the same build.
		if c.loadable() == nil && c.best().ID != "" {
			found.candidates[i] = append(c, withID(found.here, c.best().ID)...)
		}
	}
	found.expires = time.Now().Add(symbolizer.Recheck)
	f.recent[key] = found
	return found
}

func withID(copies []symbolizer.Copy, id object.ID) candidate {
	return slices.DeleteFunc(slices.Clone(copies), func(c symbolizer.Copy) bool { return c.ID != id })
}

func (f *finder) candidates(ref reference, spellings []string) ([]candidate, error) {
	if copies := f.inSource(ref.id); len(copies) > 0 {
		return []candidate{copies}, nil
	}
	name, named := filepath.Base(spellings[0]), []symbolizer.Copy(nil)
	for _, path := range slices.Backward(spellings) {
		if named = f.named(ref, path); len(named) > 0 {
			name = filepath.Base(path)
			break
		}
	}
	if ref.id != "" {
		named = append(named, f.engine.InspectID(ref.id)...)
		if copies := withID(named, ref.id); len(copies) > 0 {
			return []candidate{copies}, nil
		}
	}
	switch {
	case len(named) == 0 && f.source != nil:
		return nil, fmt.Errorf("%s is %w in %s", name, errAbsent, f.source.Dir())
	case len(named) == 0:
		return nil, fmt.Errorf("%s is %w; give the folder that holds it", name, errAbsent)
	case ref.id != "":
		return nil, fmt.Errorf("the log's %s has build ID %v, but %s has %q", name, ref.id, named[0].Target.Path, named[0].ID)
	case ref.deleted:
		return nil, fmt.Errorf("%s was replaced while it ran, so its build is not known", name)
	}
	return f.byBuild(named), nil
}

func (f *finder) inSource(id object.ID) candidate {
	if f.source == nil || id == "" {
		return nil
	}
	return f.source.ByID(id)
}

// byBuild sorts files into builds, and adds the copies that go by other names.
func (f *finder) byBuild(named []symbolizer.Copy) (builds []candidate) {
	for _, file := range named {
		if i := slices.IndexFunc(builds, func(c candidate) bool { return sameBuild(*c.best(), file) }); i >= 0 {
			builds[i] = append(builds[i], file)
		} else {
			builds = append(builds, candidate{file})
		}
	}
	for i, build := range builds {
		if copies := f.inSource(build.best().ID); len(copies) > 0 {
			builds[i] = copies
		}
	}
	return builds
}

func sameBuild(a, b symbolizer.Copy) bool {
	if a.ID != "" || b.ID != "" {
		return a.ID == b.ID
	}
	return a.Target.Arch == b.Target.Arch && (a.File.Path == b.File.Path || a.DebugFile != "" && a.DebugFile == b.DebugFile)
}

// named returns the binaries that a path in the log could be. With a source, a
// file elsewhere on this machine counts only if a build ID can vouch for it:
// the log may come from a machine with another libc.
func (f *finder) named(ref reference, path string) (copies []symbolizer.Copy) {
	if f.source != nil {
		copies = f.source.ByName(filepath.Base(path))
		// A whole path that leads into the source settles which is meant.
		if here := f.local(path); len(copies) > 1 && filepath.IsAbs(path) && len(here) > 0 && access.Within(here[0].File.Path, f.source.Dir()) {
			copies = here
		}
	}
	if !ref.bare && (f.source == nil || ref.id != "") {
		copies = append(copies, f.local(path)...)
	}
	return copies
}

func (f *finder) local(paths ...string) (copies []symbolizer.Copy) {
	for _, path := range paths {
		copies = append(copies, f.engine.Inspect(path)...)
	}
	return copies
}
