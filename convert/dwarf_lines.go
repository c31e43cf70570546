package convert

import (
	"slices"
	"sort"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// unitLines hands out the line rows of one unit.
type unitLines struct {
	*lineIndex
	builder *gsym.Builder
	unit    *dwarf.Unit
	zero    []*dwarf.Sequence // the one of atZero that is live, if any is

	fileIDs []gsym.FileID // by the unit's file number; 0 until it is needed
	used    []uint64      // the numbers that were, since a shared table may have many more
	path    []byte
	starts  map[uint64]int // see listsOnce
}

func (l *unitLines) reset(u *dwarf.Unit, index *lineIndex) {
	for _, number := range l.used {
		l.fileIDs[number] = 0
	}
	files := u.NumFiles()
	l.fileIDs = slices.Grow(l.fileIDs[:0], files)[:files]
	l.used = l.used[:0]
	l.lineIndex, l.unit = index, u
	l.zero, l.starts = nil, nil
}

// file translates a file number. A path that cannot be read is unknown.
func (l *unitLines) file(number uint64) gsym.FileID {
	if number >= uint64(len(l.fileIDs)) {
		return 0
	}
	if l.fileIDs[number] == 0 {
		l.fileIDs[number] = l.fileOf(l.unit, number)
		l.used = append(l.used, number)
	}
	return l.fileIDs[number]
}

func (l *unitLines) fileOf(u *dwarf.Unit, number uint64) gsym.FileID {
	l.path, _ = u.AppendPath(l.path[:0], number)
	return l.builder.File(l.path)
}

// covers reports whether the unit has a line for address.
func (l *unitLines) covers(address uint64) bool {
	_, covered := l.after(address)
	return covered || l.zero != nil && l.zero[0].Contains(address)
}

// covering returns the sequences that cover address and start last. There are
// several after ICF.
func (l *unitLines) covering(address uint64) []*dwarf.Sequence {
	end, covered := l.after(address)
	if !covered {
		if l.covers(address) {
			return l.zero
		}
		return nil
	}
	for !l.live[end-1].Contains(address) {
		end--
	}
	first := end - 1
	for first > 0 && l.live[first-1].Start == l.live[end-1].Start {
		first--
	}
	misses := func(s *dwarf.Sequence) bool { return !s.Contains(address) }
	group := l.live[first:end]
	if slices.ContainsFunc(group, misses) {
		return slices.DeleteFunc(slices.Clone(group), misses)
	}
	return group
}

// declaration returns where the function at ref is declared, or the zero Row.
func (l *unitLines) declaration(ref dwarf.Ref) gsym.Row {
	decl, _ := ref.Declared() // naming it follows the same references, and reports damage
	if decl.Unit == nil {
		return gsym.Row{}
	}
	return gsym.Row{File: l.fileOf(decl.Unit, decl.File), Line: uint32(decl.Line)}
}

// appendRows appends the rows for a part of a function.
func (l *unitLines) appendRows(dst []gsym.Row, part span.Range, tree *inlineTree) []gsym.Row {
	found := false
	for rest := part; !rest.Empty(); {
		candidates := l.covering(rest.Start)
		if candidates == nil {
			dst = append(dst, gsym.Row{Address: rest.Start})
			next, _ := l.after(rest.Start)
			if next == len(l.live) {
				break
			}
			rest.Start = l.live[next].Start
			continue
		}
		found = true
		if s := l.choose(candidates, rest, tree); s != nil {
			dst = l.appendPart(dst, s, rest)
			rest.Start = s.End
		} else {
			dst = append(dst, gsym.Row{Address: rest.Start})
			rest.Start = candidates[0].End
		}
	}
	// With inlined calls, the declaration would be given as the line of a callee.
	if found || tree.hasCalls {
		return dst
	}
	row := l.declaration(tree.function)
	row.Address = part.Start
	return append(dst[:0], row)
}

// rowsFrom returns the rows of s from the one for an address, which s covers.
func (l *unitLines) rowsFrom(s *dwarf.Sequence, address uint64) []dwarf.Row {
	rows := l.Rows(s)
	return rows[sort.Search(len(rows), func(i int) bool { return rows[i].Address > address })-1:]
}

// rowsIn returns the rows of s that apply to r, whose start s covers.
func (l *unitLines) rowsIn(s *dwarf.Sequence, r span.Range) []dwarf.Row {
	rows := l.rowsFrom(s, r.Start)
	end := min(r.End, s.End)
	return rows[:sort.Search(len(rows), func(i int) bool { return rows[i].Address >= end })]
}

// appendPart appends the rows of s that apply to r, whose start s covers.
func (l *unitLines) appendPart(dst []gsym.Row, s *dwarf.Sequence, r span.Range) []gsym.Row {
	end := min(r.End, s.End)
	for _, row := range l.rowsFrom(s, r.Start) {
		if row.Address >= end {
			break
		}
		dst = append(dst, gsym.Row{Address: max(row.Address, r.Start), File: l.file(uint64(row.File)), Line: row.Line})
	}
	return dst
}
