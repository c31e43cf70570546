package standin

import (
	"cmp"
	"context"
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/stddwarf"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A unitRange is some code of one compilation unit.
type unitRange struct {
	gsym.Range
	dir string // in which it was compiled, with a final slash
}

// unitRanges serve --relativenames, since GSYM holds only whole paths. They are sorted by address.
type unitRanges []unitRange

// readUnits reads the first entry of each unit in a binary's DWARF, if it has any.
func readUnits(ctx context.Context, engine *symbolizer.Symbolizer, target symbolizer.Target) (units unitRanges, err error) {
	binary, _, err := engine.OpenFile(target.Path)
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	found, err := engine.Locate(ctx, binary, target.Arch)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	holder, err := object.Open(found.DebugFile(), found.Arch)
	if err != nil {
		return nil, err
	}
	defer holder.Close()
	if !holder.HasDWARF() {
		return nil, nil
	}
	err = mmap.Guard(func() error {
		data, err := stddwarf.Load(holder)
		if err == nil {
			units, err = listUnits(data)
		}
		return err
	})
	return units, err
}

func listUnits(data *dwarf.Data) (unitRanges, error) {
	var units unitRanges
	for entries := data.Reader(); ; entries.SkipChildren() {
		entry, err := entries.Next()
		if err != nil {
			return nil, err
		}
		if entry == nil {
			break
		}
		dir, _ := entry.Val(dwarf.AttrCompDir).(string)
		if dir == "" {
			continue
		}
		ranges, err := data.Ranges(entry)
		if err != nil {
			return nil, err
		}
		dir = strings.TrimSuffix(dir, "/") + "/"
		for _, r := range ranges {
			if r[0] < r[1] {
				units = append(units, unitRange{gsym.Range{Start: r[0], End: r[1]}, dir})
			}
		}
	}
	slices.SortStableFunc(units, func(a, b unitRange) int { return cmp.Compare(a.Start, b.Start) })
	return units, nil
}

// relativize takes the folder of the unit at an address off the paths of its frames.
func (units unitRanges) relativize(frames []symbolizer.Frame, address uint64) {
	i, found := slices.BinarySearchFunc(units, address, func(u unitRange, address uint64) int {
		if u.Contains(address) {
			return 0
		}
		return cmp.Compare(u.Start, address)
	})
	if !found {
		return
	}
	for j := range frames {
		frames[j].File = strings.TrimPrefix(frames[j].File, units[i].dir)
	}
}
