package module

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/address"
	"github.com/gsymfs/gsymfs/internal/names"
)

// ErrAmbiguous means that several functions have a name.
var ErrAmbiguous = errors.New("several functions have this name")

// A symbolIndex gives the code that each stored name or alias stands for.
type symbolIndex map[string][]gsym.Range

func (c *contents) indexSymbols() (symbolIndex, error) {
	index := make(symbolIndex, c.Len())
	for _, alias := range readSymbols(c.facts.aliases) {
		i, err := c.reader.Find(alias.Address)
		if err != nil {
			continue
		}
		r, _, _ := c.reader.Symbol(i) // Find has read it
		if r.Start = alias.Address; alias.Size > 0 {
			r.End = alias.Address + alias.Size
		}
		if known := index[alias.Name]; len(known) == 0 || known[len(known)-1].Start != r.Start {
			index[alias.Name] = append(known, r)
		}
	}
	records := symbolIndex{}
	for i := range c.Len() {
		r, id, err := c.reader.Symbol(i)
		if err != nil {
			return nil, err
		}
		// A symbol that was cut in pieces is among the aliases, whole.
		name := c.reader.String(id)
		whole := index[name]
		at, _ := slices.BinarySearchFunc(whole, r.Start+1, func(s gsym.Range, start uint64) int { return cmp.Compare(s.Start, start) })
		if at == 0 || !whole[at-1].Contains(r.Start) {
			records[name] = append(records[name], r)
		}
	}
	for name, ranges := range index {
		records[name] = append(records[name], ranges...)
	}
	return records, nil
}

// Symbols returns the code of every symbol with a name.
func (c *contents) Symbols(name string) ([]gsym.Range, error) {
	index, err := c.symbols()
	return slices.Clone(index[name]), err
}

// candidates returns the functions that a symbol, or a name in the listing, may mean.
func (c *contents) candidates(function string) ([]gsym.Range, error) {
	found, err := c.Symbols(function)
	if err != nil {
		return nil, err
	}
	listing, err := c.functions()
	if err != nil {
		return nil, err
	}
	var listed []int
	if i, ok := listing.numbers[names.FileName(function)]; ok {
		listed = []int{i}
	} else if i, ok := listing.numbers[function]; ok { // typed with its escapes
		listed = []int{i}
	} else if len(found) == 0 {
		listed = listing.shared[function]
	}
	symbols := len(found)
	for _, i := range listed {
		r, _, _ := c.reader.Symbol(i) // the listing has read it
		if !slices.ContainsFunc(found[:symbols], func(s gsym.Range) bool { return s.Start == r.Start }) {
			found = append(found, r)
		}
	}
	return found, nil
}

// Resolve returns the link-time address that spec names. For a return address,
// which may lie just past its function, that is the address of the byte before.
func (c *contents) Resolve(spec address.Spec, caller bool) (uint64, error) {
	var back uint64
	if caller {
		back = 1
	}
	if spec.Function == "" {
		if spec.Value < back {
			return 0, gsym.ErrNotFound
		}
		return spec.Value - back, nil
	}
	found, err := c.candidates(spec.Function)
	if err != nil {
		return 0, err
	}
	if spec.Size != 0 {
		found = c.ofSize(found, spec.Size)
	}
	switch {
	case len(found) == 0 && spec.Size != 0:
		return 0, notFound(fmt.Sprintf("no function named %s has size %#x", names.Text(spec.Function), spec.Size))
	case len(found) == 0:
		return 0, notFound("no function is named " + names.Text(spec.Function))
	case len(found) > 1:
		return 0, c.ambiguity(found)
	case spec.Value >= found[0].Size()+back:
		return 0, notFound(fmt.Sprintf("%s is only %#x bytes long", names.Text(spec.Function), found[0].Size()))
	}
	return found[0].Start + spec.Value - back, nil
}

// notFound is [gsym.ErrNotFound] with a reason of its own.
type notFound string

func (e notFound) Error() string { return string(e) }
func (notFound) Unwrap() error   { return gsym.ErrNotFound }

// ofSize keeps the functions that the kernel could give a size. It measures to
// the next symbol, padding included, or to the end of a module's page.
func (c *contents) ofSize(found []gsym.Range, size uint64) []gsym.Range {
	var exact, possible []gsym.Range
	for _, r := range found {
		next := sort.Search(c.Len(), func(i int) bool { return c.reader.Start(i) >= r.End })
		if next < c.Len() && c.reader.Start(next)-r.Start == size || r.Size() == size {
			exact = append(exact, r)
		} else if size > r.Size() && (next == c.Len() || r.Start+size < c.reader.Start(next) || c.reader.Start(next) == r.End) {
			possible = append(possible, r) // the last in its section, as far as a GSYM can tell
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return possible
}

func (c *contents) ambiguity(found []gsym.Range) error {
	const most = 10
	slices.SortFunc(found, func(a, b gsym.Range) int { return cmp.Compare(a.Start, b.Start) })
	var choices []string
	for _, r := range found[:min(len(found), most)] {
		var a Answer
		if c.Lookup(r.Start, &a) == nil {
			listing, _ := c.functions() // candidates has made it
			i, _ := c.reader.Find(r.Start)
			choices = append(choices, fmt.Sprintf("%s (size %#x, %s)", listing.names[i], r.Size(), a.Frames[len(a.Frames)-1].AppendPlace(nil)))
		}
	}
	if len(found) > most {
		choices = append(choices, fmt.Sprintf("and %d more", len(found)-most))
	}
	return fmt.Errorf("%w: %s", ErrAmbiguous, strings.Join(choices, ", "))
}
