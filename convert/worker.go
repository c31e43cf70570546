package convert

import (
	"errors"
	"fmt"

	"github.com/gsymfs/gsymfs/convert/dwarf"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A worker converts one unit at a time, reusing its memory.
type worker struct {
	*transformer
	results   []unitResult
	sightings []sighting
	shared    map[sharedName]gsym.StringID // names of functions in other units

	// The unit at hand.
	unit, split dwarf.Unit
	entries     *dwarf.Unit // whichever of those holds the functions
	marks       []dwarf.Mark
	lines       unitLines
	names       map[uint64]gsym.StringID // by the offset of an inlined function
	described   []span.Range             // the code of its functions
	result      unitResult

	// The function at hand.
	entry        dwarf.Entry
	fn           gsym.Function
	parts, spans []span.Range
	depths       []int
	text         []byte
}

func newWorker(t *transformer) *worker {
	w := &worker{transformer: t, shared: map[sharedName]gsym.StringID{}, names: map[uint64]gsym.StringID{}}
	w.lines.conversion = t.conversion
	return w
}

func (w *worker) convert(index int, header dwarf.Header) unitResult {
	w.result = unitResult{index: index}
	if err := w.convertUnit(header); err != nil {
		text := fmt.Sprintf("the unit at %#x is ignored: %v", header.Offset, err)
		return unitResult{index: index, problems: []problem{{text: text}}}
	}
	return w.result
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
	if w.marks, err = w.entries.Outline(); err != nil {
		return err
	}
	if err := w.lines.read(&w.unit); err != nil {
		return err
	}
	clear(w.names)
	w.described, w.result.isGo = w.described[:0], w.entries.Language.IsGo()
	hasFunctions := false
	for i, mark := range w.marks {
		switch mark.Role {
		case dwarf.RoleFunction:
			w.function(i)
			hasFunctions = true
		case dwarf.RoleCodeless:
			w.sight(w.identify(i), nil)
		default:
		}
	}
	w.result.loose = w.lines.loose(span.NewSet(w.described), hasFunctions)
	return nil
}

func (w *worker) warn(about span.Range, by rank, err error) {
	text := fmt.Sprintf("a function in the unit at %#x is left to its symbol: %v", w.unit.Offset, err)
	w.result.problems = append(w.result.problems, problem{text, about, by})
}

// function converts the function at mark i into a record for each of its parts.
func (w *worker) function(i int) {
	ref, by := w.entries.At(w.marks[i]), rank(w.result.index)<<32|rank(i)
	err := ref.Read(&w.entry)
	if err == nil {
		w.parts, err = w.entry.AppendRanges(w.parts[:0])
	}
	if err != nil {
		w.warn(span.Range{}, by, err)
		return
	}
	who, live := w.identify(i), w.parts[:0]
	for _, part := range w.parts {
		// GNU as describes a Thumb function by its symbol, whose lowest bit is a mark.
		if part.Start&1 != 0 && w.files.binary.Arch == "arm" {
			part = span.Range{Start: part.Start - 1, End: part.End &^ 1}
		}
		if w.isLive(part, &who) {
			live = append(live, part)
		}
	}
	w.sight(who, live)
	w.described = append(w.described, live...)

	haveInlines := false
	for _, part := range live {
		if !w.owners.take(part, by) {
			continue
		}
		if !haveInlines {
			err, haveInlines = w.readInlines(i), true
		}
		if err != nil {
			w.warn(part, by, err)
		} else if err := w.addRecord(ref, part, by, &who); err != nil {
			w.warn(part, by, err)
		}
	}
}

// isLive tells code from what a linker left of a function that it discarded.
func (w *worker) isLive(part span.Range, who *identity) bool {
	switch {
	case !w.code.Covers(part):
		return false
	case part.Start == 0 && !w.files.binary.Relocatable:
		// In firmware, the function at 0 shares that address with every dead one.
		symbols := w.symbols.at(0)
		for _, s := range symbols {
			if who.mayBe(s.Name) {
				return true
			}
		}
		return len(w.symbols.code) == 0
	}
	return !w.lines.discarded(part.Start)
}

func (w *worker) addRecord(ref dwarf.Ref, part span.Range, by rank, who *identity) (err error) {
	w.fn.Range = part
	if w.fn.Rows, err = w.lines.appendRows(w.fn.Rows[:0], ref, &w.fn); err != nil {
		return err
	}
	record, err := w.builder.Encode(&w.fn)
	if err != nil {
		return err
	}
	record.Rank = uint64(by)
	if record.Name, err = w.outerName(part.Start, who); err != nil {
		return err
	}
	w.result.records = append(w.result.records, record)
	return nil
}

// readInlines fills w.fn.Inlines with the calls under mark i.
func (w *worker) readInlines(i int) error {
	const outside = -2 // in a nested function or class, which is no part of this tree
	w.fn.Inlines, w.spans, w.depths = w.fn.Inlines[:0], w.spans[:0], append(w.depths[:0], -1)
	for _, mark := range w.marks[i+1:] {
		if int(mark.Parent) < i {
			break
		}
		depth := w.depths[int(mark.Parent)-i] + 1
		if mark.Role != dwarf.RoleInlined || depth < 0 {
			w.depths = append(w.depths, outside)
			continue
		}
		call, err := w.readCall(w.entries.At(mark))
		if err != nil {
			return err
		}
		if call.Depth = depth; len(call.Ranges) == 0 {
			w.depths = append(w.depths, outside)
			continue
		}
		w.fn.Inlines, w.depths = append(w.fn.Inlines, call), append(w.depths, depth)
	}
	return nil
}

func (w *worker) readCall(ref dwarf.Ref) (call gsym.Inline, err error) {
	e, first := &w.entry, len(w.spans)
	if err := ref.Read(e); err != nil {
		return call, err
	}
	if w.spans, err = e.AppendRanges(w.spans); err != nil || len(w.spans) == first {
		return call, err
	}
	call.Ranges, call.CallLine = w.spans[first:], uint32(e.Uint(dwarf.AttrCallLine))
	if e.Has(dwarf.AttrCallFile) {
		call.CallFile = w.lines.file(e.Uint(dwarf.AttrCallFile))
	}
	if e.Has(dwarf.AttrAbstractOrigin) {
		ref, err = e.Ref(dwarf.AttrAbstractOrigin)
	}
	if err == nil {
		call.Name, err = w.inlinedName(ref)
	}
	if errors.Is(err, dwarf.ErrNoSupplement) {
		err = nil // the call and its place are still right, without a name
	}
	return call, err
}
