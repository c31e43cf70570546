package convert

import (
	"bytes"
	"slices"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/span"
)

// Several symbols at one address are aliases of one function, or twins: functions
// that were folded into one. A twin without debug data leaves nothing but its
// symbol, and no linker records whether it folded. So symbols count as twins
// unless something shows that they are aliases.

// A folding is what the tool that wrote a binary is able to fold.
type folding uint8

const (
	foldsNothing           folding = iota // GNU ld, and any linker with -r
	foldsSections                         // lld, mold, and the linkers of PE
	foldsSectionsAndLocals                // gold, which also drops the local symbols of what it folds
	foldsFunctions                        // the linkers of Mach-O, and BOLT
)

// foldingOf assumes, where the linker is unknown, that it can fold.
func foldingOf(f *files) (folding, error) {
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
	for _, file := range f.ofProgram() {
		comment, err := file.Section(".comment").Bytes()
		if err != nil || bytes.Contains(comment, []byte("Linker: ")) || bytes.Contains(comment, []byte("mold ")) {
			return foldsSections, err
		}
	}
	return foldsNothing, nil
}

// mayHideTwins reports whether a symbol at an address may be of a folded function that left no DWARF there.
func (w *worker) mayHideTwins(address uint64) bool {
	symbols := w.symbols.at(address)
	return len(symbols) > 1 && w.mayBeFoldedAt(address) && !areAliases(symbols)
}

// mayHaveLostSymbol reports whether the one symbol at a function's start may be
// a twin's. A mangled one cannot be judged without a linkage name.
func (w *worker) mayHaveLostSymbol(start uint64, who *identity) bool {
	symbols := w.symbols.at(start)
	if w.folding != foldsSectionsAndLocals || len(symbols) != 1 || len(who.Name)+len(who.Linkage) == 0 {
		return false
	}
	name := symbols[0].Name
	if isMangled(name) && len(who.Linkage) == 0 {
		return false
	}
	isOwn := who.is(name) || areRelated(name, who.Linkage) || areRelated(name, who.Name)
	return !isOwn && w.mayBeFoldedAt(start)
}

// mayBeFoldedAt reports whether the linker could have folded the unit's code at an address.
func (w *worker) mayBeFoldedAt(address uint64) bool {
	switch w.folding {
	case foldsNothing:
		return false
	case foldsFunctions:
		return true
	default:
		// Assembly is full of aliases and seldom folded, and Go's code is all one section.
		language := w.entries.Language
		return !language.IsAssembly() && !language.IsGo() && !w.sharesSection(address)
	}
}

// sharesSection reports whether the function at an address has a neighbour with
// no twin in its line sequence, and so in its section, which is folded whole or not at all.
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
		return s.Kind == object.Function && s.Address != address && section.Contains(s.Address) && areAliases(w.symbols.at(s.Address))
	})
}

// areAliases reports whether the symbols at an address show that they name one function.
func areAliases(symbols []object.Symbol) bool {
	for i := 1; i < len(symbols); i++ {
		fittest, s := &symbols[0], &symbols[i]
		isMarker := s.Kind == object.Indirect || s.Kind == object.Label && s.Size == 0 && fittest.Size > 0
		if !isMarker && !areRelated(fittest.Name, s.Name) {
			return false
		}
	}
	return true
}

// areRelated recognises the ways in which compilers and C libraries name aliases.
func areRelated(a, b []byte) bool {
	a = bytes.TrimSuffix(a, []byte(".localalias"))
	b = bytes.TrimSuffix(b, []byte(".localalias"))
	switch {
	case bytes.Equal(a, b):
		return true
	case isMangled(a) || isMangled(b):
		return areVariants(a, b)
	default:
		return isReservedFormOf(a, b) || isReservedFormOf(b, a)
	}
}

// isReservedFormOf is true for __libc_malloc and malloc.
func isReservedFormOf(reserved, name []byte) bool {
	name = bytes.TrimLeft(name, "_")
	prefix, ok := bytes.CutSuffix(reserved, name)
	return ok && len(name) > 0 && bytes.HasPrefix(prefix, []byte("_")) && bytes.HasSuffix(prefix, []byte("_"))
}

// areVariants reports whether two different symbols are one constructor or
// destructor, for the complete object (C1, D1) and for a base (C2, D2).
func areVariants(a, b []byte) bool {
	if len(a) != len(b) {
		return false
	}
	i := 0
	for a[i] == b[i] {
		i++
	}
	if i == 0 || a[i-1] != 'C' && a[i-1] != 'D' || !bytes.Equal(a[i+1:], b[i+1:]) {
		return false
	}
	// The letter and the digit may be part of an identifier, as in getC1.
	return names.Demangle(string(a)) == names.Demangle(string(b))
}

func isMangled(symbol []byte) bool { return bytes.HasPrefix(symbol, []byte("_Z")) }
