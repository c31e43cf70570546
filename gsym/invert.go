package gsym

import (
	"fmt"
	"math"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// An Extent is some addresses at which a lookup gives a frame, at whatever depth.
type Extent struct {
	Range
	Frame
}

// An Inverter answers the reverse of a lookup: where in a function each of its frames is.
// It reuses its memory from one function to the next, so it is not safe for concurrent use.
type Inverter struct {
	reader  *Reader
	tree    inlineTree
	path    []visit // the nodes that hold the present address, outermost first
	lines   lineDecoder
	row     Row // the one that holds the present address
	extents []Extent
}

// A visit is a node of the inline tree, and the address at which the walk leaves it.
type visit struct {
	node *inlineNode
	end  uint64
}

// NewInverter returns an Inverter of r's functions.
func NewInverter(r *Reader) *Inverter { return &Inverter{reader: r} }

// Extents returns the extents of function i by their starts, each caller before its callees.
// Those that hold an address are just the frames that [Reader.Lookup] gives for it. None
// is empty, but two with one frame may touch. The slice lasts until the next call.
func (v *Inverter) Extents(i int) ([]Extent, error) {
	rec, err := v.reader.record(i)
	if err != nil {
		return nil, err
	}
	reach, err := v.reader.reach(i, rec.Range)
	if err != nil || reach.Empty() {
		return nil, err
	}
	if err := v.invert(&rec, reach); err != nil {
		return nil, rec.damaged(err)
	}
	return v.extents, nil
}

// reach returns the addresses for which [Reader.Find] gives function i, which states a range.
func (r *Reader) reach(i int, stated Range) (Range, error) {
	after := i + 1
	for after < r.Len() && r.Start(after) == stated.Start {
		after++
	}
	if after < r.Len() && r.Start(after) < stated.Start {
		return Range{}, fmt.Errorf("%w: the function after %#x is out of order", ErrFormat, stated.Start)
	}
	end := func(own Range) uint64 {
		switch {
		case after == r.Len() && own.Empty():
			return rangeOf(own.Start, 1).End
		case after == r.Len():
			return own.End
		case own.Empty():
			return r.Start(after)
		}
		return min(own.End, r.Start(after))
	}
	reach := Range{Start: stated.Start, End: end(stated)}
	for twin := i - 1; twin >= 0 && r.Start(twin) == stated.Start && !reach.Empty(); twin-- {
		taken, _, err := r.Symbol(twin)
		if err != nil {
			return Range{}, err
		}
		reach.Start = max(reach.Start, end(taken))
	}
	return reach, nil
}

func (v *Inverter) invert(rec *record, reach Range) error {
	v.extents = v.extents[:0]
	if rec.chunks[chunkLines] == nil {
		v.add(reach, Frame{Name: rec.name})
		return nil
	}
	v.tree.reset(rec.name)
	if chunk := rec.chunks[chunkInlines]; chunk != nil {
		c := cursor.New(chunk, rec.order)
		if err := rec.walkTree(&c, v.tree.add); err != nil {
			return err
		}
	}
	v.lines = newLineDecoder(rec.chunks[chunkLines], rec.Start)
	v.row = v.lines.seek(reach.Start)
	v.walk(v.tree.finish(), reach)
	for i := range v.extents {
		if !v.reader.hasFrame(v.extents[i].Frame) {
			return errBadID
		}
	}
	return v.lines.err
}

// walk passes once over some addresses, in and out of the calls that hold them.
func (v *Inverter) walk(function *inlineNode, reach Range) {
	v.path = append(v.path[:0], visit{function, reach.End})
	for at := reach.Start; len(v.path) > 0; {
		top := v.path[len(v.path)-1]
		child, r := v.tree.nextChild(top.node, Range{Start: at, End: top.end})
		v.addRows(top.node.name, Range{Start: at, End: r.Start})
		at = r.Start
		if child == nil {
			v.path = v.path[:len(v.path)-1]
			continue
		}
		if !child.isRoot {
			v.add(r, Frame{Name: top.node.name, File: child.callFile, Line: child.callLine})
		}
		v.path = append(v.path, visit{child, r.End})
	}
}

// addRows adds the extents of some addresses at which a function is the innermost.
func (v *Inverter) addRows(name StringID, r Range) {
	for !r.Empty() {
		if v.nextRow() <= r.Start {
			v.row = v.lines.seek(r.Start)
		}
		end := min(r.End, v.nextRow())
		v.add(Range{Start: r.Start, End: end}, Frame{Name: name, File: v.row.File, Line: v.row.Line})
		r.Start = end
	}
}

// nextRow returns the address at which the present row ends.
func (v *Inverter) nextRow() uint64 {
	if !v.lines.pending {
		return math.MaxUint64
	}
	return v.lines.state.Address
}

func (v *Inverter) add(r Range, f Frame) { v.extents = append(v.extents, Extent{r, f}) }
