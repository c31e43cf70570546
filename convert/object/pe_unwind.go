package object

import (
	"cmp"
	"debug/pe"
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// FunctionRanges returns the code of each function in a PE file's exception table, in
// order. That lacks functions which use no stack, and 32-bit x86 has no such table.
func (f *File) FunctionRanges() []gsym.Range {
	p, isPE := f.container.(*peFile)
	if !isPE {
		return nil
	}
	var ranges []gsym.Range
	switch c := p.directory(pe.IMAGE_DIRECTORY_ENTRY_EXCEPTION); p.headers.Machine {
	case pe.IMAGE_FILE_MACHINE_AMD64:
		ranges = p.amd64Ranges(&c)
	case pe.IMAGE_FILE_MACHINE_ARM64:
		ranges = p.armRanges(&c, 4)
	case pe.IMAGE_FILE_MACHINE_ARMNT:
		ranges = p.armRanges(&c, 2)
	}
	ranges = slices.DeleteFunc(ranges, gsym.Range.Empty)
	slices.SortFunc(ranges, func(a, b gsym.Range) int { return cmp.Compare(a.Start, b.Start) })
	return ranges
}

// amd64Ranges joins the entries of one function. It has another wherever it saves more registers.
func (p *peFile) amd64Ranges(c *cursor.Cursor) (ranges []gsym.Range) {
	const entrySize = 12
	for c.Len() >= entrySize {
		r := gsym.Range{Start: p.base + uint64(c.U32()), End: p.base + uint64(c.U32())}
		parent, isChained := p.chainedTo(c.U32())
		if last := len(ranges) - 1; isChained && last >= 0 && ranges[last].Contains(parent) && ranges[last].End == r.Start {
			ranges[last].End = r.End
		} else {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

// chainedTo returns the start of the entry that some unwind information continues, if it does.
func (p *peFile) chainedTo(info uint32) (start uint64, ok bool) {
	const flagChained = 4 << 3
	c := p.at(info)
	flags := c.U8()
	c.Skip(1)                     // the size of the prologue
	codes := uint64(c.U8()) + 1   // their room is rounded up to an even number
	c.Skip(1 + 2*(codes-codes%2)) // the frame register, and the codes
	return p.base + uint64(c.U32()), flags&flagChained != 0 && c.Err() == nil
}

// armRanges reads each function's length, in some unit, from its entry or from the record that this points to.
func (p *peFile) armRanges(c *cursor.Cursor, unit uint64) (ranges []gsym.Range) {
	const entrySize, flagsOfPacked, packedLength, recordLength = 8, 3, 1<<11 - 1, 1<<18 - 1
	for c.Len() >= entrySize {
		start := (p.base + uint64(c.U32())) &^ p.ModeBit()
		word := c.U32()
		length := word >> 2 & packedLength
		if word&flagsOfPacked == 0 {
			record := p.at(word)
			length = record.U32() & recordLength
		}
		ranges = append(ranges, gsym.Range{Start: start, End: start + unit*uint64(length)})
	}
	return ranges
}
