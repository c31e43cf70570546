package codeview

import (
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

	nodes  []node // of the function being described, which is the first
	visits int    // that are left
	latest []int  // for each site, its last node so far, or none
}

// A node is an inlined call: as much of a site as has the same call lines all the way out.
type node struct {
	site   int
	call   place
	ranges []span.Range

	caller, firstCallee, lastCallee, next int // other nodes, or none
}

func (n *node) extend(r span.Range) {
	if last := len(n.ranges) - 1; last >= 0 && n.ranges[last].End == r.Start {
		n.ranges[last].End = r.End
	} else {
		n.ranges = append(n.ranges, r)
	}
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

// maxMeanDepth bounds the work for each run of a procedure, which could otherwise grow with the square of its records.
// A function past it has only a name.
const maxMeanDepth = 256

// describe sets the rows and inlined calls of fn, whose code some ascending runs cover.
func (c *calls) describe(fn *gsym.Function, outermost []run) {
	c.nodes = c.nodes[:0]
	c.latest = c.latest[:0]
	for range c.sites {
		c.latest = append(c.latest, none)
	}
	root := c.newNode(none, none, place{})
	fn.Rows = fn.Rows[:0]
	c.visits = maxMeanDepth * (len(outermost) + len(c.runs))
	for _, r := range outermost {
		c.visit(fn, root, r, c.top)
	}
	if c.visits < 0 {
		fn.Rows, fn.Inlines = fn.Rows[:0], fn.Inlines[:0]
		return
	}
	fn.Inlines = c.appendInlines(fn.Inlines[:0], root, 0)
}

// visit adds a row for each part of a node's run that is in none of its callees, and visits the others.
func (c *calls) visit(fn *gsym.Function, caller int, r run, callees []span.Claim) {
	c.visits--
	done := r.Start
	for _, claim := range span.EndingAfter(callees, r.Start) {
		part := claim.Intersect(r.Range)
		if part.Empty() || c.visits < 0 {
			break
		}
		if part.Start > done {
			c.addRow(fn, done, r.place)
		}
		site := c.siteOf[claim.Owner]
		callee := c.nodeFor(caller, site, r.place)
		c.nodes[callee].extend(part)
		c.visit(fn, callee, run{part, c.runs[claim.Owner].place}, c.callees[site])
		done = part.End
	}
	if r.End > done {
		c.addRow(fn, done, r.place)
	}
}

func (c *calls) addRow(fn *gsym.Function, address uint64, p place) {
	file, line := c.files.resolve(p)
	fn.Rows = append(fn.Rows, gsym.Row{Address: address, File: file, Line: line})
}

// nodeFor continues a site's latest node, unless the line of the call, or of one around it, has changed.
func (c *calls) nodeFor(caller, site int, call place) int {
	if latest := c.latest[site]; latest != none && c.nodes[latest].caller == caller && c.nodes[latest].call == call {
		return latest
	}
	added := c.newNode(caller, site, call)
	parent := &c.nodes[caller]
	if parent.lastCallee == none {
		parent.firstCallee = added
	} else {
		c.nodes[parent.lastCallee].next = added
	}
	parent.lastCallee = added
	c.latest[site] = added
	return added
}

// newNode reuses the memory for ranges that an earlier function's node had.
func (c *calls) newNode(caller, site int, call place) int {
	added := len(c.nodes)
	c.nodes = slices.Grow(c.nodes, 1)[:added+1]
	c.nodes[added] = node{site, call, c.nodes[added].ranges[:0], caller, none, none, none}
	return added
}

// appendInlines appends the calls inside a node, each right before those inside it.
func (c *calls) appendInlines(dst []gsym.Inline, caller, depth int) []gsym.Inline {
	for i := c.nodes[caller].firstCallee; i != none; i = c.nodes[i].next {
		n := &c.nodes[i]
		inline := gsym.Inline{Depth: depth, Name: c.module.Inlinee(c.sites[n.site].inlinee), Ranges: n.ranges}
		inline.CallFile, inline.CallLine = c.files.resolve(n.call)
		dst = c.appendInlines(append(dst, inline), i, depth+1)
	}
	return dst
}
