package convert

import (
	"slices"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A linker keeps the DWARF of the code that it discards, and moves it to address
// 0. From there it can reach real code, and in firmware it starts at real code.
// This file tells the two apart, by the symbols, which do go with their code.

// isLive reports whether a range of a DIE is the code that the DIE describes.
func (w *worker) isLive(part span.Range, names *dieNames) bool {
	switch {
	case !w.layout.code.Covers(part):
		return false
	case part.Start == 0 && !w.layout.relocatable:
		return w.isAtZero(part, names)
	case part.Start < w.lines.deadUntil:
		// Gold leaves each function of a discarded section at its own offset from 0.
		return w.lines.covers(part.Start) && !w.symbolsContradict(part, names)
	case w.dies.Language.IsAssembly():
		// GNU as describes a function by its symbol, so the DIE of a weak one
		// lands on whatever overrides it. Its lines stay with its code.
		return w.lines.covers(part.Start)
	}
	return true
}

// isAtZero reports whether a DIE at address 0 is the one that is really there.
// A label's range is empty.
func (w *worker) isAtZero(part span.Range, names *dieNames) bool {
	if len(w.symbols.code) == 0 {
		return w.result.atZero == 1
	}
	// Private functions can share a name, so the size must fit too.
	return slices.ContainsFunc(w.symbols.at(0), func(s object.Symbol) bool {
		return names.mayMatch(s.Name) && (s.Size == part.End || s.Size == 0 || part.Empty())
	})
}

// symbolsContradict reports whether the symbols give a function's start to another function.
func (w *worker) symbolsContradict(part span.Range, names *dieNames) bool {
	claims := w.symbols.claimsIn(span.Range{Start: part.Start, End: part.Start + 1})
	if len(claims) == 0 || w.symbols.code[claims[0].Owner].Size == 0 {
		return false
	}
	return !slices.ContainsFunc(w.symbols.at(part.Start), func(s object.Symbol) bool {
		return s.Size == part.Size() || names.mayMatch(s.Name)
	})
}

// liveAtZero returns the unit's line sequence for the code at address 0, or nil.
func (w *worker) liveAtZero() *dwarf.Sequence {
	if len(w.lines.atZero) == 0 || !w.layout.code.Contains(0) {
		return nil
	}
	for i := range w.functions {
		fn := &w.functions[i]
		for _, part := range fn.parts {
			if part.Start == 0 && w.isAtZero(part, &fn.names) {
				return w.chooseAtZero(fn.die, part)
			}
		}
	}
	hasLabels := false
	for i, mark := range w.outline {
		if mark.Role != dwarf.RoleLabel {
			continue
		}
		hasLabels = true
		names := w.namesOf(i)
		if w.isLabelAtZero(mark, &names) {
			return w.chooseAtZero(i, span.Range{End: 1})
		}
	}
	if hasLabels {
		return nil
	}
	return w.undescribedAtZero()
}

// undescribedAtZero is for a unit that may hold the code at 0 without a DIE for it.
// GNU as describes only symbols with a size, and -gline-tables-only only
// functions with inlined calls. Then the layout is all the evidence there is.
func (w *worker) undescribedAtZero() *dwarf.Sequence {
	symbols := w.symbols.at(0)
	isAssembly := w.dies.Language.IsAssembly()
	if len(symbols) == 0 || isAssembly != (symbols[0].Size == 0) || !isAssembly && w.declaresFunctions() {
		return nil
	}
	fitting := keep(w.lines.atZero, func(i int) bool {
		s := w.lines.atZero[i]
		return w.fitsSymbols(s) && (!isAssembly || w.describesSized(s.Range))
	})
	if len(fitting) != 1 {
		return nil
	}
	return fitting[0]
}

// describesSized reports whether the unit has a DIE for each symbol in r that has a size.
func (w *worker) describesSized(r span.Range) bool {
	described := map[uint64]bool{}
	for _, part := range w.ranges {
		described[part.Start] = true
	}
	return !slices.ContainsFunc(w.symbols.claimsIn(r), func(claim span.Claim) bool {
		symbol := &w.symbols.code[claim.Owner]
		return symbol.Size > 0 && !described[symbol.Address]
	})
}

// isLabelAtZero is isAtZero for LLVM's assembler, which describes labels, and
// takes an underscore off their names.
func (w *worker) isLabelAtZero(mark dwarf.Mark, names *dieNames) bool {
	address, err := w.dies.At(mark).Address()
	if err != nil || address != 0 {
		return false
	}
	underscored := dieNames{Identity: dwarf.Identity{Name: slices.Concat([]byte("_"), names.Name)}}
	return w.isAtZero(span.Range{}, names) || w.isAtZero(span.Range{}, &underscored)
}

// chooseAtZero returns the sequence at address 0 that belongs to a DIE, or nil.
func (w *worker) chooseAtZero(die int, part span.Range) *dwarf.Sequence {
	candidates := keep(w.lines.atZero, func(i int) bool { return w.lines.atZero[i].End >= part.End })
	if fitting := keep(candidates, func(i int) bool { return w.fitsSymbols(candidates[i]) }); fitting != nil {
		candidates = fitting
	}
	if candidates == nil || w.readTree(die) != nil {
		return nil
	}
	return w.lines.choose(candidates, part, &w.tree)
}

// fitsSymbols reports whether a sequence is laid out as the symbols are: each
// function starts at a row, and the last ends where the sequence does.
func (w *worker) fitsSymbols(s *dwarf.Sequence) bool {
	const padding = 16 // a label also claims the alignment of what follows it
	endsRight := false
	for _, claim := range w.symbols.claimsIn(s.Range) {
		symbol := &w.symbols.code[claim.Owner]
		if symbol.Size == 0 {
			endsRight = claim.End-s.End < padding
			continue
		}
		if w.lines.rowsFrom(s, symbol.Address)[0].Address != symbol.Address {
			return false
		}
		endsRight = claim.End == s.End
	}
	return endsRight
}
