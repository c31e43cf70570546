package locate

import (
	"path/filepath"
	"slices"
	"strings"
)

// findSupplement looks for the file of shared DWARF that dwz made, if holder links to one.
func (f *finder) findSupplement(holder *candidate) {
	link, err := holder.SupplementLink()
	f.tolerate(err)
	if link.Path == "" {
		return
	}
	check := func(c *candidate) error {
		// The ID may be in the same section as a link.
		if _, err := c.SupplementLink(); IsTransient(err) {
			return err
		}
		if id := c.SupplementID(); id != link.ID || id == "" {
			return mismatch(id, link.ID)
		}
		return nil
	}
	dir, base := filepath.Dir(holder.path), filepath.Base(link.Path)
	// The link holds the path that the file had when installed, and a package
	// may since have been unpacked anywhere.
	_, underDWZ, _ := strings.Cut(link.Path, ".dwz/")
	paths := slices.Concat([]string{from(dir, link.Path), filepath.Join(dir, base)}, IDPaths(f.Roots, link.ID))
	if underDWZ != "" {
		paths = append(paths, under(f.Roots, filepath.Join(".dwz", underDWZ))...)
	}
	if filepath.IsAbs(link.Path) {
		paths = append(paths, under(f.Roots, link.Path)...)
	}
	s := search{finder: f}
	found := s.try(check, paths...)
	if found == nil {
		found = s.elsewhere(check, holder, link.ID, holder.Format)
	}
	if found == nil {
		found = s.fetch(check, link.ID)
	}
	if found == nil {
		s.giveUp()
		f.Detail = PartialDWARF
		f.warnf("the supplementary debug file %s was not found, so some inlined functions have no name", link.Path)
		return
	}
	found.Close()
	f.use(found, Supplement)
}
