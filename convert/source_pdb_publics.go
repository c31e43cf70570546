package convert

import (
	"fmt"
	"slices"
	"sort"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/span"
)

// publicSymbols is a PDB's, at the binary's addresses. The size of each function is the most that it can be.
type publicSymbols struct {
	code, data []object.Symbol
	err        error
}

func readPublics(c *conversion, file *object.File) (p publicSymbols) {
	if file == c.files.binary {
		return publicSymbols{code: c.symbols.code, data: c.symbols.data}
	}
	var symbols []object.Symbol
	err := mmap.Guard(func() (err error) {
		symbols, err = file.Symbols()
		return err
	})
	if err != nil {
		p.err = fmt.Errorf("the PDB is damaged: %w", err)
	}
	p.code = symbols[:0]
	for _, s := range symbols {
		s.Address += c.files.binary.ImageStart
		switch {
		case s.Kind == object.Data && c.options.Symbols:
			p.data = append(p.data, s)
		case s.Kind != object.Data && c.layout.code.Contains(s.Address):
			p.code = append(p.code, s)
		}
	}
	return p
}

// addPublics makes the public symbols the conversion's, along with those of the binary that are elsewhere.
func addPublics(c *conversion, publics publicSymbols, known *collected) error {
	described := known.covered()
	unwound := c.files.binary.FunctionRanges()
	isPublic := make(map[uint64]bool, len(publics.code))
	for i := range publics.code {
		s := &publics.code[i]
		s.Size = publicSize(span.Range{Start: s.Address, End: s.Address + s.Size}, described, unwound)
		isPublic[s.Address] = true
	}
	code, data := withoutRemainders(publics.code), publics.data
	if c.files.binary.Format != object.PDB {
		data = append(data, c.symbols.data...)
		for _, claim := range c.symbols.claims {
			if s := c.symbols.code[claim.Owner]; claim.Start == s.Address && !isPublic[s.Address] {
				s.Size = publicSize(claim.Range, described, unwound)
				code = append(code, s)
			}
		}
	}
	var limits []uint64
	for _, r := range c.layout.code {
		limits = append(limits, r.End)
	}
	c.symbols = newSymbolTable(code, data)
	c.symbols.claim(limits, c.layout.code)
	markFoldedSymbols(c.symbols, &known.loose)
	return c.warnings.tolerate(publics.err)
}

// publicSize cuts the most that a symbol can reach to where another function is known to start.
// It returns 0, which claims nothing more, for the symbol of a function that is described already.
func publicSize(reach span.Range, described span.Set, unwound []gsym.Range) uint64 {
	if rest := described.From(reach.Start); len(rest) > 0 {
		if rest[0].Contains(reach.Start) {
			return 0
		}
		reach.End = min(reach.End, rest[0].Start)
	}
	next := sort.Search(len(unwound), func(i int) bool { return unwound[i].Start > reach.Start })
	if next < len(unwound) {
		reach.End = min(reach.End, unwound[next].Start)
	}
	if next > 0 && unwound[next-1].Contains(reach.Start) {
		reach.End = min(reach.End, unwound[next-1].End)
	}
	return reach.Size()
}

// withoutRemainders is for reordered code, where a symbol comes once for each part of its reach.
// If one part is described, so is all of the function, and the parts that remain are not its own.
func withoutRemainders(publics []object.Symbol) []object.Symbol {
	isDescribed := map[string]bool{} // only of the names that claim code, which are usually few
	for _, s := range publics {
		if s.Size > 0 {
			isDescribed[string(s.Name)] = false
		}
	}
	for _, s := range publics {
		if _, claims := isDescribed[string(s.Name)]; claims && s.Size == 0 {
			isDescribed[string(s.Name)] = true
		}
	}
	return slices.DeleteFunc(publics, func(s object.Symbol) bool { return s.Size > 0 && isDescribed[string(s.Name)] })
}
