package verify

import (
	"debug/dwarf"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/internal/span"
)

// A unit is the functions and lines of one compiled file.
type unit struct {
	language  int64
	modeBit   uint64 // no part of an address
	functions []*call
	sequences []*sequence
	paths     []string // by file number
}

// A call is a function, or a call inlined into one.
type call struct {
	offset   dwarf.Offset
	ranges   []span.Range
	file     int64
	line     int
	declared bool // the DIE is more than -gline-tables-only writes
	children []*call
}

// inner returns the call inside c that holds an address. Of several, it is the
// one whose range starts last, and then the shortest.
func (c *call) inner(address uint64) (found *call) {
	var best span.Range
	for _, child := range c.children {
		for _, r := range child.ranges {
			if r.Contains(address) && (found == nil || r.Start > best.Start || r.Start == best.Start && r.End < best.End) {
				found, best = child, r
			}
		}
	}
	return found
}

type sequence struct {
	span.Range
	rows []row // the last at each address
}

type row struct {
	address uint64
	file    string
	line    int
}

func (u *unit) path(file int64) string {
	if file < 0 || file >= int64(len(u.paths)) {
		return ""
	}
	return u.paths[file]
}

// eachUnit reads the units in order. Given a namer, it tells it the scope of each DIE.
func eachUnit(data *dwarf.Data, modeBit uint64, n *namer, visit func(*unit) error) error {
	for r := data.Reader(); ; {
		root, err := r.Next()
		if root == nil {
			return err
		}
		const gnuDwoName = 0x2130
		if root.Tag == dwarf.TagSkeletonUnit || root.Val(gnuDwoName) != nil {
			return errSplit
		}
		u := &unit{modeBit: modeBit}
		u.language, _ = root.Val(dwarf.AttrLanguage).(int64)
		if n != nil {
			n.units = append(n.units, unitLanguage{root.Offset, u.language})
		}
		if root.Children {
			err = u.readDIEs(data, r, n)
		}
		if err == nil && len(u.functions) > 0 {
			err = errors.Join(u.readLines(data, root), visit(u))
		}
		if err != nil {
			return err
		}
	}
}

func (u *unit) readDIEs(data *dwarf.Data, r *dwarf.Reader, n *namer) error {
	type level struct {
		scope dwarf.Offset // 0 at the top
		call  *call        // nil outside code
	}
	for levels := []level{{}}; len(levels) > 0; {
		e, err := r.Next()
		if e == nil {
			return err
		}
		around := levels[len(levels)-1]
		inside := around
		switch e.Tag {
		case 0:
			levels = levels[:len(levels)-1]
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			inside.call, err = u.readCall(data, e, around.call)
			if err != nil {
				return err
			}
			inside.scope = e.Offset
		case dwarf.TagNamespace, dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType:
			inside = level{scope: e.Offset}
		default:
		}
		if n != nil && inside.scope != around.scope && around.scope != 0 && e.Tag != dwarf.TagInlinedSubroutine {
			n.parents[e.Offset] = around.scope
		}
		if e.Children {
			levels = append(levels, inside)
		}
	}
	return nil
}

func (u *unit) readCall(data *dwarf.Data, e *dwarf.Entry, caller *call) (*call, error) {
	if e.Val(dwarf.AttrLowpc) == nil && e.Val(dwarf.AttrRanges) == nil || e.Tag == dwarf.TagInlinedSubroutine && caller == nil {
		return nil, nil
	}
	pairs, err := data.Ranges(e)
	c := &call{offset: e.Offset, file: -1}
	for _, pair := range pairs {
		c.ranges = append(c.ranges, span.Range{Start: pair[0] &^ u.modeBit, End: pair[1] &^ u.modeBit})
	}
	if e.Tag == dwarf.TagSubprogram {
		c.declared = e.Val(dwarf.AttrDeclLine) != nil || e.Val(dwarf.AttrSpecification) != nil
		u.functions = append(u.functions, c)
		return c, err
	}
	if file, ok := e.Val(dwarf.AttrCallFile).(int64); ok {
		c.file = file
	}
	line, _ := e.Val(dwarf.AttrCallLine).(int64)
	var inCaller []span.Range
	for _, r := range span.NewSet(c.ranges) {
		for _, outer := range caller.ranges {
			inCaller = append(inCaller, r.Intersect(outer))
		}
	}
	c.line = int(line)
	c.ranges = span.NewSet(inCaller)
	caller.children = append(caller.children, c)
	return c, err
}

func (u *unit) readLines(data *dwarf.Data, root *dwarf.Entry) error {
	r, err := data.LineReader(root)
	if r == nil {
		return err
	}
	dir, _ := root.Val(dwarf.AttrCompDir).(string)
	// debug/dwarf joins comp_dir up to version 4, whose file 0 is nil. From 5
	// on it does not, and only directory 0, which is comp_dir, needs no joining.
	joined := len(r.Files()) > 0 && r.Files()[0] == nil
	paths := map[*dwarf.LineFile]string{nil: ""}
	for _, f := range r.Files() {
		if f != nil {
			paths[f] = f.Name
			if !joined && !path.IsAbs(f.Name) && !isWindows(f.Name) {
				paths[f] = path.Join(dir, f.Name) + alternative + f.Name
			}
		}
		u.paths = append(u.paths, paths[f])
	}
	s := &sequence{}
	var e dwarf.LineEntry
	for {
		err := r.Next(&e)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		e.Address &^= u.modeBit
		last := len(s.rows) - 1
		switch {
		case !e.EndSequence:
			if last >= 0 && s.rows[last].address == e.Address {
				s.rows = s.rows[:last]
			}
			s.rows = append(s.rows, row{e.Address, paths[e.File], e.Line})
		case last >= 0:
			s.Range = span.Range{Start: s.rows[0].address, End: e.Address}
			u.sequences = append(u.sequences, s)
			s = &sequence{}
		}
	}
}

// alternative separates two readings of a path. debug/dwarf does not say which
// directory a file had, so one that is relative may or may not need comp_dir.
const alternative = "\x00"

func isWindows(name string) bool { return len(name) > 2 && name[1] == ':' }

// samePath compares cleaned paths, since debug/dwarf cleans them.
func samePath(want, got string) bool {
	return slices.ContainsFunc(strings.Split(want, alternative), func(reading string) bool {
		return reading == got || path.Clean(reading) == path.Clean(got)
	})
}

// isAssembly reports whether an assembler wrote the unit.
func (u *unit) isAssembly() bool {
	const langAssembly, langMipsAssembler = 0x31, 0x8001 // before DWARF 6, all used the second
	return u.language == langAssembly || u.language == langMipsAssembler
}
