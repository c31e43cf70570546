package module

import (
	"bytes"
	"slices"
	"sort"
	"strconv"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

// A symbolIndex gives the code that each stored name or alias stands for.
type symbolIndex map[string][]gsym.Range

func (m *Module) indexSymbols() (symbolIndex, error) {
	aliases := m.indexAliases()
	index := make(symbolIndex, m.Len())
	for i := range m.Len() {
		r, id, err := m.reader.Symbol(i)
		if err != nil {
			return nil, err
		}
		// A symbol that was cut in pieces is among the aliases, whole.
		name := m.reader.String(id)
		if !covers(aliases[name], r.Start) {
			index[name] = append(index[name], r)
		}
	}
	for name, ranges := range aliases {
		index[name] = append(index[name], ranges...)
	}
	return index, nil
}

// indexAliases returns each alias's ranges by address. One with no size reaches to the end of its function.
func (m *Module) indexAliases() symbolIndex {
	aliases := symbolIndex{}
	for _, alias := range decodeSymbols(m.entry.aliases) {
		r := gsym.Range{Start: alias.Address, End: alias.Address + alias.Size}
		if alias.Size == 0 {
			around, _, _ := m.FunctionAt(alias.Address)
			r.End = max(r.End, around.End)
		}
		known := aliases[alias.Name]
		if len(known) == 0 || known[len(known)-1].Start != r.Start {
			aliases[alias.Name] = append(known, r)
		}
	}
	return aliases
}

// covers reports whether an address is in the last of some sorted ranges that starts at or before it.
func covers(sorted []gsym.Range, address uint64) bool {
	after := sort.Search(len(sorted), func(i int) bool { return sorted[i].Start > address })
	return after > 0 && sorted[after-1].Contains(address)
}

// FunctionAt returns the function, or the part of one, that holds an address, and its stored name.
func (m *Module) FunctionAt(address uint64) (gsym.Range, string, error) {
	i, err := m.reader.Find(address)
	if err != nil {
		return gsym.Range{}, "", err
	}
	r, id, err := m.reader.Symbol(i)
	return r, m.reader.String(id), err
}

// Variable returns the data symbol that holds an address, or [gsym.ErrNotFound].
func (m *Module) Variable(address uint64) (Symbol, error) {
	all := m.variables()
	i := sort.Search(len(all), func(i int) bool { return all[i].Address > address }) - 1
	if i < 0 || address-all[i].Address >= max(all[i].Size, 1) {
		return Symbol{}, gsym.ErrNotFound
	}
	return all[i], nil
}

// Symbols returns the code of every symbol with a name.
func (m *Module) Symbols(name string) ([]gsym.Range, error) {
	index, err := m.symbols()
	return slices.Clone(index[name]), err
}

// Candidates returns the functions that a symbol, or a listed name, may mean.
func (m *Module) Candidates(name string) ([]gsym.Range, error) {
	symbols, err := m.Symbols(name)
	if err != nil {
		return nil, err
	}
	x, err := m.functions()
	if err != nil {
		return nil, err
	}
	var listed []int
	if i, ok := x.numbers[names.FileName(name)]; ok {
		listed = []int{i}
	} else if i, ok := x.numbers[name]; ok { // typed with its escapes
		listed = []int{i}
	} else if len(symbols) == 0 {
		listed = x.shared[name]
	}
	found := symbols
	for _, i := range listed {
		r, _, _ := m.reader.Symbol(i) // the index has read it
		if !slices.ContainsFunc(symbols, func(s gsym.Range) bool { return s.Start == r.Start }) {
			found = append(found, r)
		}
	}
	return found, nil
}

// SymbolTable returns a view of a text with a line for each function.
func (m *Module) SymbolTable() ([]byte, error) { return m.symbolTable() }

// HasSymbolTable reports whether SymbolTable would return at once.
func (m *Module) HasSymbolTable() bool { return m.hasSymbolTable.Load() }

func (m *Module) formatSymbolTable() ([]byte, error) {
	defer m.hasSymbolTable.Store(true)
	lines := make([][]byte, m.Len())
	err := parallel.Each(m.Len(), func(i int) error {
		r, id, err := m.reader.Symbol(i)
		stored := m.reader.String(id)
		rest := "\t" + names.Text(stored) + "\t" + names.Text(names.Demangle(stored)) + "\n"
		line := names.AppendHex(make([]byte, 0, 32+len(rest)), r.Start)
		line = strconv.AppendUint(append(line, '\t'), r.Size(), 10)
		lines[i] = append(line, rest...)
		return err
	})
	return bytes.Join(lines, nil), err
}
