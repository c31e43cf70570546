package module

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/address"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/internal/span"
)

type frameRow struct {
	address uint64
	gsym.Frame
}

// innermostFrames returns each address in fn at which the innermost frame changes.
func innermostFrames(fn *gsym.Function) (rows []frameRow) {
	if len(fn.Rows) == 0 {
		return nil
	}
	// A call comes after its caller, so the higher its index, the lower its
	// owner, which wins where both have one range. The function is the highest.
	last := len(fn.Inlines)
	claims := []span.Claim{{Range: fn.Range, Owner: last}}
	for i, call := range fn.Inlines {
		for _, r := range call.Ranges {
			claims = append(claims, span.Claim{Range: r.Intersect(fn.Range), Owner: last - 1 - i})
		}
	}
	lines := fn.Rows
	for _, claim := range span.Flatten(nil, claims) {
		name := fn.Name
		if claim.Owner != last {
			name = fn.Inlines[last-1-claim.Owner].Name
		}
		for len(lines) > 1 && lines[1].Address <= claim.Start {
			lines = lines[1:]
		}
		for _, line := range lines {
			if line.Address >= claim.End {
				break
			}
			row := frameRow{max(line.Address, claim.Start), gsym.Frame{Name: name, File: line.File, Line: line.Line}}
			if len(rows) == 0 || rows[len(rows)-1].Frame != row.Frame {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// An inlinedIndex is the listing of inlined/. It keeps only which functions to
// decode for each name: a kernel has millions of inlined ranges.
type inlinedIndex struct {
	names []string // sorted
	uses  map[string]*inlinedUses
}

type inlinedUses struct {
	ids     map[gsym.StringID]bool
	callers []int32
}

func (c *contents) indexInlined() (*inlinedIndex, error) {
	var mu sync.Mutex
	callers := map[gsym.StringID][]int32{}
	err := parallel.Each(c.Len(), func(i int) error {
		fn, err := c.reader.Function(i)
		if err != nil || len(fn.Rows) == 0 { // without lines, lookups ignore the calls
			return err
		}
		ids := make([]gsym.StringID, len(fn.Inlines))
		for j, call := range fn.Inlines {
			ids[j] = call.Name
		}
		slices.Sort(ids)
		mu.Lock()
		defer mu.Unlock()
		for _, id := range slices.Compact(ids) {
			callers[id] = append(callers[id], int32(i))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	ids := slices.Collect(maps.Keys(callers))
	fileNames := make([]string, len(ids))
	err = parallel.Each(len(ids), func(i int) error {
		fileNames[i] = names.FileName(shortName(c.reader.String(ids[i])))
		return nil
	})
	x := &inlinedIndex{uses: map[string]*inlinedUses{}}
	for i, id := range ids {
		uses := x.uses[fileNames[i]]
		if uses == nil {
			uses = &inlinedUses{ids: map[gsym.StringID]bool{}}
			x.uses[fileNames[i]] = uses
		}
		uses.ids[id], uses.callers = true, append(uses.callers, callers[id]...)
	}
	for _, uses := range x.uses {
		slices.Sort(uses.callers)
		uses.callers = slices.Compact(uses.callers)
	}
	x.names = slices.Sorted(maps.Keys(x.uses))
	return x, err
}

// InlinedNames returns the file name of every function that was inlined, as a view.
func (c *contents) InlinedNames() ([]string, error) {
	x, err := c.inlined()
	if err != nil {
		return nil, err
	}
	return x.names, nil
}

// FindInlined returns the place of a file name among InlinedNames.
func (c *contents) FindInlined(fileName string) (int, error) {
	all, err := c.InlinedNames()
	for _, spelling := range []string{fileName, names.FileName(names.FromFileName(fileName))} {
		if i, ok := slices.BinarySearch(all, spelling); ok {
			return i, nil
		}
	}
	return 0, cmp.Or(err, gsym.ErrNotFound)
}

// AppendInlined appends a line for each range into which name i was inlined.
func (c *contents) AppendInlined(dst []byte, i int) ([]byte, error) {
	x, err := c.inlined()
	if err != nil {
		return dst, err
	}
	uses := x.uses[x.names[i]]
	var sites []span.Claim
	for _, caller := range uses.callers {
		fn, err := c.reader.Function(int(caller))
		if err != nil {
			return dst, err
		}
		sites = sites[:0]
		for j, call := range fn.Inlines {
			if uses.ids[call.Name] {
				for _, r := range call.Ranges {
					sites = append(sites, span.Claim{Range: r, Owner: j})
				}
			}
		}
		slices.SortStableFunc(sites, func(a, b span.Claim) int { return cmp.Compare(a.Start, b.Start) })
		for _, site := range sites {
			call := &fn.Inlines[site.Owner]
			frame := c.frame(gsym.Frame{Name: fn.Name, File: call.CallFile, Line: call.CallLine})
			dst = address.Append(append(address.Append(dst, site.Start), '\t'), site.End)
			dst = frame.appendLine(append(dst, '\t'))
		}
	}
	return dst, nil
}
