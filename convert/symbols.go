package convert

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A symbolTable is the symbols of all inputs together.
type symbolTable struct {
	code      []object.Symbol // by address, then by fitness to name the code there
	addresses []uint64        // of each, packed for searching
	data      []object.Symbol
	// claims is the code that each symbol would name if there were no debug
	// data. Its owners index code.
	claims  []span.Claim
	claimed span.Set
}

func (c *conversion) readSymbols() *symbolTable {
	f := c.files
	var err error
	if f.mini, err = f.binary.MiniDebugInfo(); err != nil && !errors.Is(err, os.ErrNotExist) {
		c.warnings.addf("%v", err)
	}
	t := &symbolTable{}
	limits := f.binary.Starts() // where code without a size must end
	var code []object.Symbol
	for _, file := range []*object.File{f.binary, f.debug, f.mini} {
		if file == nil {
			continue
		}
		symbols, err := file.Symbols()
		if err != nil {
			c.warnings.addf("%v", err)
		}
		symbols = slices.DeleteFunc(symbols, func(s object.Symbol) bool {
			inCode := c.code.Contains(s.Address)
			if s.Kind == object.Data && inCode {
				limits = append(limits, s.Address)
			}
			if s.Kind == object.Data && c.Symbols {
				t.data = append(t.data, s)
			}
			return s.Kind == object.Data || !inCode
		})
		if code == nil {
			code = symbols
		} else {
			code = append(code, symbols...)
		}
	}
	for _, section := range f.binary.Code {
		limits = append(limits, section.End)
	}
	t.sort(code)
	t.claim(limits, c.code)
	return t
}

// sort orders small keys rather than the symbols, since no unit can start until it is done.
func (t *symbolTable) sort(symbols []object.Symbol) {
	type key struct {
		address uint64
		index   int
	}
	keys := make([]key, len(symbols))
	for i := range symbols {
		keys[i] = key{symbols[i].Address, i}
	}
	slices.SortFunc(keys, func(a, b key) int {
		if a.address != b.address {
			return cmp.Compare(a.address, b.address)
		}
		return compareFitness(&symbols[a.index], &symbols[b.index])
	})
	t.code, t.addresses = make([]object.Symbol, 0, len(keys)), make([]uint64, 0, len(keys))
	for _, k := range keys {
		s := &symbols[k.index]
		// Most symbols are in .dynsym too.
		if n := len(t.code); n == 0 || t.addresses[n-1] != k.address || compareFitness(&t.code[n-1], s) != 0 {
			t.code, t.addresses = append(t.code, *s), append(t.addresses, k.address)
		}
	}
}

// compareFitness orders symbols at one address as perf does, so that it sees
// its own name in our outer frame. An IFUNC comes last: it is not its resolver's name.
func compareFitness(a, b *object.Symbol) int {
	last := func(x, y bool) int {
		if x == y {
			return 0
		} else if x {
			return 1
		}
		return -1
	}
	underscores := func(name []byte) int { return len(name) - len(bytes.TrimLeft(name, "_")) }
	return cmp.Or(
		last(a.Kind == object.Indirect, b.Kind == object.Indirect),
		last(a.Size == 0, b.Size == 0),
		cmp.Compare(a.Binding, b.Binding),
		cmp.Compare(underscores(a.Name), underscores(b.Name)),
		cmp.Compare(len(b.Name), len(a.Name)),
		bytes.Compare(a.Name, b.Name),
		cmp.Compare(b.Size, a.Size),
	)
}

// at returns the symbols at an address, the fittest first.
func (t *symbolTable) at(address uint64) []object.Symbol {
	first, _ := slices.BinarySearch(t.addresses, address)
	return t.groupAt(first, address)
}

func (t *symbolTable) groupAt(first int, address uint64) []object.Symbol {
	end := first
	for end < len(t.addresses) && t.addresses[end] == address {
		end++
	}
	return t.code[first:end]
}

// claim works out what each symbol covers. One without a size reaches to the
// next symbol or limit, unless it is a mere label inside a function that has one.
func (t *symbolTable) claim(limits []uint64, code span.Set) {
	slices.Sort(limits)
	var claims []span.Claim
	var sizedUntil uint64
	for i := 0; i < len(t.code); {
		address := t.addresses[i]
		group, sized := t.groupAt(i, address), false
		room := code.From(address)[0].End - address
		var longest uint64
		for j, s := range group {
			// A less fit symbol names only what the fitter ones fall short of.
			if size := min(s.Size, room); size > longest {
				claims = append(claims, span.Claim{Range: span.Range{Start: address, End: address + size}, Owner: i + j})
				longest, sized, sizedUntil = size, true, max(sizedUntil, address+size)
			}
		}
		if next := i + len(group); !sized && address >= sizedUntil {
			after, _ := slices.BinarySearch(limits, address+1)
			end := limits[after] // at the latest, its section's end
			if next < len(t.code) {
				end = min(end, t.addresses[next])
			}
			claims = append(claims, span.Claim{Range: span.Range{Start: address, End: end}, Owner: i})
		}
		i += len(group)
	}
	t.claims = span.Flatten(make([]span.Claim, 0, len(claims)), claims)
	ranges := make([]span.Range, len(t.claims))
	for i, claim := range t.claims {
		ranges[i] = claim.Range
	}
	t.claimed = span.NewSet(ranges)
}

// fromSymbols makes records for the code that only symbols describe.
func (c *conversion) fromSymbols(covered span.Set, loose []looseRows) []gsym.Record {
	var records []gsym.Record
	var fn gsym.Function
	lines := indexLooseRows(loose)
	for _, claim := range c.symbols.claims {
		s := &c.symbols.code[claim.Owner]
		for gap := range covered.Gaps(claim.Range) {
			// Without a size, a symbol says nothing of what follows a known function.
			if s.Size == 0 && gap.Start != s.Address {
				break
			}
			fn = gsym.Function{Range: gap, Name: c.builder.String(s.Name), Rows: lines.appendRows(fn.Rows[:0], gap)}
			if record, err := c.builder.Encode(&fn); err != nil {
				c.warnings.addf("%v", err)
			} else {
				records = append(records, record)
			}
		}
	}
	return records
}

// aliases returns the code symbols that no record restates in name, start and size.
func (c *conversion) aliases(records []gsym.Record) []Symbol {
	byStart := make(map[uint64]*gsym.Record, len(records))
	for i := range records {
		byStart[records[i].Range().Start] = &records[i]
	}
	var aliases []Symbol
	for _, s := range c.symbols.code {
		r := byStart[s.Address]
		if r == nil || r.Name != c.builder.String(s.Name) || s.Size != 0 && s.Size != r.Range().Size() || c.symbols.isSplit(r.Range()) {
			aliases = append(aliases, Symbol{string(s.Name), s.Address, s.Size})
		}
	}
	return aliases
}

// isSplit reports whether another symbol starts inside r, and may have cut it in two.
func (t *symbolTable) isSplit(r span.Range) bool {
	next, _ := slices.BinarySearch(t.addresses, r.Start+1)
	return next < len(t.addresses) && t.addresses[next] < r.End
}

// variables returns the fittest data symbol at each address.
func (t *symbolTable) variables() []Symbol {
	var sorted symbolTable
	sorted.sort(t.data)
	var variables []Symbol
	for i, s := range sorted.code {
		if i == 0 || sorted.addresses[i-1] != s.Address {
			variables = append(variables, Symbol{string(s.Name), s.Address, s.Size})
		}
	}
	return variables
}
