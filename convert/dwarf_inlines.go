package convert

import (
	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// An inlineTree is a function's inlined calls, or those in one part of it.
type inlineTree struct {
	function dwarf.Ref
	calls    []gsym.Inline // each before those inside it
	offsets  []uint64      // of each call's DIE
	hasCalls bool          // in any part
	nameErr  error         // why a call has no name
}

func (t *inlineTree) add(call gsym.Inline, offset uint64) {
	t.calls = append(t.calls, call)
	t.offsets = append(t.offsets, offset)
	t.hasCalls = true
}

// readTree fills w.tree with the calls under a function's DIE.
func (w *worker) readTree(die int) error {
	const outside = -2 // in a nested function or class, which is no part of this tree
	w.tree = inlineTree{function: w.ref(die), calls: w.tree.calls[:0], offsets: w.tree.offsets[:0]}
	w.spans = w.spans[:0]
	w.depths = append(w.depths[:0], -1) // of the function, and then of each DIE under it
	for _, mark := range w.outline[die+1:] {
		if int(mark.Parent) < die {
			break
		}
		depth := w.depths[int(mark.Parent)-die] + 1
		if mark.Role != dwarf.RoleInlined || depth < 0 {
			w.depths = append(w.depths, outside)
			continue
		}
		ref := w.dies.At(mark)
		call, err := w.readCall(ref)
		if err != nil {
			return err
		}
		if len(call.Ranges) == 0 {
			w.depths = append(w.depths, outside)
			continue
		}
		call.Depth = depth
		w.tree.add(call, ref.Offset)
		w.depths = append(w.depths, depth)
	}
	return nil
}

// readCall reads a DW_TAG_inlined_subroutine.
func (w *worker) readCall(ref dwarf.Ref) (call gsym.Inline, err error) {
	e := &w.die
	if err := ref.Read(e); err != nil {
		return call, err
	}
	first := len(w.spans)
	w.spans, err = e.AppendRanges(w.spans)
	if err != nil || len(w.spans) == first {
		return call, err
	}
	call.Ranges = w.spans[first:]
	call.CallLine = uint32(e.Uint(dwarf.AttrCallLine))
	if e.Has(dwarf.AttrCallFile) {
		call.CallFile = w.lines.file(e.Uint(dwarf.AttrCallFile))
	}
	if e.Has(dwarf.AttrAbstractOrigin) {
		ref, err = e.Ref(dwarf.AttrAbstractOrigin)
	}
	if err == nil {
		call.Name, err = w.inlinedName(ref)
	}
	// Without a name, the call's ranges and line are still right.
	if isDamage(err) && w.tree.nameErr == nil {
		w.tree.nameErr = err
	}
	return call, nil
}

// fewParts is how many parts a function may have before it pays to divide its
// tree. Up to there, the encoder passes over the other parts' calls.
const fewParts = 4

// divide returns the calls that lie in each of some ascending, disjoint parts. It
// returns nil if so many calls span so many parts that copies would only waste memory.
func (t *inlineTree) divide(parts []span.Claim) []inlineTree {
	const copiesEach = 32
	budget := copiesEach * len(parts)
	trees := make([]inlineTree, len(parts))
	for i := range trees {
		trees[i] = inlineTree{function: t.function, hasCalls: t.hasCalls}
	}
	// A path is the last call at each depth: in the whole tree, and in each part.
	var path []int
	paths := make([][]int, len(parts))
	for i, call := range t.calls {
		depth := call.Depth
		path = append(path[:depth], i)
		budget += len(call.Ranges)
		for _, r := range call.Ranges {
			first := len(parts) - len(span.EndingAfter(parts, r.Start))
			for p := first; p < len(parts) && parts[p].Start < r.End; p++ {
				budget--
				if budget < 0 {
					return nil
				}
				tree, open := &trees[p], paths[p]
				if depth > 0 && (len(open) < depth || open[depth-1] != path[depth-1]) {
					continue // its caller is not in this part
				}
				if len(open) == depth || open[depth] != i {
					paths[p] = append(open[:depth], i)
					call.Ranges = nil
					tree.add(call, t.offsets[i])
				}
				last := &tree.calls[len(tree.calls)-1]
				last.Ranges = append(last.Ranges, r)
			}
		}
	}
	return trees
}
