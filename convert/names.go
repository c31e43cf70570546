package convert

import (
	"bytes"
	"iter"
	"math/bits"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

type sharedName struct {
	dwarf.Ref
	from dwarf.Language
}

// inlinedName returns the name of the function at ref.
func (w *worker) inlinedName(ref dwarf.Ref) (gsym.StringID, error) {
	local, key := ref.Unit == w.entries, sharedName{ref, w.entries.Language}
	var name gsym.StringID
	if local {
		name = w.names[ref.Offset]
	} else {
		name = w.shared[key]
	}
	if name != 0 {
		return name, nil
	}
	id, err := ref.Identify()
	if err == nil {
		w.text, err = id.AppendName(w.text[:0], w.entries.Language)
	}
	if err != nil {
		return 0, err
	}
	name = w.builder.String(w.text)
	if local {
		w.names[ref.Offset] = name
	} else {
		w.shared[key] = name
	}
	return name, nil
}

// An identity is a function's names, or why they cannot be read.
type identity struct {
	dwarf.Identity
	err error
}

func (w *worker) identify(mark int) (who identity) {
	who.Identity, who.err = w.entries.At(w.marks[mark]).Identify()
	return who
}

// is reports whether a symbol is the function's own, or a part of it such as f.cold.
func (who *identity) is(symbol []byte) bool {
	for _, name := range [...][]byte{who.Linkage, who.Name} {
		if rest, ok := bytes.CutPrefix(symbol, name); ok && len(name) > 0 && (len(rest) == 0 || rest[0] == '.') {
			return true
		}
	}
	return false
}

// mayBe also accepts a mangled symbol for a function that has no linkage name.
func (who *identity) mayBe(symbol []byte) bool {
	return who.is(symbol) || len(who.Linkage) == 0 && resemblance(symbol, who.Name) > 0
}

// resemblance counts the parts of a qualified name that a mangled symbol spells.
// GCC gives no linkage name to C++ functions that are private to their file.
func resemblance(symbol, qualified []byte) (parts int) {
	if !isMangled(symbol) {
		return 0
	}
	for part := range bytes.SplitSeq(qualified, []byte("::")) {
		part, _, _ = bytes.Cut(part, []byte("<"))
		if bytes.Contains(symbol, append(strconv.AppendInt(nil, int64(len(part)), 10), part...)) {
			parts++
		}
	}
	return parts
}

// A sighting is the hash of a function's name and of an address where DWARF
// puts it, or of the name alone if the function has no code of its own. When
// identical functions are folded into one, all their symbols name that code,
// and sightings tell those of the others from true aliases.
type sighting uint64

func sightingOf(name []byte) sighting { return sighting(xxh3.Hash(name)) }

func (s sighting) at(address uint64) sighting { return s + sighting(address+1)*0x9e3779b97f4a7c15 }

func (w *worker) sight(who identity, live []span.Range) {
	name := who.Linkage
	if len(name) == 0 {
		name = who.Name
	}
	// An assembler describes each alias as a function.
	if len(name) == 0 || w.entries.Language.IsAssembly() {
		return
	}
	s := sightingOf(name)
	if len(live) == 0 {
		w.sightings = append(w.sightings, s)
	}
	for _, part := range live {
		w.sightings = append(w.sightings, s.at(part.Start))
	}
}

// A sightingSet is an open-addressed table. Its members are hashes already, and
// with a map, filling it would be the longest serial step of a conversion.
type sightingSet []sighting

func newSightingSet(members []sighting) sightingSet {
	set := make(sightingSet, 2<<bits.Len(uint(len(members))))
	for _, s := range members {
		*set.slot(s) = s
	}
	return set
}

func (set sightingSet) slot(s sighting) *sighting {
	for i := int(s >> 32); ; i++ {
		if at := &set[i&(len(set)-1)]; *at == s || *at == 0 {
			return at
		}
	}
}

func (set sightingSet) has(s sighting) bool { return *set.slot(s) != 0 }

// sightingsOf yields the sightings that would show a symbol to be a function's.
func sightingsOf(symbol *object.Symbol) iter.Seq[sighting] {
	return func(yield func(sighting) bool) {
		const mostSuffixes = 4 // as in f.isra.0.cold
		name := symbol.Name
		// Gold keeps one private symbol of those that it folds, and all their DIEs.
		if symbol.Binding == object.Local && isMangled(name) {
			for identifier := range identifiers(name) {
				if !yield(sightingOf(identifier).at(symbol.Address)) {
					return
				}
			}
		}
		for range mostSuffixes + 1 {
			s := sightingOf(name)
			dot := bytes.LastIndexByte(name, '.')
			if !yield(s) || !yield(s.at(symbol.Address)) || dot <= 0 {
				return
			}
			name = name[:dot]
		}
	}
}

// identifiers yields the first names that a mangled symbol spells, among which
// is the function's own. Demangling would cost far more.
func identifiers(symbol []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		const most = 6
		for i, length, found := 0, 0, 0; i < len(symbol) && found < most; i++ {
			if digit := int(symbol[i] - '0'); digit <= 9 {
				length = min(10*length+digit, len(symbol))
				continue
			}
			if length > 0 && !yield(symbol[i:min(i+length, len(symbol))]) {
				return
			}
			i, length, found = i+max(length-1, 0), 0, found+min(length, 1)
		}
	}
}

