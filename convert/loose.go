package convert

import (
	"cmp"
	"path"
	"slices"
	"sort"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// looseRows are lines for code that no function in their unit describes, such as
// assembly, thunks, and most of what -gline-tables-only compiles. A symbol may name that code.
type looseRows struct {
	span.Range
	rows    []gsym.Row
	program dwarf.LineProgram
	origin  origin
	folded  []uint64 // the starts of symbols that may share their code with a twin
}

// An origin is where the code of some rows starts in the source. Copies of one
// function share it, however their units spell its path.
type origin struct {
	path string
	line uint32
}

func (w *worker) looseRows(program dwarf.LineProgram) (loose []looseRows) {
	w.spans = append(w.spans[:0], w.overlays...)
	for _, claim := range w.claims {
		w.spans = append(w.spans, claim.Range)
	}
	taken := span.NewSet(w.spans)
	for _, s := range slices.Concat(w.lines.zero, w.lines.live) {
		for gap := range taken.Gaps(s.Range) {
			if w.symbols.claimsAny(gap) {
				origin := w.originOf(w.lines.rowsIn(s, gap))
				loose = append(loose, looseRows{gap, w.lines.appendPart(nil, s, gap), program, origin, w.foldedIn(gap)})
			}
		}
	}
	return loose
}

// foldedIn returns the addresses in a gap whose rows may be of just one of the symbols there.
func (w *worker) foldedIn(gap span.Range) (starts []uint64) {
	if w.entries.Language.IsAssembly() {
		return nil
	}
	for _, claim := range w.symbols.claimsIn(gap) {
		start := w.symbols.addresses[claim.Owner]
		if gap.Contains(start) && w.mayBeTwinsRows(start) {
			starts = append(starts, start)
		}
	}
	return starts
}

func (w *worker) mayBeTwinsRows(start uint64) bool {
	symbols := w.symbols.at(start)
	if len(symbols) < 2 || w.folding == foldsNothing && areAliases(symbols) {
		return false
	}
	// Where every function has a DIE, rows without one are a folded function's.
	return w.mayHideTwins(start) || w.declaresFunctions()
}

// declaresFunctions is false for -gline-tables-only, which leaves most functions without a DIE.
func (w *worker) declaresFunctions() bool {
	const sample = 8 // artificial functions have no declaration
	return slices.ContainsFunc(w.functions[:min(len(w.functions), sample)], func(fn function) bool { return w.declarationOf(&fn).Line != 0 })
}

func (w *worker) originOf(rows []dwarf.Row) origin {
	row := rows[max(0, slices.IndexFunc(rows, func(r dwarf.Row) bool { return r.Line != 0 }))]
	file := w.lines.file(uint64(row.File))
	if w.cleanPaths[file] == "" {
		w.text, _ = w.unit.AppendPath(w.text[:0], uint64(row.File)) // unknown paths count as one
		w.cleanPaths[file] = path.Clean(string(w.text))
	}
	return origin{w.cleanPaths[file], row.Line}
}

// A looseIndex is the loose rows of all units.
type looseIndex struct {
	loose  []looseRows
	claims []span.Claim
	starts map[uint64]*looseRows // the first at each address
	// Where several functions start, nothing tells which rows belong to which
	// symbol, so that code has no lines.
	foldedRows    map[uint64]bool // by the start of rows, all of which have rivals
	foldedSymbols map[uint64]bool // by the start of a symbol
}

// indexLooseRows takes rows in the order of their units, and lets the first win.
func indexLooseRows(loose []looseRows) *looseIndex {
	x := &looseIndex{
		loose: loose, starts: make(map[uint64]*looseRows, len(loose)),
		foldedRows: map[uint64]bool{}, foldedSymbols: map[uint64]bool{},
	}
	claims := make([]span.Claim, len(loose))
	for i := range loose {
		rows := &loose[i]
		claims[i] = span.Claim{Range: rows.Range, Owner: i}
		first := cmp.Or(x.starts[rows.Start], rows)
		x.starts[rows.Start] = first
		if rows.origin != first.origin {
			x.foldedRows[rows.Start] = true
		}
		for _, start := range rows.folded {
			x.foldedSymbols[start] = true
		}
	}
	x.claims = span.Flatten(nil, claims)
	return x
}

// hasTwin reports whether a function's code also has the rows of one without a DIE.
func (x *looseIndex) hasTwin(start uint64, own dwarf.LineProgram) bool {
	first := x.starts[start]
	return first != nil && first.program != own || x.foldedRows[start] || x.foldedSymbols[start]
}

// appendRows appends the rows for r, which is part of the symbol at start.
func (x *looseIndex) appendRows(dst []gsym.Row, start uint64, r span.Range) []gsym.Row {
	if x.foldedSymbols[start] {
		return dst
	}
	for _, claim := range span.EndingAfter(x.claims, r.Start) {
		part, loose := claim.Intersect(r), &x.loose[claim.Owner]
		if part.Empty() {
			break
		}
		if x.foldedRows[loose.Start] {
			continue
		}
		first := sort.Search(len(loose.rows), func(i int) bool { return loose.rows[i].Address > part.Start }) - 1
		for _, row := range loose.rows[first:] {
			if row.Address >= part.End {
				break
			}
			row.Address = max(row.Address, part.Start)
			dst = append(dst, row)
		}
		dst = append(dst, gsym.Row{Address: part.End}) // no line, unless the next part starts here
	}
	return dst
}
