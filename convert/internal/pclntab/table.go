package pclntab

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// maxDepth bounds a chain of inlined calls, which damage could make a loop.
const maxDepth = 1024

// A Table is the functions of one Go program.
type Table struct {
	version *version
	order   binary.ByteOrder
	quantum uint64 // what steps between instructions are counted in
	count   int
	text    uint64

	names, units, paths, values, functions, funcData []byte

	builder *gsym.Builder
	fileIDs map[uint32]gsym.FileID // by offset into paths

	files, lines, calls runs // of the function at hand
}

// Len returns the number of functions.
func (t *Table) Len() int { return t.count }

// A header is the fields of runtime._func that matter here. The tables are offsets, 0 if absent.
type header struct {
	entry               uint64
	name, unit          uint32
	files, lines, calls uint32
	sizes               uint32 // of its frame
	flags               uint8
	tree                uint32 // into funcData; noTree if absent
}

const noTree = math.MaxUint32

func (t *Table) header(i int) (header, error) {
	const callsTable, treeData = 2, 3
	start := uint64(t.order.Uint32(t.functions[8*i+4:]))
	c := cursor.At(t.functions, start, t.order)
	h := header{entry: t.text + uint64(c.U32()), name: c.U32(), tree: noTree}
	c.Skip(8)
	h.sizes, h.files, h.lines = c.U32(), c.U32(), c.U32()
	tables := uint64(c.U32())
	h.unit = c.U32()
	c.Seek(start + t.version.flagsAt)
	h.flags = c.U8()
	c.Skip(1)
	data := uint64(c.U8())
	if offsets := c.Bytes(4 * (tables + data)); offsets != nil && tables > callsTable && data > treeData {
		h.calls, h.tree = t.order.Uint32(offsets[4*callsTable:]), t.order.Uint32(offsets[4*(tables+treeData):])
	}
	return h, c.Err()
}

// runs is a table from addresses to values, decoded.
type runs []run

type run struct {
	gsym.Range
	value int32
}

func (t *Table) decode(dst runs, offset uint32, entry uint64) (runs, error) {
	dst = dst[:0]
	if offset == 0 {
		return dst, nil
	}
	c := cursor.At(t.values, uint64(offset), t.order)
	for address, value := entry, int32(-1); c.Err() == nil; {
		step := uint32(c.ULEB())
		if step == 0 && len(dst) > 0 {
			break
		}
		value += int32(-(step & 1) ^ step>>1)
		end := address + uint64(uint32(c.ULEB()))*t.quantum
		dst, address = append(dst, run{gsym.Range{Start: address, End: end}, value}), end
	}
	return dst, c.Err()
}

// at returns the value for an address, or -1.
func (r runs) at(address uint64) int32 {
	if i := sort.Search(len(r), func(i int) bool { return r[i].End > address }); i < len(r) {
		return r[i].value
	}
	return -1
}

func cString(table []byte, offset uint32) []byte {
	s, _, _ := bytes.Cut(table[min(int(offset), len(table)):], []byte{0})
	return s
}

func (t *Table) file(unit uint32, number int32) gsym.FileID {
	c := cursor.At(t.units, 4*(uint64(unit)+uint64(uint32(number))), t.order)
	offset := c.U32()
	if c.Err() != nil {
		return 0
	}
	if _, known := t.fileIDs[offset]; !known {
		t.fileIDs[offset] = t.builder.File(cString(t.paths, offset))
	}
	return t.fileIDs[offset]
}

// Function decodes function i into fn, reusing its slices. The range is empty
// for a function without lines, such as C code that Go's linker placed.
func (t *Table) Function(i int, fn *gsym.Function) error {
	h, err := t.header(i)
	var errs [3]error
	t.files, errs[0] = t.decode(t.files, h.files, h.entry)
	t.lines, errs[1] = t.decode(t.lines, h.lines, h.entry)
	t.calls, errs[2] = t.decode(t.calls, h.calls, h.entry)
	*fn = gsym.Function{Rows: fn.Rows[:0], Inlines: fn.Inlines[:0]}
	err = cmp.Or(err, errs[0], errs[1], errs[2])
	if err == nil && len(t.lines) > 0 {
		fn.Range = gsym.Range{Start: h.entry, End: t.lines[len(t.lines)-1].End}
		fn.Name, fn.Rows = t.builder.String(cString(t.names, h.name)), t.appendRows(fn.Rows, h.unit)
		fn.Inlines, err = t.appendInlines(fn.Inlines, h)
	}
	if err != nil {
		return fmt.Errorf("function %d, at %#x: %w", i, h.entry, err)
	}
	return nil
}

