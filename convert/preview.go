package convert

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/span"
)

// ErrNeedsWhole means that a [Preview] cannot be sure of what the whole conversion would give.
var ErrNeedsWhole = errors.New("only the whole conversion can answer")

// A Preview converts one function at a time, from the DWARF units that state its
// address. It gives that function exactly as [Convert] would, or else [ErrNeedsWhole]:
// if its units are damaged, or if the others could have a say. It is safe for concurrent use.
type Preview struct {
	conversion *conversion
	data       *dwarf.Data
	units      []statedUnit
	surveyed   func() (span.Set, error) // see survey
	read       atomic.Uint64            // bytes of units, counted each time
	workers    sync.Pool                // kept for their buffers, since fresh memory would cost as much as the work
}

// A statedUnit is a unit, and the code that it says it has.
type statedUnit struct {
	header dwarf.Header
	extent extent
	// lines is its line program, unless it has none or is partial, and so borrows one.
	lines *dwarf.LineProgram
}

// NewPreview reads the symbols and the extent of each unit, for which it must inflate
// any compressed DWARF. The inputs must stay open, and ctx alive, until [Preview.Close].
func NewPreview(ctx context.Context, inputs []locate.Input, arch string) (*Preview, error) {
	c, err := newConversion(ctx, inputs, Options{Arch: arch})
	if err != nil {
		return nil, err
	}
	if !c.files.suitPreview() {
		c.files.close()
		return nil, ErrNeedsWhole
	}
	p := &Preview{conversion: c, workers: sync.Pool{New: func() any { return new(worker) }}}
	p.surveyed = sync.OnceValues(func() (span.Set, error) { return p.survey(ctx) })
	var group errgroup.Group
	group.Go(func() error { return mmap.Guard(p.readUnits) })
	symbolsErr := mmap.Guard(p.readProgram)
	if err := cmp.Or(group.Wait(), symbolsErr); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// suitPreview reports whether no source has a say but those that a preview knows of.
func (f *files) suitPreview() bool {
	isKnown := !slices.Contains([]object.Format{object.PDB, object.Breakpad, object.COFF}, f.binary.Format)
	return isKnown && f.symbols == nil && len(f.objects) == 0
}

// Close frees the preview's memory. No other call may be running.
func (p *Preview) Close() {
	p.conversion.files.closeDWARF()
	p.conversion.files.close()
}

func (p *Preview) readProgram() (err error) {
	c := p.conversion
	c.layout, c.symbols, err = readProgram(c.files, false, &c.warnings)
	switch {
	case err != nil:
		return err
	case len(c.warnings.list()) > 0:
		return ErrNeedsWhole
	case c.layout.hasCodeAtZero():
		return ErrNeedsWhole // any unit may claim it, so only all of them tell what is there
	}
	return nil
}

func (p *Preview) readUnits() (err error) {
	f := p.conversion.files
	if !f.withDWARF().HasDWARF() {
		return nil
	}
	var warnings warnings
	p.data, err = loadDWARF(f, f.binary.Relocatable, &warnings)
	if err != nil {
		return err
	}
	if len(warnings.list()) > 0 {
		return ErrNeedsWhole
	}
	var root dwarf.Unit
	for i := 0; ; i++ {
		header, err := p.data.Header(i)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		unit := statedUnit{header: header}
		if !header.HoldsTypes() {
			if err := root.LoadRoot(p.data, header); err != nil {
				return err
			}
			unit.extent = readExtent(&root)
			if program, ok := root.LineProgram(); ok && !root.IsPartial() {
				unit.lines = &program
			}
		}
		p.units = append(p.units, unit)
	}
	_, err = f.withDWARF().Section(".debug_info").Bytes() // its checksum comes last
	return err
}

// Function returns a GSYM that has the function at an address, or [gsym.ErrNotFound].
// What it has at other addresses may differ from the whole conversion.
func (p *Preview) Function(ctx context.Context, address uint64) (image *gsym.Image, err error) {
	err = mmap.Guard(func() error {
		image, err = p.function(ctx, address)
		return err
	})
	return image, err
}

func (p *Preview) function(ctx context.Context, address uint64) (*gsym.Image, error) {
	if !p.conversion.layout.code.Contains(address) {
		return nil, gsym.ErrNotFound
	}
	window := span.Range{Start: address, End: address + 1}
	if claims := p.conversion.symbols.claimsIn(window); len(claims) > 0 {
		window = claims[0].Range
	}
	c := *p.conversion
	c.builder = &gsym.Builder{Jobs: 1}
	records, err := p.recordsIn(ctx, &c, window)
	if err == nil && len(records) == 0 {
		records, err = p.symbolRecords(ctx, &c, window)
	}
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(records, func(r *gsym.Record) bool { return r.Range().Contains(address) }) {
		return nil, ErrNeedsWhole
	}
	result, err := c.finish(ctx, records)
	if err != nil {
		return nil, err
	}
	return result.Image, nil
}

// Cost returns the work of all calls of Function so far, as a share of that of the whole conversion.
func (p *Preview) Cost() float64 {
	const shareOfUnit = 1.0 / 3 // its DIEs and its line program are read, but only one function is converted
	info := p.conversion.files.withDWARF().Section(".debug_info").Partial()
	return shareOfUnit * float64(p.read.Load()) / float64(max(1, len(info)))
}

// recordsIn returns records that overlap a window, and that other units could not change.
func (p *Preview) recordsIn(ctx context.Context, c *conversion, window span.Range) ([]*gsym.Record, error) {
	const mostWidenings = 3 // one is enough, unless functions overlap
	for range mostWidenings + 1 {
		records, err := p.convertWindow(ctx, c, window)
		if err != nil {
			return nil, err
		}
		// Whatever overlaps a record has a say in it.
		wider := window
		for _, r := range records {
			wider.Start = min(wider.Start, r.Range().Start)
			wider.End = max(wider.End, r.Range().End)
		}
		if wider == window {
			return records, nil
		}
		window = wider
	}
	return nil, ErrNeedsWhole
}

// convertWindow converts the units that state some of a window, until one describes all of it.
// Later ones hold only copies, which can win nothing from a flawless function; see [rank].
func (p *Preview) convertWindow(ctx context.Context, c *conversion, window span.Range) ([]*gsym.Record, error) {
	s := newDWARFSource(c, p.data, window)
	w := p.workers.Get().(*worker)
	defer p.workers.Put(w)
	w.join(c, s)

	var units []unitResult
	for index, unit := range p.units {
		if !unit.extent.code.Overlaps(window) {
			continue
		}
		result, err := p.convertUnit(ctx, w, index)
		if err != nil {
			return nil, err
		}
		units = append(units, result)
		if slices.ContainsFunc(result.records, func(r *gsym.Record) bool { return r.Range().Intersect(window) == window }) {
			break
		}
	}
	var known collected
	s.merge(c, units, &known)
	hadRecords := slices.ContainsFunc(units, func(u unitResult) bool { return len(u.records) > 0 })
	if hadRecords && len(known.records) == 0 {
		return nil, ErrNeedsWhole // so a later copy may count after all
	}
	return known.records, nil
}

func (p *Preview) convertUnit(ctx context.Context, w *worker, index int) (unitResult, error) {
	if err := ctx.Err(); err != nil {
		return unitResult{}, err
	}
	header := p.units[index].header
	p.read.Add(header.End - header.Offset)
	result, err := w.convert(index, header)
	if err == nil && !result.standsAlone() {
		err = ErrNeedsWhole
	}
	return result, err
}

// standsAlone reports whether the unit's records are flawless, and named without the other units.
func (u *unitResult) standsAlone() bool {
	isFlawed := func(r *gsym.Record) bool { return !rank(r.Rank).isFlawless() }
	if len(u.warnings) > 0 || slices.ContainsFunc(u.records, isFlawed) {
		return false
	}
	if len(u.pendingNames) == 0 { // the usual case, which need not pay for the set
		return true
	}
	functions := newNameSet([]unitResult{*u})
	return !slices.ContainsFunc(u.pendingNames, func(p pendingName) bool { return !p.isLocal(functions) })
}
