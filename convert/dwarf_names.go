package convert

import (
	"bytes"
	"errors"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
)

// dieNames are the names that a function's DIEs give it, or why they cannot be read.
type dieNames struct {
	dwarf.Identity
	err error
}

func (w *worker) namesOf(die int) dieNames {
	id, err := w.ref(die).Identify()
	return dieNames{id, err}
}

// match reports whether a symbol is the function's own, or a part of it such as f.cold.
func (n *dieNames) match(symbol []byte) bool {
	for _, name := range [...][]byte{n.Linkage, n.Name} {
		suffix, ok := bytes.CutPrefix(symbol, name)
		if ok && len(name) > 0 && (len(suffix) == 0 || suffix[0] == '.') {
			return true
		}
	}
	return false
}

// mayMatch also accepts a mangled symbol for a function that has no linkage name.
// GCC gives none to C++ functions that are private to their file.
func (n *dieNames) mayMatch(symbol []byte) bool {
	return n.match(symbol) || len(n.Linkage) == 0 && resemblance(symbol, n.Name) > 0
}

// nameRecord names the code of a function that begins at start. Usually the
// preferred symbol there is the function's own. If not, the record gets the DWARF
// name, which a symbol may replace later. An error says why that name is missing.
func (w *worker) nameRecord(record *gsym.Record, start uint64, names *dieNames) error {
	symbols := w.symbols.at(start)
	if len(symbols) > 0 && names.match(symbols[0].Name) && symbols[0].Kind != object.Indirect {
		record.Name = w.builder.String(symbols[0].Name)
		return nil
	}
	err := names.err
	w.text = w.text[:0]
	if err == nil {
		w.text, err = names.AppendName(w.text, w.dies.Language)
	}
	record.Name = w.builder.String(w.text)
	w.addPendingName(record, start, names, w.text)
	if !isDamage(err) {
		return nil
	}
	return err
}

// A foreignDIE is a DIE in another unit. How its name is qualified can depend
// on the language of the unit that refers to it.
type foreignDIE struct {
	ref  dwarf.Ref
	from dwarf.Language
}

// inlinedName returns the name of the function at ref.
func (w *worker) inlinedName(ref dwarf.Ref) (gsym.StringID, error) {
	isLocal := ref.Unit == w.dies
	foreign := foreignDIE{ref, w.dies.Language}
	var name gsym.StringID
	if isLocal {
		name = w.localNames[ref.Offset]
	} else {
		name = w.foreignNames[foreign]
	}
	if name != 0 {
		return name, nil
	}
	id, err := ref.Identify()
	if err == nil {
		w.text, err = id.AppendName(w.text[:0], w.dies.Language)
	}
	if err != nil {
		return 0, err
	}
	name = w.builder.String(w.text)
	if isLocal {
		w.localNames[ref.Offset] = name
	} else {
		w.foreignNames[foreign] = name
	}
	return name, nil
}

// isDamage is false for a missing supplement, which package locate has reported.
func isDamage(err error) bool { return err != nil && !errors.Is(err, dwarf.ErrNoSupplement) }
