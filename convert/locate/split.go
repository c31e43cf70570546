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

// useSplit adds an input that holds no descriptor.
func (f *finder) useSplit(c *candidate, units []uint64) {
	defer c.discard()
	reopen, err := reopener(f.Open, c.handle)
	f.failure = cmp.Or(f.failure, err)
	f.Inputs = append(f.Inputs, Input{File: c.handle, Role: Split, Units: units, Reopen: reopen})
}

// findSplitFiles looks for a .dwp package, and then for the .dwo file of each unit that is left.
func (f *finder) findSplitFiles(binary, holder *candidate) {
	units, err := objdwarf.Skeletons(holder.File)
	if f.fails(err) || len(units) == 0 {
		return // damage is for the conversion to report
	}
	taken := map[uint64]bool{}
	packages := &search{finder: f}
	packages.takeUnits(units, taken, f.dwpPaths(binary.path, holder.path))

	lacking := 0
	for _, unit := range units {
		if taken[unit.ID] {
			continue
		}
		s := &search{finder: f}
		s.takeUnits([]dwarf.Skeleton{unit}, taken, dwoPaths(filepath.Dir(binary.path), unit))
		if taken[unit.ID] {
			continue
		}
		if lacking == 0 {
			packages.giveUp()
		}
		s.giveUp()
		lacking++
	}
	if lacking > 0 {
		f.Detail = PartialDWARF
		f.warnf("%d of %d split units were not found, so their code has lines but no inlined frames", lacking, len(units))
	}
}

// takeUnits uses the first file at paths that holds any wanted unit that is not yet taken.
func (s *search) takeUnits(wanted []dwarf.Skeleton, taken map[uint64]bool, paths []string) {
	var ids []uint64
	holdsAny := func(c *candidate) error {
		split, err := objdwarf.LoadSplit(c.File)
		if err != nil {
			return err
		}
		for _, unit := range wanted {
			if !taken[unit.ID] && split.Has(unit.ID) {
				taken[unit.ID] = true
				ids = append(ids, unit.ID)
			}
		}
		if ids == nil {
			return errors.New("it does not match: its units are another build's")
		}
		return nil
	}
	if found := s.try(holdsAny, paths...); found != nil {
		s.useSplit(found, ids)
	}
}

// dwpPaths returns where a package may be: where the caller says, beside the binary, beside its debug file, or in a root.
func (f *finder) dwpPaths(binary, holder string) []string {
	binary = strings.TrimSuffix(binary, " (deleted)") // as /proc names a program that still runs
	return slices.Concat(
		[]string{f.DWP}, // which is passed over if it is empty
		[]string{binary + ".dwp", holder + ".dwp", strings.TrimSuffix(holder, ".debug") + ".dwp"},
		under(f.Roots, filepath.Base(binary)+".dwp"),
	)
}

// dwoPaths returns where the compiler wrote a .dwo file, and then where it may have moved.
func dwoPaths(dir string, unit dwarf.Skeleton) []string {
	written := from(from(dir, unit.Dir), unit.Name)
	moved := tails(dir, written)
	if strings.HasPrefix(written, dir+string(filepath.Separator)) {
		moved = moved[len(moved)-1:]
	}
	return append([]string{written, from(dir, unit.Name)}, moved...)
}

// tails returns ever shorter tails of an absolute path under dir, in case a build tree has moved there.
func tails(dir, path string) (paths []string) {
	const longest = 8
	parts := strings.Split(path, string(filepath.Separator))[1:]
	for i := max(0, len(parts)-longest); i < len(parts); i++ {
		paths = append(paths, filepath.Join(dir, filepath.Join(parts[i:]...)))
	}
	return paths
}