// A dispute is a record whose name has to wait until every unit is read.
type dispute struct {
	record     *gsym.Record
	start      uint64          // of the function's part, and so of the candidates
	candidates []object.Symbol // the fittest first
	own        []bool          // which of them spell the function's name
	shared     bool            // another function may start there
}

// nameRecord names the code of a function that starts at start. Usually the
// fittest symbol there is the function's own. If not, it opens a dispute, and
// gives the DWARF name in case no symbol survives that. An error says why that name is missing.
func (w *worker) nameRecord(record *gsym.Record, start uint64, who *identity) error {
	symbols := w.symbols.at(start)
	if len(symbols) > 0 && who.is(symbols[0].Name) && symbols[0].Kind != object.Indirect {
		record.Name = w.builder.String(symbols[0].Name)
		return nil
	}
	err := who.err
	w.text = w.text[:0]
	if err == nil {
		w.text, err = who.AppendName(w.text, w.entries.Language)
	}
	record.Name = w.builder.String(w.text)
	best := 0
	if len(who.Linkage) == 0 && len(symbols) > 1 {
		for _, s := range symbols {
			best = max(best, resemblance(s.Name, w.text))
		}
	}
	shared := len(w.lines.covering(start)) > 1 || w.overlays.Contains(start) ||
		w.mayHideTwins(start) || w.mayHaveLostSymbol(start, who)
	d := dispute{record: record, start: start, shared: shared}
	for _, s := range symbols {
		if (s.Kind != object.Indirect || len(w.text) == 0) && (best == 0 || resemblance(s.Name, w.text) == best) {
			d.candidates, d.own = append(d.candidates, s), append(d.own, who.mayBe(s.Name))
		}
	}
	if len(d.candidates) > 0 {
		w.result.disputes = append(w.result.disputes, d)
	}
	if !isDamage(err) {
		return nil
	}
	return err
}

// settle gives each disputed record a symbol that is not another function's.
func (t *transformer) settle(units []unitResult, seen []sighting, loose *looseIndex) {
	if !slices.ContainsFunc(units, func(u unitResult) bool { return len(u.disputes) > 0 }) {
		return
	}
	sighted := newSightingSet(seen)
	for _, u := range units {
		for _, d := range u.disputes {
			var symbol *object.Symbol
			if d.shared || loose.hasTwin(d.start, u.program) {
				symbol = d.onlyOwn()
			} else {
				symbol = d.fittest(sighted)
			}
			if symbol != nil {
				d.record.Name = t.builder.String(symbol.Name)
			}
		}
	}
}

// onlyOwn is for code that is shared. The other functions may have no
// DIEs, so their symbols look like aliases, and may differ only in scope or type.
func (d *dispute) onlyOwn() *object.Symbol {
	i := slices.Index(d.own, true)
	if i < 0 || slices.Contains(d.own[i+1:], true) {
		return nil
	}
	return &d.candidates[i]
}

func (d *dispute) fittest(sighted sightingSet) *object.Symbol {
	for i := range d.candidates {
		symbol := &d.candidates[i]
		another := false
		for s := range sightingsOf(symbol) {
			another = another || sighted.has(s)
		}
		if d.own[i] || d.record.Name == 0 || !another {
			return symbol
		}
	}
	return nil
}
