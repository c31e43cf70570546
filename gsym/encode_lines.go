package gsym

import (
	"cmp"
	"math"
	"sort"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// selectRows fills e.rows with the rows that a lookup in fn can see: one at the
// start, then the last at each address unless it repeats the one before.
func (e *encoder) selectRows(fn *Function) {
	from := max(0, sort.Search(len(fn.Rows), func(i int) bool { return fn.Rows[i].Address > fn.Start })-1)
	rows := e.rows[:0]
	rows = append(rows, Row{fn.Start, e.unknown, 0})
	for _, row := range fn.Rows[from:] {
		if row.Address >= fn.End {
			break
		}
		row.Address, row.File = max(row.Address, fn.Start), cmp.Or(row.File, e.unknown)
		if rows[len(rows)-1].Address == row.Address {
			rows = rows[:len(rows)-1]
		}
		if len(rows) == 0 || !samePlace(rows[len(rows)-1], row) {
			rows = append(rows, row)
		}
	}
	e.rows = rows
}

// A window is the line steps that one-byte opcodes can take. The narrower it
// is, the longer the address steps that fit beside them.
type window struct {
	lo, hi int64
	reach  uint64 // the longest address step that fits with every line step
}

func newWindow(lo, hi int64) window {
	return window{lo, hi, uint64((256-opSpecial)/(hi-lo+1) - 1)}
}

func (w window) special(line int64, address uint64) byte {
	return byte(opSpecial + line - w.lo + int64(address)*(w.hi-w.lo+1))
}

// Each window holds the step 0, which encodeRows relies on.
var windows = [...]window{newWindow(-4, 7), newWindow(-1, 4), newWindow(-8, 12)}

// chooseWindow returns the window that makes the rows shortest, nearly.
func chooseWindow(rows []Row) window {
	var costs [len(windows)]uint64
	for i := 1; i < len(rows); i++ {
		line, address := int64(rows[i].Line)-int64(rows[i-1].Line), rows[i].Address-rows[i-1].Address
		for j, w := range &windows {
			costs[j] += 2*one(uint64(line-w.lo) > uint64(w.hi-w.lo)) + one(address > w.reach) + one(address > 2*w.reach)
		}
	}
	best, least := 0, uint64(math.MaxUint64)
	for j, cost := range costs {
		if cost < least {
			best, least = j, cost
		}
	}
	return windows[best]
}

func one(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func (e *encoder) encodeRows() {
	out, w := &e.lines, chooseWindow(e.rows)
	previous := Row{Address: e.rows[0].Address, Line: e.rows[0].Line}
	out.data = cursor.AppendSLEB(cursor.AppendSLEB(out.data, w.lo), w.hi)
	out.uleb(uint64(previous.Line))
	for _, row := range e.rows {
		line, address := int64(row.Line)-int64(previous.Line), row.Address-previous.Address
		// The part of the line step that the special opcode takes.
		near := min(max(line, w.lo), w.hi)
		// A row that repeats the previous one changes no answer, and is the
		// cheapest way to cover part of a long address step.
		switch {
		case address <= w.reach:
		case address <= 2*w.reach:
			out.data = append(out.data, w.special(0, w.reach))
			address -= w.reach
		case near == line && line != 0:
			out.data = append(out.data, opAdvanceAddress)
			out.uleb(address - 1)
			address = 1
		default:
			near = 0
		}
		if row.File != previous.File {
			out.data = append(out.data, opSetFile)
			out.mark()
			out.uleb(uint64(row.File))
		}
		if line != near {
			out.data = cursor.AppendSLEB(append(out.data, opAdvanceLine), line-near)
		}
		if address <= w.reach {
			out.data = append(out.data, w.special(near, address))
		} else {
			out.data = append(out.data, opAdvanceAddress)
			out.uleb(address)
		}
		previous = row
	}
	out.data = append(out.data, opEnd)
}
