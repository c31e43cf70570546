package convert

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// Identical code folding (ICF) leaves one copy of several functions, and each
// tool leaves another part of their DWARF at its address:
//
//	gold   every DIE, and every line sequence
//	lld    one DIE, and every line sequence
//	BOLT   every DIE, but only one has inlined calls and a line sequence
//	ld64   one DIE, and one line sequence
//
// An answer must take its name, lines and inlined calls from one of those functions.
// This file recognises folded code and chooses its DIE. Then icf_lines.go
// chooses that DIE's line sequence, and icf_names.go its symbol.
//
// A folded function without debug data leaves nothing but its symbol, and no linker
// records whether it folded. So several symbols at one address count as folded
// functions, unless something shows that they are aliases.

// An icfKind is what the tool that wrote a binary is able to fold.
type icfKind uint8

const (
	foldsNothing           icfKind = iota // GNU ld, and any linker with -r
	foldsSections                         // lld, mold, and the linkers of PE
	foldsSectionsAndLocals                // gold, which also drops the local symbols of what it folds
	foldsFunctions                        // the linkers of Mach-O, and BOLT
)

// icfKindOf assumes, where the linker is unknown, that it can fold.
func icfKindOf(f *files) (icfKind, error) {
	has := func(section string) bool {
		return slices.ContainsFunc(f.ofProgram(), func(file *object.File) bool { return file.Has(section) })
	}
	switch {
	case f.binary.Relocatable:
		return foldsNothing, nil
	case f.binary.IsMachO() || has(".note.bolt_info"):
		return foldsFunctions, nil
	case has(".note.gnu.gold-version"):
		return foldsSectionsAndLocals, nil
	case f.binary.IsPE() || !has(".comment"):
		return foldsSections, nil
	}
	// Of the other ELF linkers, only GNU ld does not sign its output.
	kind := foldsNothing
	for _, file := range f.ofProgram() {
		comment, err := file.Section(".comment").Bytes()
		if err != nil || bytes.Contains(comment, []byte("Linker: ")) || bytes.Contains(comment, []byte("mold ")) {
			return foldsSections, err
		}
		// A linker script can discard gold's note. But compilers start .comment with
		// an empty string, which gold keeps and GNU ld merges into the end of another.
		if bytes.HasPrefix(comment, []byte{0}) {
			kind = foldsSectionsAndLocals
		}
	}
	return kind, nil
}

// mayHaveFoldedSymbols reports whether a symbol at an address may be that of a
// folded function which left no DWARF there.
func (w *worker) mayHaveFoldedSymbols(address uint64) bool {
	symbols := w.symbols.at(address)
	return len(symbols) > 1 && w.mayBeFoldedAt(address) && !areAliases(symbols)
}

// mayHaveLostSymbol reports whether the one symbol at a function's start may be
// another function's. A mangled one cannot be compared without a linkage name.
func (w *worker) mayHaveLostSymbol(start uint64, names *dieNames) bool {
	symbols := w.symbols.at(start)
	if w.layout.icf != foldsSectionsAndLocals || len(symbols) != 1 || len(names.Name)+len(names.Linkage) == 0 {
		return false
	}
	name := symbols[0].Name
	if isMangled(name) && len(names.Linkage) == 0 {
		return false
	}
	isOwn := names.match(name) || areRelated(name, names.Linkage) || areRelated(name, names.Name)
	return !isOwn && w.mayBeFoldedAt(start)
}

// mayBeFoldedAt reports whether the linker could have folded the unit's code at an address.
func (w *worker) mayBeFoldedAt(address uint64) bool {
	switch w.layout.icf {
	case foldsNothing:
		return false
	case foldsFunctions:
		return true
	default:
		// Assembly is full of aliases and seldom folded, and Go's code is all one section.
		language := w.dies.Language
		return !language.IsAssembly() && !language.IsGo() && !w.sharesSection(address)
	}
}

