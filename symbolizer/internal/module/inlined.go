package module

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

// An inlinedIndex lists the functions that were inlined, by short name. It keeps only
// which functions to decode for each name: a kernel has millions of inlined ranges.
type inlinedIndex struct {
	names   []string                // sorted
	callers [][]int32               // for each of those, the sorted numbers of functions
	numbers map[gsym.StringID]int32 // into names, by stored name
}

func (m *Module) indexInlined() (*inlinedIndex, error) {
	callees, err := m.calleesByCaller()
	if err != nil {
		return nil, err
	}
	x := &inlinedIndex{numbers: map[gsym.StringID]int32{}}
	for _, ids := range callees {
		for _, id := range ids {
			x.numbers[id] = 0
		}
	}
	m.nameCallees(x)
	x.callers = make([][]int32, len(x.names))
	for caller, ids := range callees {
		for _, id := range ids {
			callers := &x.callers[x.numbers[id]]
			if last := len(*callers) - 1; last < 0 || (*callers)[last] != int32(caller) {
				*callers = append(*callers, int32(caller))
			}
		}
	}
	return x, nil
}

// calleesByCaller returns, for each function, the stored names of those that were inlined into it.
func (m *Module) calleesByCaller() ([][]gsym.StringID, error) {
	callees := make([][]gsym.StringID, m.Len())
	newSet := func() map[gsym.StringID]int { return map[gsym.StringID]int{} }
	return callees, parallel.For(m.Len(), newSet, func(seenBelow map[gsym.StringID]int, i int) error {
		return m.reader.EachInline(i, func(call gsym.Inline) {
			if seenBelow[call.Name] <= i {
				seenBelow[call.Name] = i + 1
				callees[i] = append(callees[i], call.Name)
			}
		})
	})
}

// nameCallees sets an index's names, and numbers the stored names that are its keys.
func (m *Module) nameCallees(x *inlinedIndex) {
	callees := slices.Sorted(maps.Keys(x.numbers))
	listed := make([]string, len(callees))
	_ = parallel.Each(len(callees), func(i int) error {
		listed[i] = names.FileName(m.shortName(callees[i]))
		return nil
	})
	numbers := map[string]int32{}
	for _, name := range listed {
		numbers[name] = 0
	}
	x.names = slices.Sorted(maps.Keys(numbers))
	for i, name := range x.names {
		numbers[name] = int32(i)
	}
	for i, callee := range callees {
		x.numbers[callee] = numbers[listed[i]]
	}
}

// InlinedNames returns a view of the listed name of every function that was inlined, sorted.
func (m *Module) InlinedNames() ([]string, error) {
	x, err := m.inlined()
	if err != nil {
		return nil, err
	}
	return x.names, nil
}

// FindInlined returns the index of a name in InlinedNames, or [gsym.ErrNotFound].
func (m *Module) FindInlined(name string) (int, error) {
	all, err := m.InlinedNames()
	if err != nil {
		return 0, err
	}
	for _, spelling := range names.Spellings(name) {
		if i, ok := slices.BinarySearch(all, spelling); ok {
			return i, nil
		}
	}
	return 0, gsym.ErrNotFound
}

// A CallSite is one range of an inlined call.
type CallSite struct {
	gsym.Range
	Caller gsym.Frame // the outer function, with the file and line of the call
}

// CallSites returns every range into which name i of InlinedNames was inlined, by address.
func (m *Module) CallSites(i int) (sites []CallSite, err error) {
	x, err := m.inlined()
	if err != nil {
		return nil, err
	}
	if i < 0 || i >= len(x.names) {
		return nil, gsym.ErrNotFound
	}
	for _, caller := range x.callers[i] {
		first := len(sites)
		err := m.eachCallSite(int(caller), func(callee gsym.StringID, site CallSite) {
			if x.numbers[callee] == int32(i) {
				sites = append(sites, site)
			}
		})
		if err != nil {
			return nil, err
		}
		slices.SortStableFunc(sites[first:], func(a, b CallSite) int { return cmp.Compare(a.Start, b.Start) })
	}
	return sites, nil
}

// eachCallSite visits every call site in function i.
func (m *Module) eachCallSite(i int, visit func(callee gsym.StringID, site CallSite)) error {
	_, caller, _ := m.reader.Symbol(i) // EachInline meets the same error
	return m.reader.EachInline(i, func(call gsym.Inline) {
		for _, r := range call.Ranges {
			visit(call.Name, CallSite{r, gsym.Frame{Name: caller, File: call.CallFile, Line: call.CallLine}})
		}
	})
}
