package convert

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/radix"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A symbolTable is the symbols of all inputs together.
type symbolTable struct {
	code      []object.Symbol // by address, then by comparePreference
	addresses []uint64        // of each, packed for searching
	data      []object.Symbol
	// claims is the code that each symbol would name if there were no debug
	// data. Its owners index code.
	claims []span.Claim
}

// newSymbolTable takes over both slices. Call claim next.
func newSymbolTable(code, data []object.Symbol) *symbolTable {
	t := &symbolTable{code: sortSymbols(code), data: data}
	t.addresses = make([]uint64, len(t.code))
	for i := range t.code {
		t.addresses[i] = t.code[i].Address
	}
	return t
}

// sortSymbols sorts in place and drops repeats, as most symbols are in .dynsym too.
func sortSymbols(symbols []object.Symbol) []object.Symbol {
	radix.Sort(symbols, func(s *object.Symbol) uint64 { return s.Address }, comparePreference)
	return slices.CompactFunc(symbols, func(a, b object.Symbol) bool {
		return a.Address == b.Address && comparePreference(a, b) == 0
	})
}

// comparePreference orders symbols at one address as perf does, so that it sees
// its own name in our outer frame. An IFUNC comes last: it is not its resolver's name.
func comparePreference(a, b object.Symbol) int {
	last := func(x, y bool) int {
		switch {
		case x == y:
			return 0
		case x:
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

// at returns the symbols at an address, the preferred first.
func (t *symbolTable) at(address uint64) []object.Symbol {
	first, _ := slices.BinarySearch(t.addresses, address)
	return t.groupAt(first, address)
}

// groupAt returns the symbols from first on that are at an address.
func (t *symbolTable) groupAt(first int, address uint64) []object.Symbol {
	// Most groups have one symbol, but ICF can put thousands together.
	rest, bound := t.addresses[first:], 1
	for bound < len(rest) && rest[bound] == address {
		bound *= 2
	}
	n := sort.Search(min(bound, len(rest)), func(i int) bool { return rest[i] != address })
	return t.code[first : first+n]
}

// hasUnsized reports whether, at some address, even the preferred symbol has no size.
func (t *symbolTable) hasUnsized() bool {
	for i := range t.code {
		if t.code[i].Size == 0 && (i == 0 || t.addresses[i-1] != t.addresses[i]) {
			return true
		}
	}
	return false
}

// claim works out what each symbol covers. One without a size reaches to the
// next symbol or limit, unless it is a mere label inside a function that has one.
func (t *symbolTable) claim(limits []uint64, code span.Set) {
	slices.Sort(limits)
	claims := make([]span.Claim, 0, len(t.code))
	var sizedUntil uint64
	for i := 0; i < len(t.code); {
		address := t.addresses[i]
		group := t.groupAt(i, address)
		room := code.From(address)[0].End - address
		var longest uint64
		for j, s := range group {
			// A later symbol names only what the preferred ones fall short of.
			if size := min(s.Size, room); size > longest {
				claims = append(claims, span.Claim{Range: span.Range{Start: address, End: address + size}, Owner: i + j})
				longest = size
				sizedUntil = max(sizedUntil, address+size)
			}
		}
		next := i + len(group)
		if longest == 0 && address >= sizedUntil {
			after, _ := slices.BinarySearch(limits, address+1)
			end := limits[after] // at the latest, its section's end
			if next < len(t.code) {
				end = min(end, t.addresses[next])
			}
			claims = append(claims, span.Claim{Range: span.Range{Start: address, End: end}, Owner: i})
		}
		i = next
	}
	t.claims = span.Flatten(make([]span.Claim, 0, len(claims)), claims)
}

// claimsAny reports whether a symbol covers part of r.
func (t *symbolTable) claimsAny(r span.Range) bool {
	rest := span.EndingAfter(t.claims, r.Start)
	return len(rest) > 0 && rest[0].Start < r.End
}

// claimsIn returns the claims that cover part of r.
func (t *symbolTable) claimsIn(r span.Range) []span.Claim {
	rest := span.EndingAfter(t.claims, r.Start)
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].Start >= r.End })]
}

// isSplit reports whether another symbol starts inside r, and may have cut it in two.
func (t *symbolTable) isSplit(r span.Range) bool {
	next, _ := slices.BinarySearch(t.addresses, r.Start+1)
	return next < len(t.addresses) && t.addresses[next] < r.End
}

// aliases returns the code symbols that no record restates in name, start and size.
func (t *symbolTable) aliases(records []*gsym.Record, builder *gsym.Builder) []Symbol {
	byStart := make(map[uint64]*gsym.Record, len(records))
	for _, r := range records {
		byStart[r.Range().Start] = r
	}
	var aliases []Symbol
	for _, s := range t.code {
		r := byStart[s.Address]
		restated := r != nil && r.Name == builder.String(s.Name) &&
			(s.Size == 0 || s.Size == r.Range().Size()) && !t.isSplit(r.Range())
		if !restated {
			aliases = append(aliases, Symbol{string(s.Name), s.Address, s.Size})
		}
	}
	return aliases
}

// variables returns the preferred data symbol at each address.
func (t *symbolTable) variables() []Symbol {
	var variables []Symbol
	for _, s := range sortSymbols(t.data) {
		if n := len(variables); n == 0 || variables[n-1].Address != s.Address {
			variables = append(variables, Symbol{string(s.Name), s.Address, s.Size})
		}
	}
	return variables
}
