package object

import (
	"cmp"
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A CodeSection is a section that is flagged as holding instructions.
type CodeSection struct {
	Name       string
	Index      int // among the file's section headers
	Start, End uint64
}

// Range returns the section's addresses.
func (s CodeSection) Range() gsym.Range { return gsym.Range{Start: s.Start, End: s.End} }

func (f *File) addCode(name string, index int, address, size uint64) {
	if end := address + size; end > address {
		f.Code = append(f.Code, CodeSection{Name: name, Index: index, Start: address, End: end})
	}
}

// CodeRanges returns the addresses of the code sections, sorted and joined. Remote
// caches name objects by it, so what it prints for a file must never change.
func (d *Description) CodeRanges() []gsym.Range {
	ranges := make([]span.Range, len(d.Code))
	for i, s := range d.Code {
		ranges[i] = s.Range()
	}
	return span.NewSet(ranges)
}

// AllCode returns the range of each section that holds code. That includes one
// which is not flagged as code, if the symbols put code there. Firmware has such
// sections for code that runs from RAM.
func (f *File) AllCode(symbols []Symbol) []gsym.Range {
	sections := f.unflaggedCode(symbols)
	for _, s := range f.Code {
		sections = append(sections, s.Range())
	}
	return sections
}

// Overlays returns the addresses that more than one of the sections has, sorted and joined.
func Overlays(sections []gsym.Range) []gsym.Range {
	sections = slices.SortedFunc(slices.Values(sections), func(a, b gsym.Range) int { return cmp.Compare(a.Start, b.Start) })
	var shared []span.Range
	var reach uint64
	for _, s := range sections {
		shared = append(shared, span.Range{Start: s.Start, End: min(s.End, reach)})
		reach = max(reach, s.End)
	}
	return span.NewSet(shared)
}

func (f *File) unflaggedCode(symbols []Symbol) []span.Range {
	flagged := span.Set(f.CodeRanges())
	var strays []uint64
	for i := range symbols {
		if s := &symbols[i]; s.unflagged || s.Kind == Function && !flagged.Contains(s.Address) {
			strays = append(strays, s.Address)
		}
	}
	slices.Sort(strays)
	return slices.DeleteFunc(slices.Clone(f.unflagged), func(section span.Range) bool {
		i, _ := slices.BinarySearch(strays, section.Start)
		return i == len(strays) || !section.Contains(strays[i])
	})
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
