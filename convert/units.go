package convert

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/internal/objdwarf"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A rank decides between functions that describe one range, and the lowest wins.
type rank uint64

// newRank prefers a function with lines, and then the first in .debug_info.
func newRank(hasLines bool, unit, mark int) rank {
	r := rank(unit)<<32 | rank(mark)
	if !hasLines {
		r |= 1 << 63
	}
	return r
}

// owners records the lowest rank seen for each range. Linkers point the DWARF
// of every copy of an inline function at the one that they keep, and asking
// here first spares converting the others.
type owners struct {
	mu        sync.Mutex
	ranks     map[span.Range]rank
	displaced map[holding]bool // few, since units are converted nearly in order
}

type holding struct {
	span.Range
	rank
}

func (o *owners) take(r span.Range, by rank) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if holder, taken := o.ranks[r]; taken && holder <= by {
		return false
	} else if taken {
		o.displaced[holding{r, holder}] = true
	}
	o.ranks[r] = by
	return true
}

// A unitResult is what one unit yields. Part of it may belong to functions that
// a lower rank displaced later, depending on timing; merging drops that part.
type unitResult struct {
	index    int
	program  dwarf.LineProgram
	atZero   int // how many functions say that they start at address 0
	records  []*gsym.Record
	disputes []dispute
	loose    []looseRows
	problems []problem
	isGo     bool
}

// A problem is a warning about a whole unit, or about the function that holds a range.
type problem struct {
	text  string
	about span.Range
	rank  rank
}

// dwarfResult is what all units yield together.
type dwarfResult struct {
	records []*gsym.Record
	loose   *looseIndex
	hasGo   bool
}

// A transformer converts the units of one file.
type transformer struct {
	*conversion
	data     *dwarf.Data
	info     *object.Section
	owners   owners
	programs *linePrograms
	next     atomic.Int64 // the next unit to hand out
	done     atomic.Int64 // bytes of .debug_info
}

func (c *conversion) fromDWARF(ctx context.Context) (dwarfResult, error) {
	file, none := c.files.withDWARF(), dwarfResult{loose: &looseIndex{}}
	if !file.HasDWARF() {
		return none, nil
	}
	t := &transformer{conversion: c, info: file.Section(".debug_info"), programs: newLinePrograms()}
	t.owners.ranks, t.owners.displaced = make(map[span.Range]rank, len(c.symbols.claims)/2), map[holding]bool{}
	var workers []*worker
	err := t.load(file)
	if err == nil {
		workers, err = t.runWorkers(ctx)
	}
	if err == nil {
		_, err = t.info.Bytes() // only now is its checksum known
	}
	switch {
	case ctx.Err() != nil:
		return none, ctx.Err()
	case locate.IsTransient(err) || errors.Is(err, object.ErrUnsupported):
		return none, err
	case err != nil:
		c.warnings.addf("the DWARF is ignored: %v", err)
		return none, nil
	}
	defer file.CloseDWARF() // before the memory that finishing takes
	return t.merge(workers), nil
}

func (t *transformer) load(file *object.File) (err error) {
	t.data, err = objdwarf.Load(file)
	if err != nil {
		return err
	}
	t.data.ZeroIsCode, t.data.ModeBit = t.code.Contains(0), file.ModeBit()
	if supplement := t.files.supplement; supplement != nil {
		data, err := objdwarf.Load(supplement)
		if err == nil {
			_, err = supplement.Section(".debug_info").Bytes()
		}
		if err != nil {
			return t.warnings.tolerate(fmt.Errorf("the supplementary debug file cannot be read: %w", err))
		}
		t.data.Supplement = data
	}
	return nil
}

func (t *transformer) runWorkers(ctx context.Context) ([]*worker, error) {
	workers := make([]*worker, t.Jobs)
	var group errgroup.Group
	for i := range workers {
		workers[i] = newWorker(t)
		group.Go(func() error { return mmap.Guard(func() error { return workers[i].run(ctx) }) })
	}
	return workers, group.Wait()
}

func (w *worker) run(ctx context.Context) error {
	for ctx.Err() == nil {
		index := int(w.next.Add(1) - 1)
		header, err := w.data.Header(index)
		if err != nil {
			return nil //nolint:nilerr // merge reports it, once
		}
		if !header.HoldsTypes() {
			result, err := w.convert(index, header)
			if err != nil {
				return fmt.Errorf("the unit at %#x: %w", header.Offset, err)
			}
			w.results = append(w.results, result)
		}
		w.info.Release(int(header.Offset))
		done := w.done.Add(int64(header.End - header.Offset))
		if w.Progress != nil {
			w.Progress(done, int64(len(w.info.Partial())))
		}
	}
	return ctx.Err()
}

func (t *transformer) merge(workers []*worker) (merged dwarfResult) {
	var units []unitResult
	var seen []sighting
	for _, w := range workers {
		units, seen = append(units, w.results...), append(seen, w.sightings...)
	}
	slices.SortFunc(units, func(a, b unitResult) int { return a.index - b.index })
	merged.loose = indexLooseRows(t.looseRowsOf(units))
	t.settle(units, seen, merged.loose)

	merged.records = make([]*gsym.Record, 0, len(t.owners.ranks))
	atZero := 0
	for _, u := range units {
		for _, record := range u.records {
			if !t.owners.displaced[holding{record.Range(), rank(record.Rank)}] && record.Name != 0 {
				merged.records = append(merged.records, record)
			}
		}
		for _, p := range u.problems {
			if !t.owners.displaced[holding{p.about, p.rank}] {
				t.warnings.addf("%s", p.text)
			}
		}
		atZero += u.atZero
		merged.hasGo = merged.hasGo || u.isGo
	}
	// Without symbols, nothing tells the function at 0 from the discarded ones.
	if atZero > 1 && len(t.symbols.code) == 0 && !t.files.binary.Relocatable {
		merged.records = slices.DeleteFunc(merged.records, func(r *gsym.Record) bool { return r.Range().Start == 0 })
	}
	if _, err := t.data.Header(int(t.next.Load())); !errors.Is(err, io.EOF) {
		t.warnings.addf(".debug_info is ignored from here on: %v", err)
	}
	return merged
}

// looseRowsOf takes each line program's rows from its first unit. Which others have them depends on timing.
func (t *transformer) looseRowsOf(units []unitResult) (loose []looseRows) {
	for _, u := range units {
		if t.programs.firstUnit[u.program] == u.index {
			loose = append(loose, u.loose...)
		}
	}
	return loose
}