// sharesSection reports whether the function at an address has an unfolded neighbour in
// its line sequence, and so in its section, which is folded whole or not at all.
func (w *worker) sharesSection(address uint64) bool {
	const sample = 16 // keeps the work on a section linear
	sequences := w.lines.covering(address)
	if len(sequences) != 1 {
		return false
	}
	section := sequences[0].Range
	claims := w.symbols.claimsIn(section)
	return slices.ContainsFunc(claims[:min(len(claims), sample)], func(claim span.Claim) bool {
		s := &w.symbols.code[claim.Owner]
		isNeighbour := s.Kind == object.Function && s.Address != address && section.Contains(s.Address)
		return isNeighbour && areAliases(w.symbols.at(s.Address))
	})
}

// foldedIn returns the addresses in a gap whose rows may be of just one of the symbols there.
func (w *worker) foldedIn(gap span.Range) (starts []uint64) {
	if w.dies.Language.IsAssembly() {
		return nil
	}
	for _, claim := range w.symbols.claimsIn(gap) {
		start := w.symbols.addresses[claim.Owner]
		if gap.Contains(start) && w.mayBeFoldedRows(start) {
			starts = append(starts, start)
		}
	}
	return starts
}

// mayBeFoldedRows reports whether loose rows at an address may be a folded function's.
func (w *worker) mayBeFoldedRows(start uint64) bool {
	symbols := w.symbols.at(start)
	if len(symbols) < 2 || w.layout.icf == foldsNothing && areAliases(symbols) {
		return false
	}
	// Where every function has a DIE, rows without one are a folded function's.
	return w.mayHaveFoldedSymbols(start) || w.declaresFunctions()
}

// isFoldedAway recognises a function that BOLT dropped by its inlined calls, which went with it.
func (w *worker) isFoldedAway(fn *function, part span.Range) bool {
	next := fn.die + 1
	hadCalls := next < len(w.outline) && w.outline[next].Role == dwarf.RoleInlined && int(w.outline[next].Parent) == fn.die
	return hadCalls && w.layout.icf == foldsFunctions && len(w.symbols.at(part.Start)) > 1 && !w.hasCalls(fn)
}

// markDuplicates sorts w.claims, and notes all but one of the unit's functions that share a range.
func (w *worker) markDuplicates() {
	slices.SortFunc(w.claims, func(a, b span.Claim) int {
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Owner, b.Owner))
	})
	clear(w.duplicates)
	for claims := w.claims; len(claims) > 0; {
		n := 1
		for n < len(claims) && claims[n].Range == claims[0].Range {
			n++
		}
		if n > 1 {
			kept := w.keptFunction(claims[:n])
			for _, claim := range claims[:n] {
				w.duplicates[claim] = claim != kept
			}
		}
		claims = claims[n:]
	}
}

// keptFunction returns, of some functions with one range, the one that still has
// inlined calls, or else the one declared closest above the code's first line.
func (w *worker) keptFunction(folded []span.Claim) span.Claim {
	start := folded[0].Start
	sequences := w.lines.covering(start)
	if sequences == nil {
		return folded[0]
	}
	opening := sequences[0].Opening
	if opening.Address != start {
		opening = w.lines.rowsFrom(sequences[0], start)[0]
	}
	cost := func(claim span.Claim) uint64 {
		fn := &w.functions[claim.Owner]
		distance := uint64(w.lines.distance(w.declarationOf(fn), opening))
		if !w.hasCalls(fn) {
			distance += far + 1
		}
		return distance
	}
	return slices.MinFunc(folded, func(a, b span.Claim) int { return cmp.Compare(cost(a), cost(b)) })
}

func (w *worker) declarationOf(fn *function) gsym.Row {
	return w.lines.declaration(w.ref(fn.die))
}

// hasCalls reports whether a function has inlined calls. It may overwrite w.tree.
func (w *worker) hasCalls(fn *function) bool {
	if !fn.treeSeen {
		fn.treeSeen = true
		fn.hasCalls = w.readTree(fn.die) == nil && w.tree.hasCalls
	}
	return fn.hasCalls
}
