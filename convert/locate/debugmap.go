package locate

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/gsymfs/gsymfs/convert/object"
)

// A mapSearch looks for the object files in a Mach-O binary's debug map.
//
// Code that only moved to other lines compiles to the same bytes, so that only a time stamp can tell an
// object from the one that was linked. But copying loses those. So a stamp that differs rules a file out if
// that is where the linker had it, or if another file beside the binary shows that stamps were kept.
type mapSearch struct {
	*finder
	binary  *candidate
	entries []object.MapEntry

	found     []foundObjects
	rebuilt   map[string]bool // by real path, since another path may lead to the same file
	stampKept bool
}

// foundObjects is an input, and whether it is taken to have lost its time stamp.
type foundObjects struct {
	Input
	stampLost bool
}

// findDebugMap adds the object files that hold a binary's DWARF, and reports whether it found any.
func (f *finder) findDebugMap(binary *candidate) bool {
	m := mapSearch{finder: f, binary: binary, entries: binary.DebugMap(), rebuilt: map[string]bool{}}
	for _, wanted := range m.entriesByPath() {
		m.findFile(wanted)
	}
	lacking := len(m.entries)
	for _, in := range m.found {
		if in.stampLost && m.stampKept {
			f.warnf("%s is ignored: %v", in.File.Name(), object.ErrOtherTime)
			continue
		}
		f.Inputs = append(f.Inputs, in.Input)
		lacking -= len(in.Units)
	}
	if lacking > 0 {
		f.warnf("%d of %d object files in the debug map were not found, so their code has no lines", lacking, len(m.entries))
	}
	switch lacking {
	case len(m.entries):
		return false
	case 0:
		f.Detail = WholeDWARF
	default:
		f.Detail = PartialDWARF
	}
	return true
}

// entriesByPath returns the numbers of the entries, with those of one archive together.
func (m *mapSearch) entriesByPath() (groups [][]uint64) {
	groupOf := map[string]int{}
	for i, entry := range m.entries {
		if _, seen := groupOf[entry.Path]; !seen {
			groupOf[entry.Path] = len(groups)
			groups = append(groups, nil)
		}
		group := &groups[groupOf[entry.Path]]
		*group = append(*group, uint64(i))
	}
	return groups
}

// findFile takes the first file that has any of some entries, which state one path.
func (m *mapSearch) findFile(wanted []uint64) {
	dir, stated := filepath.Dir(m.binary.path), m.entries[wanted[0]].Path
	paths := append([]string{from(dir, stated)}, tails(dir, from(string(filepath.Separator), stated))...)
	s := search{finder: m.finder}
	for i, path := range paths {
		if m.failure != nil || !filepath.IsAbs(path) || slices.Contains(paths[:i], path) {
			continue
		}
		found, err := m.tryFile(path, wanted, i == 0 && filepath.IsAbs(stated))
		switch {
		case isAbsent(err):
			s.absent = append(s.absent, path)
		case err != nil:
			s.reject(path, err)
		default:
			m.found = append(m.found, found)
			return
		}
	}
	s.giveUp()
}

// tryFile returns an input that holds no descriptor. A file in place is where the linker had it.
func (m *mapSearch) tryFile(path string, wanted []uint64, inPlace bool) (found foundObjects, err error) {
	handle, err := m.Open(path)
	if err != nil {
		return found, err
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil {
		return found, err
	}
	entry := &m.entries[wanted[0]]
	hasStamp := entry.Member == "" && entry.Time != 0 // a member's is in its archive
	found.stampLost = hasStamp && info.ModTime().Unix() != entry.Time
	if found.stampLost && (inPlace || m.rebuilt[handle.Name()]) {
		m.rebuilt[handle.Name()] = true
		return found, object.ErrOtherTime
	}
	found.Input = Input{File: handle, Role: Object}
	found.Units, err = m.entriesIn(handle, wanted)
	if err != nil {
		return found, err
	}
	m.stampKept = m.stampKept || hasStamp && !found.stampLost && !inPlace
	found.Reopen, err = reopener(m.Open, handle)
	return found, err
}

// entriesIn returns those of some entries whose objects a file has, and fails if there are none.
func (m *mapSearch) entriesIn(handle *os.File, wanted []uint64) (matching []uint64, err error) {
	in, err := object.OpenLinkerInput(handle, m.Arch)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	var firstErr error
	for _, i := range wanted {
		entry := &m.entries[i]
		linked, err := in.Object(m.binary.File, entry)
		switch {
		case err == nil:
			linked.Close()
			matching = append(matching, i)
		case IsTransient(err):
			return nil, err
		case entry.Member != "":
			m.warnf("%s(%s) is ignored: %v", handle.Name(), entry.Member, err)
			firstErr = errSkip
		default:
			firstErr = cmp.Or(firstErr, err)
		}
	}
	if matching == nil {
		return nil, firstErr
	}
	return matching, nil
}
