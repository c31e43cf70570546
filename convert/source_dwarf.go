package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/internal/objdwarf"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/span"
)

// fromDWARF is the source for DWARF. Workers convert each unit by itself, and
// then merge decides whatever depends on more than one unit.
func fromDWARF(ctx context.Context, c *conversion, known *collected) error {
	if !c.files.withDWARF().HasDWARF() {
		return nil
	}
	defer c.files.closeDWARF() // before the memory that finishing takes
	err := addDWARF(ctx, c, known)
	if errors.Is(err, object.ErrUnsupported) {
		return err
	}
	if err != nil && !locate.IsTransient(err) {
		c.warnings.addf("the DWARF is ignored: %v", err)
		return nil
	}
	return err
}

func addDWARF(ctx context.Context, c *conversion, known *collected) error {
	data, err := loadDWARF(c.files, c.layout.code.Contains(0), &c.warnings)
	if err != nil {
		return err
	}
	return newDWARFSource(c, data, everywhere).addUnits(ctx, c, known)
}

// addUnits adds all the units, or on an error none.
func (s *dwarfSource) addUnits(ctx context.Context, c *conversion, known *collected) error {
	units, err := s.convertUnits(ctx, c)
	if err != nil {
		return err
	}
	// Units were read while the section was inflated, and its checksum comes last.
	if _, err := s.info.Bytes(); err != nil {
		return err
	}
	s.merge(c, units, known)
	s.warnOfLostUnits(c)
	return nil
}

func loadDWARF(f *files, zeroIsCode bool, warnings *warnings) (*dwarf.Data, error) {
	file := f.withDWARF()
	data, err := objdwarf.Load(file)
	if err != nil {
		return nil, err
	}
	data.ZeroIsCode = zeroIsCode
	if f.supplement == nil {
		return data, nil
	}
	data.Supplement, err = loadSupplement(f.supplement)
	if err != nil {
		err = warnings.tolerate(fmt.Errorf("the supplementary debug file cannot be read: %w", err))
	}
	return data, err
}

func loadSupplement(file *object.File) (*dwarf.Data, error) {
	data, err := objdwarf.Load(file)
	if err != nil {
		return nil, err
	}
	if _, err := file.Section(".debug_info").Bytes(); err != nil {
		return nil, err
	}
	return data, nil
}

// A dwarfSource is a program's DWARF, and what its workers have in common.
type dwarfSource struct {
	data         *dwarf.Data
	info         *object.Section
	owners       *owners
	linePrograms *linePrograms
	window       span.Range // the code to convert
}

var (
	// everywhere is the window of a whole conversion. In any other, only functions that have a DIE are converted.
	everywhere = span.Range{End: math.MaxUint64}
	// nowhere converts nothing, and only finds what code each unit describes.
	nowhere = span.Range{}
)

func newDWARFSource(c *conversion, data *dwarf.Data, window span.Range) *dwarfSource {
	return &dwarfSource{
		data:         data,
		info:         c.files.withDWARF().Section(".debug_info"),
		owners:       newOwners(len(c.symbols.claimsIn(window)) / 2),
		linePrograms: newLinePrograms(c.layout),
		window:       window,
	}
}

// convertUnits returns the result of each unit that can hold code, in order.
func (s *dwarfSource) convertUnits(ctx context.Context, c *conversion) ([]unitResult, error) {
	var (
		done  atomic.Int64 // bytes of .debug_info
		mu    sync.Mutex
		units []unitResult
	)
	work := func(indexes iter.Seq[int]) error {
		var w worker
		w.join(c, s)
		for index := range indexes {
			header, err := s.data.Header(index)
			if err != nil {
				return nil // merge reports it, once
			}
			if !header.HoldsTypes() {
				result, err := w.convert(index, header)
				if err != nil {
					return fmt.Errorf("the unit at %#x: %w", header.Offset, err)
				}
				mu.Lock()
				units = append(units, result)
				mu.Unlock()
			}
			s.info.Release(int(header.Offset))
			if progress := c.options.Progress; progress != nil {
				progress(done.Add(int64(header.End-header.Offset)), int64(len(s.info.Partial())))
			}
		}
		return nil
	}
	const unknown = math.MaxInt // the units end where a header fails
	err := c.pool.Deal(ctx, unknown, func(_ context.Context, indexes iter.Seq[int]) error {
		return mmap.Guard(func() error { return work(indexes) })
	})
	slices.SortFunc(units, func(a, b unitResult) int { return cmp.Compare(a.index, b.index) })
	return units, err
}

// merge adds the units to known, without the parts of them that depend on timing.
func (s *dwarfSource) merge(c *conversion, units []unitResult, known *collected) {
	dropConflictsAtZero(units)
	var loose []looseRows
	for _, u := range units {
		// Of the units that share a line program, only the first is sure to have listed its rows.
		if s.linePrograms.firstUnit[u.lineProgram] == u.index {
			loose = append(loose, u.loose...)
		}
	}
	for i, rows := range loose {
		if s.linePrograms.isShared(rows.program) { // so the rows may be in any of those units' extents
			loose[i].usable = []span.Range{rows.Range}
		}
	}
	known.loose = indexLooseRows(loose)
	resolvePendingNames(units, &known.loose, c.builder)

	atZero := 0
	for _, u := range units {
		atZero += u.atZero
	}
	// Without symbols, nothing tells the function at 0 from the discarded ones.
	zeroIsAmbiguous := atZero > 1 && len(c.symbols.code) == 0 && !c.layout.relocatable

	known.records = slices.Grow(known.records, len(s.owners.ranks))
	for _, u := range units {
		for _, record := range u.records {
			code := record.Range()
			if record.Name == 0 || s.owners.displaced[owner{code, rank(record.Rank)}] || zeroIsAmbiguous && code.Start == 0 {
				continue
			}
			known.records = append(known.records, record)
		}
		for _, warning := range u.warnings {
			if !s.owners.displaced[warning.about] {
				c.warnings.addf("%s", warning.text)
			}
		}
		known.hasGo = known.hasGo || u.isGo
	}
	known.records = withoutIntruders(known.records)
}

func (s *dwarfSource) warnOfLostUnits(c *conversion) {
	// Asking past the last unit tells why the list of units ends.
	_, err := s.data.Header(math.MaxInt)
	switch {
	case !errors.Is(err, io.EOF):
		c.warnings.addf(".debug_info is ignored from here on: %v", err)
	case s.data.HasPadding() && s.data.NumLinePrograms() > len(s.linePrograms.seen):
		c.warnings.addf(".debug_info has zeros in place of a unit: a program in .debug_line has none")
	}
}
