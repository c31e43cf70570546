package object

import (
	"cmp"
	"slices"

	"github.com/gsymfs/gsymfs/internal/span"
)

// A CodeSection is a section that is flagged as holding instructions.
type CodeSection struct {
	Name  string
	Index int // its place among the file's section headers
	span.Range
}

func (f *File) addCode(name string, index int, address, size uint64) {
	if r := (span.Range{Start: address, End: address + size}); !r.Empty() {
		f.Code = append(f.Code, CodeSection{name, index, r})
	}
}

// CodeRanges returns the addresses of the code sections. Remote caches name
// objects by it, so what it gives for a file must never change.
func (d *Description) CodeRanges() span.Set {
	ranges := make([]span.Range, len(d.Code))
	for i, s := range d.Code {
		ranges[i] = s.Range
	}
	return span.NewSet(ranges)
}

// UnflaggedCode returns the sections that are not flagged as code, and yet hold
// one of the functions among symbols. Firmware has such for code that runs from RAM.
func (f *File) UnflaggedCode(symbols []Symbol) []span.Range {
	flagged := f.CodeRanges()
	var strays []uint64
	for i := range symbols {
		if s := &symbols[i]; s.Kind == Function && !flagged.Contains(s.Address) {
			strays = append(strays, s.Address)
		}
	}
	slices.Sort(strays)
	return slices.DeleteFunc(slices.Clone(f.unflagged), func(section span.Range) bool {
		i, _ := slices.BinarySearch(strays, section.Start)
		return i == len(strays) || !section.Contains(strays[i])
	})
}

// Overlays returns the addresses that more than one code section has.
func (d *Description) Overlays() span.Set {
	sections := slices.SortedFunc(slices.Values(d.Code), func(a, b CodeSection) int { return cmp.Compare(a.Start, b.Start) })
	var shared []span.Range
	var reach uint64
	for _, s := range sections {
		shared = append(shared, span.Range{Start: s.Start, End: min(s.End, reach)})
		reach = max(reach, s.End)
	}
	return span.NewSet(shared)
}

// ModeBit returns the bit of a code address that selects an instruction set, or 0.
// For Thumb, microMIPS and MIPS16, each tool sets it in some tables and not in others.
func (d *Description) ModeBit() uint64 {
	switch d.Arch {
	case "arm", "armv6", "armv7", "armv7s", "armv7k", "mips":
		return 1
	}
	return 0
}
