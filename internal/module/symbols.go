package module

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/convert/object"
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
		r := gsym.Range{Start: alias.Address, End: alias.Address + alias.Size}
		if around, _, ok := c.FunctionAt(alias.Address); ok && alias.Size == 0 {
			r.End = around.End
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

// FunctionAt returns the function, or the part of one, that holds an address, and its stored name.
func (c *contents) FunctionAt(address uint64) (r gsym.Range, name string, ok bool) {
	i, err := c.reader.Find(address)
	if err != nil {
		return r, "", false
	}
	r, id, _ := c.reader.Symbol(i) // Find has read it
	return r, c.reader.String(id), true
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
func (c *contents) Resolve(spec address.Spec, caller bool, layout *object.Description) (uint64, error) {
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
	function, err := c.Choose(found, spec, layout)
	if err != nil {
		return 0, err
	}
	if spec.Value >= function.Size()+back {
		return 0, notFound(fmt.Sprintf("%s is only %#x bytes long", names.Text(spec.Function), function.Size()))
	}
	return function.Start + spec.Value - back, nil
}

// Choose returns the one function that spec means, of those found under its name.
func (c *contents) Choose(found []gsym.Range, spec address.Spec, layout *object.Description) (gsym.Range, error) {
	if len(found) == 0 {
		return gsym.Range{}, notFound("no function is named " + names.Text(spec.Function))
	}
	if spec.Size != 0 {
		found = c.ofKernelSize(found, spec.Size, layout)
	}
	switch len(found) {
	case 0:
		return gsym.Range{}, notFound(fmt.Sprintf("no function named %s has size %#x", names.Text(spec.Function), spec.Size))
	case 1:
		return found[0], nil
	}
	return gsym.Range{}, c.ambiguity(found)
}

// notFound is [gsym.ErrNotFound] with a reason of its own.
type notFound string

func (e notFound) Error() string { return string(e) }
func (notFound) Unwrap() error   { return gsym.ErrNotFound }

func (c *contents) ambiguity(found []gsym.Range) error {
	const most = 10
	listing, err := c.functions()
	if err != nil {
		return err
	}
	slices.SortFunc(found, func(a, b gsym.Range) int { return cmp.Compare(a.Start, b.Start) })
	var choices []string
	for _, r := range found[:min(len(found), most)] {
		var a Answer
		if c.Lookup(r.Start, &a) == nil {
			i, _ := c.reader.Find(r.Start)
			choices = append(choices, fmt.Sprintf("%s (size %#x, %s)", listing.names[i], r.Size(), a.Frames[len(a.Frames)-1].AppendPlace(nil)))
		}
	}
	if len(found) > most {
		choices = append(choices, fmt.Sprintf("and %d more", len(found)-most))
	}
	return fmt.Errorf("%w: %s", ErrAmbiguous, strings.Join(choices, ", "))
}
