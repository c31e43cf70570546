package module

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

// An inlinedIndex lists the functions that were inlined, by short name. It keeps only
// which functions to decode for each name: a kernel has millions of inlined ranges.
type inlinedIndex struct {
	names []string // sorted
	uses  map[string]*inlinedUses
}

type inlinedUses struct {
	callees map[gsym.StringID]bool // the stored names that have this short one
	callers []int32                // function numbers, sorted
}

func (m *Module) indexInlined() (*inlinedIndex, error) {
	callers, err := m.callersByCallee()
	if err != nil {
		return nil, err
	}
	callees := slices.Collect(maps.Keys(callers))
	listed := make([]string, len(callees))
	_ = parallel.Each(len(callees), func(i int) error {
		listed[i] = names.FileName(m.shortName(callees[i]))
		return nil
	})
	x := &inlinedIndex{uses: map[string]*inlinedUses{}}
	for i, callee := range callees {
		uses := x.uses[listed[i]]
		if uses == nil {
			uses = &inlinedUses{callees: map[gsym.StringID]bool{}}
			x.uses[listed[i]] = uses
		}
		uses.callees[callee] = true
		uses.callers = append(uses.callers, callers[callee]...)
	}
	for _, uses := range x.uses {
		slices.Sort(uses.callers)
		uses.callers = slices.Compact(uses.callers)
	}
	x.names = slices.Sorted(maps.Keys(x.uses))
	return x, nil
}

// callersByCallee returns the numbers of the functions that each name was inlined into, in no order.
func (m *Module) callersByCallee() (map[gsym.StringID][]int32, error) {
	var mu sync.Mutex
	callers := map[gsym.StringID][]int32{}
	err := parallel.Each(m.Len(), func(i int) error {
		fn, err := m.reader.Function(i)
		if err != nil || len(fn.Rows) == 0 { // without lines, lookups ignore the calls
			return err
		}
		callees := make([]gsym.StringID, len(fn.Inlines))
		for j, call := range fn.Inlines {
			callees[j] = call.Name
		}
		slices.Sort(callees)
		mu.Lock()
		defer mu.Unlock()
		for _, callee := range slices.Compact(callees) {
			callers[callee] = append(callers[callee], int32(i))
		}
		return nil
	})
	return callers, err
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
	for _, spelling := range spellings(name) {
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
	uses := x.uses[x.names[i]]
	for _, caller := range uses.callers {
		fn, err := m.reader.Function(int(caller))
		if err != nil {
			return nil, err
		}
		first := len(sites)
		for _, call := range fn.Inlines {
			if !uses.callees[call.Name] {
				continue
			}
			for _, r := range call.Ranges {
				sites = append(sites, CallSite{r, gsym.Frame{Name: fn.Name, File: call.CallFile, Line: call.CallLine}})
			}
		}
		slices.SortStableFunc(sites[first:], func(a, b CallSite) int { return cmp.Compare(a.Start, b.Start) })
	}
	return sites, nil
}
