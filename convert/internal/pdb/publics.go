package pdb

import (
	"fmt"
	"sort"

	"github.com/gsymfs/gsymfs/convert/internal/codeview"
	"github.com/gsymfs/gsymfs/internal/radix"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A Public is a symbol that the linker saw, under its decorated name.
type Public struct {
	Name []byte
	// Range reaches to the next public or to the end of what its object file contributed.
	// No size is stored, so that can take in functions that are private to the file.
	span.Range
	IsCode bool
}

// Publics returns the public symbols. In reordered code, one comes once for each of its parts.
func (f *File) Publics() ([]Public, error) {
	l, err := f.readLayout()
	if err != nil {
		return nil, err
	}
	publics, err := f.readPublics(l.sections)
	if err != nil {
		return nil, fmt.Errorf("the public symbols: %w", err)
	}
	contributions, err := f.readContributions(l.sections)
	if err != nil {
		return nil, fmt.Errorf("the section contributions: %w", err)
	}
	limitToNext(publics)
	limitToContributions(publics, contributions)
	if !l.isReordered() {
		return publics, nil
	}
	var moved []Public
	for _, p := range publics {
		for part, to := range l.parts(p.Range) {
			moved = append(moved, Public{p.Name, span.Range{Start: to, End: to + part.Size()}, p.IsCode})
			if !p.IsCode {
				break
			}
		}
	}
	return moved, nil
}

// readPublics returns the symbols by address, each reaching to its section's end. It goes
// by the index, since the records also hold what earlier incremental links left behind.
func (f *File) readPublics(sections codeview.Sections) ([]Public, error) {
	const headerSize, sPub32, flagsOfCode = 28, 0x110e, 1 | 2
	if f.dbi.publics.Size() == 0 {
		return nil, nil
	}
	header := read(f.dbi.publics, 0, headerSize)
	hashSize, indexSize := uint64(header.U32()), uint64(header.U32())
	if header.Err() != nil {
		return nil, header.Err()
	}
	records, err := f.dbi.records.Bytes()
	if err != nil {
		return nil, err
	}
	index := read(f.dbi.publics, headerSize+hashSize, indexSize)
	publics := make([]Public, 0, index.Len()/4)
	for index.Len() > 0 {
		record, _, _ := codeview.CutRecord(records[min(uint64(index.U32()), uint64(len(records))):])
		c := record.At(0)
		flags, offset, section := c.U32(), c.U32(), c.U16()
		name := c.CString()
		if record.Kind != sPub32 || c.Err() != nil {
			index.Failf("the index leads to no symbol")
		}
		if r, ok := sections.Resolve(section, offset, 1); ok && len(name) > 0 {
			r.End = sections[section-1].End
			publics = append(publics, Public{name, r, flags&flagsOfCode != 0})
		}
	}
	radix.Sort(publics, func(p *Public) uint64 { return p.Start }, nil)
	return publics, index.Err()
}

func limitToNext(publics []Public) {
	for i := len(publics) - 2; i >= 0; i-- {
		p, next := &publics[i], &publics[i+1]
		if next.Start > p.Start {
			p.End = min(p.End, next.Start)
		} else {
			p.End = min(p.End, next.End)
		}
	}
}

// limitToContributions also marks the labels of assembly as code, which have no flags.
func limitToContributions(publics []Public, contributions []contribution) {
	radix.Sort(contributions, func(c *contribution) uint64 { return c.Start }, nil)
	for i := range publics {
		p := &publics[i]
		next := sort.Search(len(contributions), func(j int) bool { return contributions[j].Start > p.Start })
		if next < len(contributions) {
			p.End = min(p.End, contributions[next].Start)
		}
		if next > 0 && contributions[next-1].Contains(p.Start) {
			p.End = min(p.End, contributions[next-1].End)
			p.IsCode = p.IsCode || contributions[next-1].isCode
		}
	}
}
