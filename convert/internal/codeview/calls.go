package codeview

import (
	"cmp"
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/cursor"
	"github.com/gsymfs/gsymfs/internal/span"
)

// calls turns the inline sites of one procedure at a time into GSYM's rows and inlined calls.
type calls struct {
	starts map[uint32]place // of the module's inlinees, by ID

	module  *Module
	files   *files
	sites   []site
	runs    []run          // of all sites
	siteOf  []int          // for each run
	callees [][]span.Claim // for each site, the runs of the sites right inside it, by address
	top     []span.Claim   // the same for the procedure

	claims, flattened []span.Claim
	cuts              []cut // a stack, with a stretch for each level being described
	ranges            []span.Range
}

// A cut is the part of a site's run that lies in one run of its caller.
type cut struct {
	run
	site int
	call place
}

func (c *calls) reset() {
	c.starts = map[uint32]place{} // to clear one that a large module has grown would slow each small one
}

func (c *calls) readInlinees(in *cursor.Cursor) {
	const withExtraFiles = 1
	form := in.U32()
	for in.Len() > 0 {
		id := in.U32()
		c.starts[id] = place{file: in.U32(), line: in.U32()}
		if form == withExtraFiles {
			in.Skip(4 * uint64(in.U32()))
		}
	}
}

// load decodes the sites of a procedure whose code is in some chunks.
func (c *calls) load(m *Module, files *files, sites []site, chunks []span.Range) {
	c.module, c.files, c.sites = m, files, sites
	c.runs, c.siteOf, c.flattened = c.runs[:0], c.siteOf[:0], c.flattened[:0]
	c.top = c.loadLevel(0, len(sites), chunks)
	c.callees = c.callees[:0]
	for i, s := range sites {
		c.callees = append(c.callees, c.loadLevel(i+1, i+1+s.inside, chunks))
	}
}

// loadLevel decodes the outermost of the sites from first up to end, and returns their runs, made disjoint.
func (c *calls) loadLevel(first, end int, chunks []span.Range) []span.Claim {
	if first == end {
		return nil
	}
	c.claims = c.claims[:0]
	for i := first; i < end; i += 1 + c.sites[i].inside {
		s := &c.sites[i]
		c.runs = appendRuns(c.runs, s.annotations, c.starts[s.inlinee], chunks, c.files)
		for r := len(c.siteOf); r < len(c.runs); r++ {
			c.siteOf = append(c.siteOf, i)
			c.claims = append(c.claims, span.Claim{Range: c.runs[r].Range, Owner: r})
		}
	}
	from := len(c.flattened)
	c.flattened = span.Flatten(c.flattened, c.claims)
	return c.flattened[from:]
}

// describe sets the rows and inlined calls of fn, whose code some runs cover.
func (c *calls) describe(fn *gsym.Function, outermost []run) {
	fn.Rows, fn.Inlines = fn.Rows[:0], fn.Inlines[:0]
	c.cuts, c.ranges = c.cuts[:0], c.ranges[:0]
	for _, r := range outermost {
		c.share(fn, r, c.top)
	}
	if len(c.cuts) == 0 {
		return
	}
	c.addCalls(fn, 0, 0)
	slices.SortFunc(fn.Rows, func(a, b gsym.Row) int { return cmp.Compare(a.Address, b.Address) })
}

// share pushes a cut for each part of a run that is in a callee, and adds a row for each that is not.
func (c *calls) share(fn *gsym.Function, caller run, callees []span.Claim) {
	done := caller.Start
	keepUntil := func(address uint64) {
		if address > done {
			file, line := c.files.resolve(caller.place)
			fn.Rows = append(fn.Rows, gsym.Row{Address: done, File: file, Line: line})
		}
	}
	for _, claim := range span.EndingAfter(callees, caller.Start) {
		part := claim.Intersect(caller.Range)
		if part.Empty() {
			break
		}
		keepUntil(part.Start)
		c.cuts = append(c.cuts, cut{run{part, c.runs[claim.Owner].place}, c.siteOf[claim.Owner], caller.place})
		done = part.End
	}
	keepUntil(caller.End)
}

// addCalls pops the cuts from level on. Those of one site and one call's place make an inlined call.
func (c *calls) addCalls(fn *gsym.Function, level, depth int) {
	cuts := c.cuts[level:]
	slices.SortStableFunc(cuts, func(a, b cut) int {
		if a.site != b.site {
			return a.site - b.site
		}
		return cmp.Or(cmp.Compare(a.call.line, b.call.line), cmp.Compare(a.call.file, b.call.file))
	})
	for len(cuts) > 0 {
		site, call := cuts[0].site, cuts[0].call
		inner, firstRange := len(c.cuts), len(c.ranges)
		for ; len(cuts) > 0 && cuts[0].site == site && cuts[0].call == call; cuts = cuts[1:] {
			c.share(fn, cuts[0].run, c.callees[site])
			if last := len(c.ranges) - 1; last >= firstRange && c.ranges[last].End == cuts[0].Start {
				c.ranges[last].End = cuts[0].End
			} else {
				c.ranges = append(c.ranges, cuts[0].Range)
			}
		}
		inline := gsym.Inline{Depth: depth, Name: c.module.Inlinee(c.sites[site].inlinee), Ranges: c.ranges[firstRange:]}
		inline.CallFile, inline.CallLine = c.files.resolve(call)
		fn.Inlines = append(fn.Inlines, inline)
		c.addCalls(fn, inner, depth+1)
	}
	c.cuts = c.cuts[:level]
}
