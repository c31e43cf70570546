package symbolizer

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/internal/procmaps"
)

// ofBinary returns a mapping, or if it is one of an archive, that of the library in it.
func (s *Symbolizer) ofBinary(m *Mapping) *Mapping {
	if m.Offset == 0 || m.Deleted || m.ID != "" { // no member starts an archive
		return m
	}
	onDisk := *m
	onDisk.Path = m.ordinaryPath()
	if !s.isArchive(onDisk.Path) || s.checkMapped(&onDisk) != nil {
		return m
	}
	return cmp.Or(s.inMember(m, onDisk.Path), m)
}

// inMember returns the mapping as one of the library that lies uncompressed at its offset into
// an archive, as Android maps one from an APK. It returns nil if there is no such library.
func (s *Symbolizer) inMember(m *Mapping, archive string) *Mapping {
	top, err := s.files().Stat(archive + "/.")
	if err != nil || top.Member == nil {
		return nil
	}
	name, start, ok := top.Member.StoredAt(int64(m.Offset))
	if !ok {
		return nil
	}
	inside := *m
	inside.Path = join(archive, name)
	inside.Name = join(cmp.Or(m.Name, m.Path), name)
	inside.Offset -= uint64(start)
	inside.file = procmaps.FileID{} // that is the archive's
	inside.process = ""
	return &inside
}

// WithMembers returns the maps with each mapping of an archive made one of the library in it. The archive
// is the one at the mapping's path, or else the catalog's of that name, unless several of those disagree.
func (c *Catalog) WithMembers(maps Maps) Maps {
	maps = slices.Clone(maps)
	for i := range maps {
		m := &maps[i]
		*m = *c.symbolizer.ofBinary(m)
		choices := c.membersMappedBy(m)
		differs := func(other Mapping) bool { return other.Name != choices[0].Name || other.Offset != choices[0].Offset }
		if len(choices) > 0 && !slices.ContainsFunc(choices, differs) {
			*m = choices[0]
		}
	}
	return maps
}

func (c *Catalog) membersMappedBy(m *Mapping) (choices []Mapping) {
	name := filepath.Base(cmp.Or(m.Name, m.Path))
	if m.Deleted || !strings.Contains(name, ".") || strings.Contains(name, ".so") { // which spares most maps a scan
		return nil
	}
	for _, a := range c.currentScan().archives {
		if a.Name != name || m.CheckFile(a.File) != nil {
			continue
		}
		if inside := c.symbolizer.inMember(m, a.Target.Path); inside != nil {
			choices = append(choices, *inside)
		}
	}
	return choices
}
