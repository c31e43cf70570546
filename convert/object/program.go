package object

import (
	"cmp"
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A Program gathers the symbols of a binary and its debug files, and learns from
// them which sections hold code. Firmware often runs code from RAM, in a section
// that is not flagged as code. A Program is not safe for concurrent use.
type Program struct {
	Symbols []Symbol

	binary  *File
	layout  *File // whose sections count: the binary, unless only a debug file has any
	flagged span.Set
	kinds   map[sectionKey]*symbolKinds
}

// A sectionKey finds a section in any file of a program. Its number can differ
// between them, and overlays share their addresses.
type sectionKey struct {
	name string
	span.Range
}

// An unflaggedSection is a loaded section that is not flagged as code.
type unflaggedSection struct {
	sectionKey
	reserved bool // it is known to have no contents, like .bss or a heap
}

// symbolKinds says which kinds of symbol a section defines.
type symbolKinds struct{ functions, labels, data bool }

// NewProgram returns a Program with no symbols yet.
func NewProgram(binary *File) *Program {
	return &Program{binary: binary, layout: binary, flagged: binary.CodeRanges(), kinds: map[sectionKey]*symbolKinds{}}
}

// ReadSymbols adds the symbols of the binary or of one of its debug files. On an
// error it adds those that it could read.
func (p *Program) ReadSymbols(f *File) error {
	if p.layout.Sectionless && !f.Sectionless {
		p.layout, p.flagged = f, f.CodeRanges()
	}
	symbols, err := f.container.symbols(p)
	if p.Symbols == nil {
		p.Symbols = symbols // usually the only table, and too large to copy
	} else {
		p.Symbols = append(p.Symbols, symbols...)
	}
	return err
}

func (p *Program) kindsIn(section sectionKey) *symbolKinds {
	if p.kinds[section] == nil {
		p.kinds[section] = &symbolKinds{}
	}
	return p.kinds[section]
}

// noteFunctionAt is for a function whose section is known only by its address.
func (p *Program) noteFunctionAt(address uint64) {
	if p.flagged.Contains(address) {
		return
	}
	for _, s := range p.layout.unflagged {
		if s.Contains(address) {
			p.kindsIn(s.sectionKey).functions = true
		}
	}
}

// Code returns the range of each section that is flagged as code or defines a function.
func (p *Program) Code() (sections []gsym.Range) {
	for _, s := range p.layout.Code {
		sections = append(sections, s.Range())
	}
	for _, s := range p.layout.unflagged {
		if p.kindsIn(s.sectionKey).functions {
			sections = append(sections, s.Range)
		}
	}
	return sections
}

// Overlays returns the addresses where several sections may have code, sorted and joined.
func (p *Program) Overlays() []gsym.Range {
	sections := p.Code()
	for _, s := range p.layout.unflagged {
		// Labels alone may be those of assembly, or only mark the bounds of data.
		if *p.kindsIn(s.sectionKey) == (symbolKinds{labels: true}) && !s.reserved {
			sections = append(sections, s.Range)
		}
	}
	slices.SortFunc(sections, func(a, b gsym.Range) int { return cmp.Compare(a.Start, b.Start) })
	var shared []span.Range
	var reach uint64
	for _, s := range sections {
		shared = append(shared, span.Range{Start: s.Start, End: min(s.End, reach)})
		reach = max(reach, s.End)
	}
	return span.NewSet(shared)
}
