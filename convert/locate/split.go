package locate

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/internal/objdwarf"
)

// skeletons lists a file's split units, and inflates little if it has none.
func skeletons(holder *candidate) ([]dwarf.Skeleton, error) {
	if !holder.Has(".debug_addr") {
		return nil, nil
	}
	if abbrev, err := holder.Section(".debug_abbrev").Bytes(); err != nil || !dwarf.MayHaveSkeletons(abbrev) {
		return nil, err
	}
	data, err := objdwarf.Load(holder.File)
	if err != nil {
		return nil, err
	}
	units := data.Skeletons()
	_, err = holder.Section(".debug_info").Bytes() // which may have ended the list early
	return units, err
}

// useSplit adds an input that holds no descriptor.
func (f *finder) useSplit(c *candidate, units []uint64) {
	defer c.discard()
	reopen, err := reopener(f.Open, c.handle)
	f.failure = cmp.Or(f.failure, err)
	f.Inputs = append(f.Inputs, Input{File: c.handle, Role: Split, Units: units, Reopen: reopen})
}

func (f *finder) findSplitFiles(binary, holder *candidate) {
	units, err := skeletons(holder)
	if f.fails(err) || len(units) == 0 {
		return // damage is for the conversion to report
	}
	taken := map[uint64]bool{}
	// take uses the first file at paths that holds any of the wanted units.
	take := func(s *search, wanted []dwarf.Skeleton, paths []string) {
		var ids []uint64
		found := s.try(func(c *candidate) error {
			split, err := objdwarf.LoadSplit(c.File)
			if err != nil {
				return err
			}
			for _, unit := range wanted {
				if !taken[unit.ID] && split.Has(unit.ID) {
					ids, taken[unit.ID] = append(ids, unit.ID), true
				}
			}
			if ids == nil {
				return errors.New("it does not match: its units are another build's")
			}
			return nil
		}, paths...)
		if found != nil {
			f.useSplit(found, ids)
		}
	}

	dir := filepath.Dir(binary.path)
	packages := &search{finder: f}
	take(packages, units, slices.Concat(
		[]string{binary.path + ".dwp", holder.path + ".dwp", strings.TrimSuffix(holder.path, ".debug") + ".dwp"},
		under(f.Roots, filepath.Base(binary.path)+".dwp"),
	))
	lacking := 0
	for _, unit := range units {
		if taken[unit.ID] {
			continue
		}
		s := &search{finder: f}
		take(s, []dwarf.Skeleton{unit}, dwoPaths(dir, unit))
		if taken[unit.ID] {
			continue
		}
		lacking++
		if lacking == 1 {
			packages.giveUp()
		}
		s.giveUp()
	}
	if lacking > 0 {
		f.Detail = PartialDWARF
		f.warnf("%d of %d split units were not found, so their code has lines but no inlined frames", lacking, len(units))
	}
}

// dwoPaths returns where the compiler wrote a .dwo file, and then ever shorter
// tails of that path beside the binary, in case the build tree has moved.
func dwoPaths(dir string, unit dwarf.Skeleton) []string {
	written := from(from(dir, unit.Dir), unit.Name)
	paths := []string{written, from(dir, unit.Name)}
	const longestTail, separator = 8, string(filepath.Separator)
	parts := strings.Split(written, separator)[1:]
	if strings.HasPrefix(written, dir+separator) {
		parts = parts[len(parts)-1:]
	}
	for i := max(0, len(parts)-longestTail); i < len(parts); i++ {
		paths = append(paths, filepath.Join(dir, filepath.Join(parts[i:]...)))
	}
	return paths
}
