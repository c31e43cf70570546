package convert

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A worker converts one unit at a time, reusing its memory.
type worker struct {
	*transformer
	results    []unitResult
	sightings  []sighting
	shared     map[sharedName]gsym.StringID // names of functions in other units
	cleanPaths map[gsym.FileID]string

	// The unit at hand.
	unit, split dwarf.Unit
	entries     *dwarf.Unit // whichever of those holds the functions
	marks       []dwarf.Mark
	ownLines    lineIndex
	lines       unitLines
	names       map[uint64]gsym.StringID // by the offset of an inlined function
	functions   []function
	ranges      []span.Range        // holds their parts
	claims      []span.Claim        // their live parts; owners index functions
	twins       map[span.Claim]bool // the claims that share a range, and whether each keeps it
	result      unitResult

	// The function at hand.
	entry  dwarf.DIE
	tree   inlineTree
	fn     gsym.Function
	pieces []span.Claim // owners index its parts
	spans  []span.Range
	depths []int
	text   []byte
}

// A function is a DIE that has addresses.
type function struct {
	mark  int
	who   identity
	parts []span.Range

	treeSeen, hasCalls bool // see worker.hasCalls
}

func newWorker(t *transformer) *worker {
	return &worker{
		transformer: t, lines: unitLines{builder: t.builder}, cleanPaths: map[gsym.FileID]string{},
		shared: map[sharedName]gsym.StringID{}, names: map[uint64]gsym.StringID{}, twins: map[span.Claim]bool{},
	}
}

// convert fails only if the machine does. Damage becomes a warning.
func (w *worker) convert(index int, header dwarf.Header) (unitResult, error) {
	w.result = unitResult{index: index}
	err := w.convertUnit(header)
	if err == nil || locate.IsTransient(err) {
		return w.result, err
	}
	text := fmt.Sprintf("the unit at %#x is ignored: %v", header.Offset, err)
	return unitResult{index: index, problems: []problem{{text: text}}}, nil
}

// convertUnit fails only before it has taken any range, so that what other
// units yield never depends on when it fails.
func (w *worker) convertUnit(header dwarf.Header) (err error) {
	if err := w.unit.Load(w.data, header); err != nil {
		return err
	}
	w.entries = &w.unit
	if id, isSkeleton := w.unit.SplitID(); isSkeleton && w.files.split[id] != nil {
		file := w.files.split[id]
		data, err := file.acquire()
		defer file.release()
		if err == nil {
			err = w.split.LoadSplit(data, &w.unit)
		}
		if err != nil {
			return fmt.Errorf("its split part: %w", err)
		}
		w.entries = &w.split
	}
	w.marks, err = w.entries.Outline()
	if err != nil {
		return err
	}
	if w.unit.IsPartial() && countFunctions(w.marks) == 0 {
		w.readFunctions()
		return nil // its line program is that of a unit which imports it
	}
	index, err := w.programs.index(&w.unit, w.conversion, &w.ownLines)
	if err != nil {
		return err
	}
	w.lines.reset(&w.unit, index)
	clear(w.names)
	program, hasLines := w.unit.LineProgram()
	w.result.isGo, w.result.program = w.entries.Language.IsGo(), program

	w.readFunctions()
	if s := w.liveAtZero(); s != nil {
		w.lines.zero = []*dwarf.Sequence{s}
	}
	w.claimLiveParts()
	w.dropTwins()
	for i := range w.functions {
		w.convertFunction(i)
	}
	if hasLines && w.programs.isFirst(program, w.result.index) {
		w.result.loose = w.looseRows(program)
	}
	return nil
}

// What damage to a function's DIEs can cost.
const (
	leftToSymbol = "is left to its symbol"
	lacksNames   = "lacks names"
)

func (w *worker) warn(about span.Range, by rank, cost string, err error) {
	text := fmt.Sprintf("a function in the unit at %#x %s: %v", w.unit.Offset, cost, err)
	w.result.problems = append(w.result.problems, problem{text, about, by})
}

