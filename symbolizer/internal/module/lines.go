package module

import (
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/radix"
)

// A LineRange is a longest range, within one outer function, in which some frame has a name and a line.
type LineRange struct {
	gsym.Range
	Line        uint32
	Name, Outer gsym.StringID
}

// LineRanges returns the ranges of file i of SourceFiles by line, then address, then outermost first.
func (m *Module) LineRanges(i int) ([]LineRange, error) {
	x, err := m.sourcesWith(i)
	if err != nil {
		return nil, err
	}
	ranges := m.rangesByAddress(x.code[i])
	radix.Sort(ranges, func(r *LineRange) uint64 { return uint64(r.Line) }, nil) // which is stable
	return ranges, nil
}

// rangesByAddress unpacks a file's extents, and joins those of one frame that touch or overlap.
// They touch where a line has both code of its own and an inlined call, and overlap in recursion.
func (m *Module) rangesByAddress(code sourceCode) []LineRange {
	count := 0
	for _, part := range code {
		count += part.count
	}
	ranges := make([]LineRange, 0, count)
	var open []int // those of the ranges that a later extent may reach
	var outer gsym.StringID
	current := -1
	join := func(function int, e gsym.Extent) {
		if function != current {
			current = function
			open = open[:0]
			_, outer, _ = m.reader.Symbol(function) // the index has read it
		}
		open = slices.DeleteFunc(open, func(i int) bool { return ranges[i].End < e.Start })
		for _, i := range open {
			if r := &ranges[i]; r.Line == e.Line && r.Name == e.Name {
				r.End = max(r.End, e.End)
				return
			}
		}
		open = append(open, len(ranges))
		ranges = append(ranges, LineRange{Range: e.Range, Line: e.Line, Name: e.Name, Outer: outer})
	}
	for _, part := range code {
		part.each(join)
	}
	return ranges
}
