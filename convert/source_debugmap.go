package convert

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/internal/objdwarf"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/internal/span"
)

// fromDebugMap is the source for the DWARF that a Mach-O linker leaves in its object files. Each is
// read as if it were the binary's own, with its addresses translated to where its functions went.
func fromDebugMap(ctx context.Context, c *conversion, known *collected) error {
	if len(c.files.objects) == 0 {
		return nil
	}
	objects, err := listMappedObjects(c.files)
	if err != nil {
		return err
	}
	shareOutCode(objects)
	if err := convertObjects(ctx, c, objects); err != nil {
		return err
	}
	var loose []looseRows
	for _, o := range objects {
		known.records = append(known.records, o.known.records...)
		known.hasGo = known.hasGo || o.known.hasGo
		loose = append(loose, o.known.loose.loose...)
		for _, text := range o.warnings.list() {
			c.warnings.addf("%s: %s", o.entry, text)
		}
	}
	known.loose = indexLooseRows(loose)
	return nil
}

// A mappedObject is an entry of the debug map that was found, and what it yields.
type mappedObject struct {
	entry *object.MapEntry
	file  *objectFile
	owned []int // the entry's functions whose code it describes

	known    collected
	warnings warnings
}

func listMappedObjects(f *files) (objects []*mappedObject, err error) {
	entries := f.binary.DebugMap()
	for _, file := range f.objects {
		for _, i := range file.entries {
			if i >= uint64(len(entries)) {
				return nil, fmt.Errorf("an input is for entry %d of the debug map, which has %d", i, len(entries))
			}
			objects = append(objects, &mappedObject{entry: &entries[i], file: file})
		}
	}
	return objects, nil
}

// shareOutCode gives each piece of code to the first function that the map has there.
// There are several where the linker folded them, and an answer must come from just one.
func shareOutCode(objects []*mappedObject) {
	type function struct {
		span.Range
		object *mappedObject
		index  int
	}
	var all []function
	for _, o := range objects {
		for i, fn := range o.entry.Functions {
			all = append(all, function{fn.Range, o, i})
		}
	}
	slices.SortStableFunc(all, func(a, b function) int { return cmp.Compare(a.Start, b.Start) })
	var reach uint64
	for _, fn := range all {
		if fn.Start >= reach {
			fn.object.owned = append(fn.object.owned, fn.index)
			reach = fn.End
		}
	}
}

// convertObjects shares the objects among the cores. One that has much of the code, as under LTO, gets them all.
func convertObjects(ctx context.Context, c *conversion, objects []*mappedObject) error {
	const largeShare = 4 // one in so many functions
	functions := 0
	for _, o := range objects {
		functions += len(o.owned)
	}
	var small []*mappedObject
	for _, o := range objects {
		if len(o.owned)*largeShare < functions {
			small = append(small, o)
		} else if err := o.convert(ctx, c, c.pool); err != nil {
			return err
		}
	}
	return c.pool.Deal(ctx, len(small), func(ctx context.Context, numbers iter.Seq[int]) error {
		alone := parallel.NewPool(1)
		for i := range numbers {
			if err := small[i].convert(ctx, c, alone); err != nil {
				return err
			}
		}
		return nil
	})
}

// convert fails only if the machine does, or if ctx ends. Damage becomes a warning.
func (o *mappedObject) convert(ctx context.Context, program *conversion, pool *parallel.Pool) error {
	defer o.file.release()
	c := &conversion{files: program.files, layout: program.layout, symbols: program.symbols, builder: program.builder, pool: pool}
	err := mmap.Guard(func() error { return o.addUnits(ctx, c) })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	o.warnings = c.warnings
	if err != nil {
		return o.warnings.tolerate(fmt.Errorf("its DWARF is ignored: %w", err))
	}
	return nil
}

func (o *mappedObject) addUnits(ctx context.Context, c *conversion) error {
	input, err := o.file.open()
	if err != nil {
		return err
	}
	linked, err := input.Object(c.files.binary, o.entry)
	if err != nil {
		return err
	}
	defer linked.Close()
	data, err := objdwarf.Load(linked.File)
	if err != nil {
		return err
	}
	data.ZeroIsCode = true
	data.Moves = o.moves(linked.Addresses)
	s := &dwarfSource{
		data:         data,
		info:         linked.Section(".debug_info"),
		owners:       newOwners(len(o.owned)),
		linePrograms: newLinePrograms(c.layout),
		window:       everywhere,
	}
	return s.addUnits(ctx, c, &o.known)
}

// moves says where the object's functions went, given where it has them. It leaves out those that the linker dropped.
func (o *mappedObject) moves(addresses []uint64) dwarf.AddressMap {
	moves := make(dwarf.AddressMap, 0, len(o.owned))
	for _, i := range o.owned {
		fn := &o.entry.Functions[i]
		moves = append(moves, dwarf.Move{Range: span.Range{Start: addresses[i], End: addresses[i] + fn.Size()}, To: fn.Start})
	}
	slices.SortStableFunc(moves, func(a, b dwarf.Move) int { return cmp.Compare(a.Start, b.Start) })
	var reach uint64
	return slices.DeleteFunc(moves, func(m dwarf.Move) bool {
		overlaps := m.Start < reach // only in a damaged map
		reach = max(reach, m.End)
		return overlaps
	})
}