func countFunctions(marks []dwarf.Mark) (count int) {
	for _, mark := range marks {
		if mark.Role == dwarf.RoleFunction {
			count++
		}
	}
	return count
}

// readFunctions fills w.functions, with all the parts that their DIEs state.
func (w *worker) readFunctions() {
	count := countFunctions(w.marks)
	w.functions, w.ranges = slices.Grow(w.functions[:0], count), slices.Grow(w.ranges[:0], count)
	for i, mark := range w.marks {
		if mark.Role == dwarf.RoleCodeless {
			w.sight(w.identify(i), nil)
		}
		if mark.Role != dwarf.RoleFunction {
			continue
		}
		first := len(w.ranges)
		err := w.entries.At(mark).Read(&w.entry)
		if err == nil {
			w.ranges, err = w.entry.AppendRanges(w.ranges)
		}
		if err != nil {
			w.warn(span.Range{}, 0, leftToSymbol, err)
			continue
		}
		parts := w.ranges[first:]
		if slices.ContainsFunc(parts, func(r span.Range) bool { return r.Start == 0 }) {
			w.result.atZero++
		}
		w.functions = append(w.functions, function{mark: i, who: w.identify(i), parts: parts})
	}
}

func (w *worker) claimLiveParts() {
	w.claims = slices.Grow(w.claims[:0], len(w.ranges))
	for i := range w.functions {
		fn := &w.functions[i]
		fn.parts = slices.DeleteFunc(fn.parts, func(part span.Range) bool { return !w.isLive(part, &fn.who) || w.isFoldedAway(fn, part) })
		w.sight(fn.who, fn.parts)
		for _, part := range fn.parts {
			w.claims = append(w.claims, span.Claim{Range: part, Owner: i})
		}
	}
}

// listPieces fills w.pieces with the code of function i that is neither a twin's nor an overlay's.
func (w *worker) listPieces(i int) {
	w.pieces = w.pieces[:0]
	for p, part := range w.functions[i].parts {
		if kept, isTwin := w.twins[span.Claim{Range: part, Owner: i}]; isTwin && !kept {
			continue
		}
		for piece := range w.overlays.Gaps(part) {
			w.pieces = append(w.pieces, span.Claim{Range: piece, Owner: p})
		}
	}
	if len(w.pieces) > fewParts {
		w.pieces = span.Flatten(nil, w.pieces)
	}
}

// convertFunction makes a record for each piece of code that function i can take.
func (w *worker) convertFunction(i int) {
	fn := &w.functions[i]
	w.listPieces(i)
	var trees []inlineTree
	var err error
	haveTree := false
	for p, piece := range w.pieces {
		by := newRank(w.lines.covers(piece.Start), w.result.index, fn.mark)
		if !w.owners.take(piece.Range, by) {
			continue
		}
		if !haveTree {
			err, haveTree = w.readTree(fn.mark), true
			if len(w.pieces) > fewParts {
				trees = w.tree.divide(w.pieces)
			}
		}
		tree := &w.tree
		if trees != nil {
			tree = &trees[p]
		}
		if err != nil {
			w.warn(piece.Range, by, leftToSymbol, err)
		} else if err := w.addRecord(fn, piece, by, tree); err != nil {
			w.warn(piece.Range, by, leftToSymbol, err)
		}
	}
}

// addRecord encodes a piece of one of a function's parts.
func (w *worker) addRecord(fn *function, piece span.Claim, by rank, tree *inlineTree) error {
	w.fn = gsym.Function{Range: piece.Range, Rows: w.lines.appendRows(w.fn.Rows[:0], piece.Range, tree), Inlines: tree.calls}
	record, err := w.builder.Encode(&w.fn)
	if err != nil {
		return err
	}
	record.Rank = uint64(by)
	err = w.nameRecord(record, fn.parts[piece.Owner].Start, &fn.who)
	if err := cmp.Or(err, w.tree.nameErr); err != nil {
		w.warn(piece.Range, by, lacksNames, err)
	}
	w.result.records = append(w.result.records, record)
	return nil
}