// appendRows merges the table of lines with the table of files.
func (t *Table) appendRows(dst []gsym.Row, unit uint32) []gsym.Row {
	for files, lines := t.files, t.lines; len(files) > 0 && len(lines) > 0; {
		file, line := files[0], lines[0]
		dst = append(dst, gsym.Row{Address: max(file.Start, line.Start), File: t.file(unit, file.value), Line: uint32(max(line.value, 0))})
		if file.End <= line.End {
			files = files[1:]
		}
		if line.End <= file.End {
			lines = lines[1:]
		}
	}
	return dst
}

// inlinedCall reads an entry of a function's inline tree. The site is an
// address in the caller whose line is that of the call.
func (t *Table) inlinedCall(h header, index int32) (name uint32, site uint64, ok bool) {
	layout := &t.version.call
	start := uint64(h.tree) + layout.size*uint64(index)
	c := cursor.At(t.funcData, start+4-layout.padding, t.order)
	padding := c.Uint(int(layout.padding))
	c.Seek(start + layout.nameAt)
	name, site = c.U32(), h.entry+uint64(c.U32())
	startsName := int(name) < len(t.names) && (name == 0 || t.names[name-1] == 0)
	return name, site, c.Err() == nil && padding == 0 && startsName && site < t.calls[len(t.calls)-1].End
}

var errBadTree = errors.New("its inline tree is damaged")

func (t *Table) appendInlines(dst []gsym.Inline, h header) ([]gsym.Inline, error) {
	const root = -1
	type node struct {
		gsym.Inline
		parent   int32
		children []int32
	}
	nodes := map[int32]*node{root: {}}
	for _, r := range t.calls {
		// An address belongs to its own call and to every call around that.
		for index, depth := r.value, 0; index > root; index, depth = nodes[index].parent, depth+1 {
			n := nodes[index]
			if n == nil {
				name, site, ok := t.inlinedCall(h, index)
				if !ok {
					return dst, errBadTree
				}
				n = &node{parent: max(t.calls.at(site), root), Inline: gsym.Inline{
					Name:     t.builder.String(cString(t.names, name)),
					CallFile: t.file(h.unit, t.files.at(site)),
					CallLine: uint32(max(t.lines.at(site), 0)),
				}}
				nodes[index] = n
			}
			if depth == maxDepth {
				return dst, errBadTree
			}
			if last := len(n.Ranges) - 1; last >= 0 && n.Ranges[last].End == r.Start {
				n.Ranges[last].End = r.End
			} else {
				n.Ranges = append(n.Ranges, r.Range)
			}
		}
	}
	for index, n := range nodes {
		if index != root {
			nodes[n.parent].children = append(nodes[n.parent].children, index)
		}
	}
	var visit func(n *node, depth int)
	visit = func(n *node, depth int) {
		slices.Sort(n.children)
		for _, index := range n.children {
			nodes[index].Depth = depth
			dst = append(dst, nodes[index].Inline)
			visit(nodes[index], depth+1)
		}
	}
	visit(nodes[root], 0)
	return dst, nil
}

// treesAreSound reports whether funcData makes sense of the first inline trees.
func (t *Table) treesAreSound() bool {
	const enough = 200
	calls, named := 0, 0 // zeros would pass for a call of the first function
	for i := 0; i < t.count && calls < enough; i++ {
		h, err := t.header(i)
		if err == nil {
			t.calls, err = t.decode(t.calls, h.calls, h.entry)
		}
		for _, r := range t.calls {
			if err != nil || r.value < 0 {
				continue
			}
			name, _, ok := t.inlinedCall(h, r.value)
			if !ok {
				return false
			}
			calls, named = calls+1, named+int(min(name, 1))
		}
	}
	return 2*named >= calls
}
