package symbolizer

import (
	"cmp"
	"errors"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// A pairer finds the other files of a build, anywhere in the debug folders but the system's, whose layout is known.
type pairer struct {
	symbolizer *Symbolizer
	roots      []*Catalog // one for each folder, archive or file
	// catalogs returns those of the roots that are not in a gsymfs mount, whose .build-id/ has all that a search would find.
	catalogs func() []*Catalog
}

func newPairer(s *Symbolizer, debugDirs []string) pairer {
	p := pairer{symbolizer: s}
	system, _ := access.Real(locate.DefaultRoot) // it fails only for a relative path
	for _, path := range debugDirs {
		if path != system {
			p.roots = append(p.roots, s.newCatalog(path))
		}
	}
	p.catalogs = sync.OnceValue(func() []*Catalog {
		return slices.DeleteFunc(slices.Clone(p.roots), func(c *Catalog) bool {
			info, err := s.policy.Stat(c.folders[0])
			return err == nil && access.IsTree(info.Device)
		})
	})
	return p
}

// covers reports whether a path lies where the pairer searches.
func (p *pairer) covers(path string) bool {
	return slices.ContainsFunc(p.catalogs(), func(c *Catalog) bool { return c.covers(path) })
}

func (c *Catalog) covers(path string) bool {
	return slices.ContainsFunc(c.Paths(), func(top string) bool { return access.Within(path, top) })
}

// seek yields each file once.
func (p *pairer) seek(q quest) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		seen := map[Target]bool{}
		for _, c := range p.catalogsFor(q.from) {
			for e, err := range c.seek(q) {
				if (err != nil || !seen[e.Target]) && !yield(e, err) {
					return
				}
				seen[e.Target] = true
			}
		}
	}
}

// catalogsFor returns where to search from a path, the nearest first.
func (p *pairer) catalogsFor(path string) []*Catalog {
	var near, far []*Catalog
	for _, c := range p.catalogs() {
		if c.covers(path) {
			near = append(near, c)
		} else {
			far = append(far, c)
		}
	}
	_, err := p.symbolizer.policy.Stat(path)
	past, isMember := errors.AsType[*access.PastFileError](err)
	holdsFolder := func(c *Catalog) bool { return c.covers(filepath.Dir(past.File.Path)) }
	if !isMember || slices.ContainsFunc(near, holdsFolder) {
		return slices.Concat(near, far)
	}
	family := p.symbolizer.newCatalog(p.familyOf(past.File.Path)...)
	return slices.Insert(far, 0, family) // it has all that the near ones do
}

// familyOf returns an archive, and those beside it that start with the same word, as its debug package does.
// They are all that is searched for an archive that was named by itself: its folder may hold anything.
func (p *pairer) familyOf(archive string) []string {
	family := []string{archive}
	firstWord := func(name string) string {
		return name[:len(name)-len(strings.TrimLeftFunc(name, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }))]
	}
	dir, own := filepath.Split(archive)
	names, _ := p.symbolizer.policy.ReadDir(dir) // a folder that cannot be listed has none
	slices.Sort(names)
	for _, name := range names {
		if name != own && firstWord(name) == firstWord(own) && p.symbolizer.isArchive(dir+name) {
			family = append(family, dir+name)
		}
	}
	return family
}

func debugQuest(search locate.Query) quest {
	wants := func(s summary.Slice) bool { return s.Format == search.Format && s.ServesBinary() }
	return quest{from: search.Binary, id: search.ID, name: search.Name, wants: wants, idIsWeak: search.IDIsWeak}
}

// hasDWARF reports whether a file of a module seems to have its DWARF somewhere. It opens none.
func (p *pairer) hasDWARF(f *moduleFile) bool {
	if f.headers == nil {
		return false
	}
	wants := func(s summary.Slice) bool {
		return s.ID == f.id && s.Format == f.headers.Format && s.Detail == locate.WholeDWARF
	}
	for _, err := range p.seek(quest{from: f.handle.Name(), id: f.id, wants: wants}) {
		return err == nil
	}
	return false
}

// Candidates implements [source.Pairer].
func (p *pairer) Candidates(search locate.Query) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		q := debugQuest(search)
		if q.idIsWeak { // a nearer file of another format is this release's own, and so rules out the rest
			q.wants = summary.Slice.ServesBinary
		}
		var other string
		for e, err := range p.seek(q) {
			switch {
			case err == nil && other != "" && q.isNearer(other, e.Target.Path):
				return
			case err == nil && e.slice.Format != search.Format:
				other = cmp.Or(other, e.Target.Path)
			case !yield(e.Target.Path, err):
				return
			}
		}
	}
}

// HasMore implements [source.Pairer].
func (p *pairer) HasMore(search locate.Query, tried []string) bool {
	q := debugQuest(search)
	return slices.ContainsFunc(p.catalogs(), func(c *Catalog) bool { return c.mayHaveMore(q, tried) })
}
