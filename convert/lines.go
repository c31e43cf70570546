package convert

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/gsymfs/gsymfs/convert/dwarf"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// unitLines hands out the line rows of one unit.
type unitLines struct {
	*conversion
	unit  *dwarf.Unit
	table dwarf.LineTable
	live  []liveSequence // by start, then in the program's order
	// deadUntil is how far discarded sequences reach from address 0.
	deadUntil uint64
	fileIDs   []gsym.FileID // by the unit's file number; 0 until it is needed
	path      []byte
}

type liveSequence struct {
	*dwarf.Sequence
	reach uint64 // the highest end of this one and those before it
	used  bool
}

func (l *unitLines) read(u *dwarf.Unit) error {
	if err := l.table.Read(u); err != nil {
		return err
	}
	l.unit, l.live, l.deadUntil = u, l.live[:0], 0
	l.fileIDs = append(l.fileIDs[:0], make([]gsym.FileID, u.NumFiles())...)
	for i := range l.table.Sequences {
		if s := &l.table.Sequences[i]; l.code.Contains(s.Start) {
			l.live = append(l.live, liveSequence{Sequence: s})
		} else if s.Start == 0 {
			l.deadUntil = max(l.deadUntil, s.End)
		}
	}
	slices.SortStableFunc(l.live, func(a, b liveSequence) int { return cmp.Compare(a.Start, b.Start) })
	var reach uint64
	for i := range l.live {
		reach = max(reach, l.live[i].End)
		l.live[i].reach = reach
	}
	return nil
}

// file translates a file number. A path that cannot be read is unknown.
func (l *unitLines) file(number uint64) gsym.FileID {
	if number >= uint64(len(l.fileIDs)) {
		return 0
	}
	if l.fileIDs[number] == 0 {
		l.fileIDs[number] = l.fileOf(l.unit, number)
	}
	return l.fileIDs[number]
}

func (l *unitLines) fileOf(u *dwarf.Unit, number uint64) gsym.FileID {
	l.path, _ = u.AppendPath(l.path[:0], number)
	return l.builder.File(l.path)
}

// covering returns the sequences that start where the last one to cover address
// does. There are several where identical code was folded.
func (l *unitLines) covering(address uint64) []liveSequence {
	end := sort.Search(len(l.live), func(i int) bool { return l.live[i].Start > address })
	if end == 0 || l.live[end-1].reach <= address {
		return nil
	}
	for !l.live[end-1].Contains(address) {
		end--
	}
	first := end - 1
	for first > 0 && l.live[first-1].Start == l.live[end-1].Start {
		first--
	}
	return l.live[first:end]
}

// discarded reports whether an address only seems to be code. Gold moves a
// discarded section to 0 and its functions with it, each at its own offset.
func (l *unitLines) discarded(address uint64) bool {
	return address < l.deadUntil && l.covering(address) == nil
}

// choose picks a function's own sequence: the one that opens soonest after its declaration.
func (l *unitLines) choose(candidates []liveSequence, address uint64, ref dwarf.Ref) (*liveSequence, error) {
	if len(candidates) == 1 {
		return &candidates[0], nil
	}
	declared, err := l.declaration(ref)
	var best *liveSequence
	least := uint64(math.MaxUint64)
	for i := range candidates {
		s := &candidates[i]
		distance := uint64(s.Opening.Line - declared.Line) // huge if it opens before
		if l.file(uint64(s.Opening.File)) != declared.File {
			distance = math.MaxUint32 + 1
		}
		if s.Contains(address) && distance < least {
			best, least = s, distance
		}
	}
	return best, err
}

func (l *unitLines) declaration(ref dwarf.Ref) (gsym.Row, error) {
	place, err := ref.Declared()
	if errors.Is(err, dwarf.ErrNoSupplement) {
		err = nil
	}
	if place.Unit == nil {
		return gsym.Row{}, err
	}
	return gsym.Row{File: l.fileOf(place.Unit, place.File), Line: uint32(place.Line)}, err
}

// appendRows appends the rows for fn, whose entry is at ref.
func (l *unitLines) appendRows(dst []gsym.Row, ref dwarf.Ref, fn *gsym.Function) ([]gsym.Row, error) {
	found := false
	for rest := fn.Range; !rest.Empty(); {
		candidates := l.covering(rest.Start)
		if candidates == nil {
			dst = append(dst, gsym.Row{Address: rest.Start})
			next := sort.Search(len(l.live), func(i int) bool { return l.live[i].Start > rest.Start })
			if next == len(l.live) {
				break
			}
			rest.Start = l.live[next].Start
			continue
		}
		s, err := l.choose(candidates, rest.Start, ref)
		if err != nil {
			return dst, err
		}
		dst, s.used, found = l.appendPart(dst, s.Sequence, rest), true, true
		rest.Start = s.End
	}
	// With inlined calls, the declaration would be given as the place of a callee.
	if found || len(fn.Inlines) > 0 {
		return dst, nil
	}
	row, err := l.declaration(ref)
	row.Address = fn.Start
	return append(dst[:0], row), err
}

// appendPart appends the rows of s that apply to r, whose start s covers.
func (l *unitLines) appendPart(dst []gsym.Row, s *dwarf.Sequence, r span.Range) []gsym.Row {
	rows, end := l.table.Rows(s), min(r.End, s.End)
	first := sort.Search(len(rows), func(i int) bool { return rows[i].Address > r.Start }) - 1
	for _, row := range rows[first:] {
		if row.Address >= end {
			break
		}
		dst = append(dst, gsym.Row{Address: max(row.Address, r.Start), File: l.file(uint64(row.File)), Line: row.Line})
	}
	return dst
}

// looseRows are lines for code that no function in their unit describes, such
// as assembly and thunks. A symbol may name that code.
type looseRows struct {
	span.Range
	rows []gsym.Row
}

func (l *unitLines) loose(described span.Set, hasFunctions bool) (loose []looseRows) {
	for _, s := range l.live {
		if s.Start == 0 && !s.used && hasFunctions && !l.files.binary.Relocatable {
			continue // firmware: it is a discarded function's
		}
		for gap := range described.Gaps(s.Range) {
			if l.symbols.claimsAny(gap) {
				loose = append(loose, looseRows{gap, l.appendPart(nil, s.Sequence, gap)})
			}
		}
	}
	return loose
}
