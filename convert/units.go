package convert

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/gsymfs/gsymfs/convert/dwarf"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A rank is a function's place in .debug_info: its unit, then its entry.
// Where several describe one range, the lowest wins.
type rank uint64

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
	loose   []looseRows
	hasGo   bool
}

// A transformer converts the units of one file.
type transformer struct {
	*conversion
	data   *dwarf.Data
	info   *object.Section
	owners owners
	next   atomic.Int64 // the next unit to hand out
	done   atomic.Int64 // bytes of .debug_info
}

func (c *conversion) fromDWARF() (dwarfResult, error) {
	file := c.files.withDWARF()
	if !file.HasDWARF() {
		return dwarfResult{}, nil
	}
	t := &transformer{conversion: c, info: file.Section(".debug_info")}
	t.owners.ranks, t.owners.displaced = make(map[span.Range]rank, len(c.symbols.claims)/2), map[holding]bool{}
	var workers []*worker
	err := t.load(file)
	if err == nil {
		workers, err = t.runWorkers()
	}
	if err == nil {
		_, err = t.info.Bytes() // only now is its checksum known
	}
	switch {
	case errors.Is(err, mmap.ErrFault) || errors.Is(err, mmap.ErrNoMemory) || errors.Is(err, object.ErrUnsupported):
		return dwarfResult{}, err
	case err != nil:
		c.warnings.addf("the DWARF is ignored: %v", err)
		return dwarfResult{}, nil
	}
	defer file.CloseDWARF() // before the memory that finishing takes
	return t.merge(workers), nil
}

func (t *transformer) load(file *object.File) (err error) {
	if t.data, err = file.DWARF(); err != nil {
		return err
	}
	t.data.ZeroIsCode = t.code.Contains(0)
	if supplement := t.files.supplement; supplement != nil {
		data, err := supplement.DWARF()
		if err == nil {
			_, err = supplement.Section(".debug_info").Bytes()
		}
		if err != nil {
			t.warnings.addf("the supplementary debug file is ignored: %v", err)
		} else {
			t.data.Supplement = data
		}
	}
	return nil
}

func (t *transformer) runWorkers() ([]*worker, error) {
	workers := make([]*worker, t.Jobs)
	var group errgroup.Group
	for i := range workers {
		workers[i] = newWorker(t)
		group.Go(func() error { return mmap.Guard(workers[i].run) })
	}
	return workers, group.Wait()
}

func (w *worker) run() error {
	for {
		index := int(w.next.Add(1) - 1)
		header, err := w.data.Header(index)
		if err != nil {
			return nil //nolint:nilerr // merge reports it, once
		}
		if !header.HoldsTypes() {
			w.results = append(w.results, w.convert(index, header))
		}
		w.info.Release(int(header.Offset))
		if done := w.done.Add(int64(header.End - header.Offset)); w.Progress != nil {
			w.Progress(done, int64(len(w.info.Partial())))
		}
	}
}

func (t *transformer) merge(workers []*worker) (merged dwarfResult) {
	var units []unitResult
	var seen []sighting
	for _, w := range workers {
		units, seen = append(units, w.results...), append(seen, w.sightings...)
	}
	slices.SortFunc(units, func(a, b unitResult) int { return a.index - b.index })
	t.settle(units, seen)

	merged.records = make([]*gsym.Record, 0, len(t.owners.ranks))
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
		merged.loose, merged.hasGo = append(merged.loose, u.loose...), merged.hasGo || u.isGo
	}
	if _, err := t.data.Header(int(t.next.Load())); !errors.Is(err, io.EOF) {
		t.warnings.addf(".debug_info is ignored from here on: %v", err)
	}
	return merged
}
