package breakpad

import (
	"cmp"
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
)

// A table holds the FILE or the INLINE_ORIGIN records, by ascending number.
type table []entry

type entry struct {
	number uint32
	path   gsym.FileID   // of a FILE
	name   gsym.StringID // of an INLINE_ORIGIN
	old    bool          // it is an INLINE_ORIGIN in the form of 2021, which has a file number
	offset int
}

// newTable takes over entries. A number that is defined in two ways counts as not defined.
func newTable(entries []entry, all *damage) table {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.number, b.number), a.offset-b.offset) })
	t := entries[:0]
	for len(entries) > 0 {
		first, n, agreed := entries[0], 1, true
		for ; n < len(entries) && entries[n].number == first.number; n++ {
			if again := entries[n]; again.path != first.path || again.name != first.name {
				all.add(damage{faults: []fault{{again.offset, "defines a number again, so neither definition is used"}}})
				agreed = false
			}
		}
		if agreed {
			t = append(t, first)
		}
		entries = entries[n:]
	}
	return t
}

// find returns the entry with a number, or nil.
func (t table) find(number uint32) *entry {
	// Most files count from 0 and leave no gaps.
	if uint64(number) < uint64(len(t)) && t[number].number == number {
		return &t[number]
	}
	i, found := slices.BinarySearchFunc(t, number, func(e entry, number uint32) int { return cmp.Compare(e.number, number) })
	if !found {
		return nil
	}
	return &t[i]
}

// A survey is what the first pass finds in a part of the file.
type survey struct {
	paths, origins []entry
	bounds         []int // its first line that needs none before it, if any does; the second pass can start there
	modules        []int // its MODULE records
	damage         damage
}

func (f *file) survey(from, to int) (s survey) {
	for l := range lines(f.data, from, to) {
		switch l.kind {
		case kindFile:
			e := entry{number: l.decimal(), path: f.builder.File(l.name()), offset: l.offset}
			s.paths = s.define(s.paths, e, l)
		case kindOrigin:
			e := entry{number: l.decimal(), old: skipOriginFile(l), offset: l.offset}
			e.name = f.name(l)
			s.origins = s.define(s.origins, e, l)
		case kindFunc, kindStack:
			if s.bounds == nil {
				s.bounds = []int{l.offset}
			}
		case kindModule:
			s.modules = append(s.modules, l.offset)
		default:
		}
	}
	return s
}

func (s *survey) define(entries []entry, e entry, l *line) []entry {
	if l.bad {
		s.damage.note(l.offset, "is ignored: its number is damaged")
		return entries
	}
	return append(entries, e)
}

// skipOriginFile moves past the file number of an old INLINE_ORIGIN, and reports whether there was one.
func skipOriginFile(l *line) bool {
	ahead := *l
	if !ahead.accept(noFile) {
		ahead.decimal()
	}
	if ahead.bad || len(ahead.rest) == 0 {
		return false
	}
	*l = ahead
	return true
}

// noFile stands in for the number of a file that is not known.
const noFile = "-1"

// name stores the name that ends a line, and returns 0 if there is none.
func (f *file) name(l *line) gsym.StringID {
	if name := l.name(); !isPlaceholder(name) {
		return f.builder.String(name)
	}
	return 0
}

// join makes the tables from the surveys, and returns the bounds of the second pass's parts.
func (f *file) join(surveys []survey, all *damage) []int {
	var paths, origins []entry
	var modules []int
	bounds := []int{0}
	for _, s := range surveys {
		paths = append(paths, s.paths...)
		origins = append(origins, s.origins...)
		modules = append(modules, s.modules...)
		bounds = append(bounds, s.bounds...)
		all.add(s.damage)
	}
	end := len(f.data)
	if len(modules) > 1 { // its addresses and numbers would pass for those of the first
		end = modules[1]
		all.add(damage{faults: []fault{{end, "starts a second module, so the rest is ignored"}}})
	}
	isPast := func(e entry) bool { return e.offset >= end }
	f.paths = newTable(slices.DeleteFunc(paths, isPast), all)
	f.origins = newTable(slices.DeleteFunc(origins, isPast), all)
	before, _ := slices.BinarySearch(bounds, end)
	return append(bounds[:before], end)
}
