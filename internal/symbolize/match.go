package symbolize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/catalog"
	"github.com/gsymfs/gsymfs/internal/resolve"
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

// spellings returns the paths that a reference may mean, the shortest first.
func (r reference) spellings() []string {
	if !r.prefixed {
		return []string{r.path}
	}
	const longest, mostWords = 4096, 8
	var paths []string
	for i := len(r.path) - 1; i >= max(0, len(r.path)-longest) && len(paths) < mostWords; i-- {
		if (i == 0 || strings.ContainsRune(" \t:\"'=]", rune(r.path[i-1]))) && r.path[i] != ' ' {
			paths = append(paths, r.path[i:])
		}
	}
	if len(paths) == 0 { // glued to a long prefix
		paths = append(paths, r.path[max(0, len(r.path)-longest):])
	}
	return paths
}

// A match is the files for a reference: the one that knows the most, and one that holds the code.
type match struct {
	best, loadable resolve.Target
	id             object.ID
	err            error
	expires        time.Time
	told           bool
}

// errAbsent is said once for a binary, and not under each of its frames.
var errAbsent = errors.New("not found")

func (f *Filter) match(ref reference) *match {
	spellings := ref.spellings()
	key := ref
	if ref.prefixed { // leave out the timestamp, where that is safe
		if i := slices.IndexFunc(spellings, func(s string) bool { return strings.HasPrefix(s, "/") || strings.HasPrefix(s, ".") }); i >= 0 {
			spellings = spellings[:i+1]
		}
		key.path = spellings[len(spellings)-1]
	}
	old := f.matches[key]
	if old != nil && time.Now().Before(old.expires) {
		return old
	}
	const mostRemembered = 4096
	if len(f.matches) == mostRemembered {
		clear(f.matches)
	}
	m := &match{}
	var copies []catalog.Copy
	if copies, m.err = f.copiesOf(ref, spellings); m.err == nil {
		m.best, m.id = copies[0].Target, copies[0].ID
		if i := slices.IndexFunc(copies, func(c catalog.Copy) bool { return c.Loadable }); i >= 0 {
			m.loadable = copies[i].Target
		}
	}
	m.expires, m.told = time.Now().Add(resolve.Recheck), old != nil && old.told
	f.matches[key] = m
	return m
}

// copiesOf returns the copies of the one build that a reference means.
func (f *Filter) copiesOf(ref reference, spellings []string) ([]catalog.Copy, error) {
	if f.Catalog != nil && ref.id != "" {
		if copies := f.Catalog.ByID(ref.id); len(copies) > 0 {
			return copies, nil
		}
	}
	name, named := filepath.Base(spellings[0]), []catalog.Copy(nil)
	for _, path := range slices.Backward(spellings) {
		if named = f.named(ref, path); len(named) > 0 {
			name = filepath.Base(path)
			break
		}
	}
	if ref.id != "" {
		if copies := f.local(locate.IDPaths(f.Resolver.Roots, ref.id)...); len(copies) > 0 {
			named = append(named, copies...)
		}
		if copies := slices.DeleteFunc(slices.Clone(named), func(c catalog.Copy) bool { return c.ID != ref.id }); len(copies) > 0 {
			return copies, nil
		} else if len(named) > 0 {
			return nil, fmt.Errorf("the log's %s has build ID %v, but %s has %q", name, ref.id, named[0].Target.Path, named[0].ID)
		}
	}
	switch {
	case len(named) == 0 && f.Catalog != nil:
		return nil, fmt.Errorf("%s is %w in %s", name, errAbsent, f.Catalog.Source)
	case len(named) == 0:
		return nil, fmt.Errorf("%s is %w; give the folder that holds it", name, errAbsent)
	case ref.deleted:
		return nil, fmt.Errorf("%s was replaced while it ran, so its build is not known", name)
	}
	if i := slices.IndexFunc(named, func(c catalog.Copy) bool { return !sameBuild(c, named[0]) }); i >= 0 {
		return nil, fmt.Errorf("the name %s is ambiguous: %s and %s are different builds", name, named[0].Target.Path, named[i].Target.Path)
	}
	if f.Catalog != nil && named[0].ID != "" {
		if copies := f.Catalog.ByID(named[0].ID); len(copies) > 0 {
			return copies, nil
		}
	}
	return named, nil
}

func sameBuild(a, b catalog.Copy) bool {
	if a.ID != "" || b.ID != "" {
		return a.ID == b.ID
	}
	return a.Target.Arch == b.Target.Arch && (a.Info.Path == b.Info.Path || a.DebugFile != "" && a.DebugFile == b.DebugFile)
}

// named returns the binaries that a path in the log could be. With a source, a
// file elsewhere on this machine counts only if a build ID can vouch for it:
// the log may come from a machine with another libc.
func (f *Filter) named(ref reference, path string) (copies []catalog.Copy) {
	if f.Catalog != nil {
		copies = f.Catalog.ByName(filepath.Base(path))
		// A whole path that leads into the source settles which is meant.
		if here := f.local(path); len(copies) > 1 && filepath.IsAbs(path) && len(here) > 0 && access.Within(here[0].Info.Path, f.Catalog.Source) {
			copies = here
		}
	}
	if !ref.bare && (f.Catalog == nil || ref.id != "") {
		copies = append(copies, f.local(path)...)
	}
	return copies
}

func (f *Filter) local(paths ...string) (copies []catalog.Copy) {
	here := catalog.Catalog{Access: &f.Resolver.Access, Roots: f.Resolver.Roots}
	for _, path := range paths {
		if path, err := filepath.Abs(path); err == nil {
			copies = append(copies, here.ByPath(path)...)
		}
	}
	return copies
}

// open returns a held binary, which must still be the build that was matched.
func (f *Filter) open(ctx context.Context, m *match, target resolve.Target) (*resolve.Binary, error) {
	b, err := f.Resolver.Open(ctx, target)
	switch {
	case err != nil:
		return nil, err
	case b.Description.ID == m.id && b.Description.Arch != "" || b.Err == nil && b.Origin == resolve.Given:
		return b, nil
	}
	b.Release()
	return nil, fmt.Errorf("%s: %w", target.Path, cmp.Or(b.Err, errors.New("it has just been rebuilt")))
}
