package codeview

import (
	"cmp"
	"slices"

	"github.com/gsymfs/gsymfs/internal/span"
)

// Where link.exe folds identical functions, it leaves the procedure and the line table
// of each at one address, and nothing says which table is whose. But both come in the
// order of the object file's sections, so the nth table at an address is that of the
// nth procedure there, provided that there are as many of each.
//
// Often there are not, since a function that the compiler made up has no table. Then
// the same rule is applied to those that lie between the same two pairs. What is still
// left has no lines.

// A pairing matches a module's pieces of code with its line tables.
type pairing struct {
	pieces, tables []match
	items          []item
}

type match struct {
	folded  bool // another of the pieces or of the tables starts there too
	partner int  // or none
}

// An item is a piece or a table that has no partner yet.
type item struct {
	group
	isTable bool
	index   int
}

type group struct {
	start uint64
	after int // the piece of the last pair before the item, or none
}

func (p *pairing) pair(pieces []span.Range, tables []table) {
	p.pieces, p.tables, p.items = p.pieces[:0], p.tables[:0], p.items[:0]
	for i, code := range pieces {
		p.pieces = append(p.pieces, match{partner: none})
		p.items = append(p.items, item{group{code.Start, none}, false, i})
	}
	for i, t := range tables {
		p.tables = append(p.tables, match{partner: none})
		p.items = append(p.items, item{group{t.Start, none}, true, i})
	}
	p.pairGroups()
	if !p.isInOrder() {
		return
	}

	p.items = p.items[:0]
	after := none
	for i, m := range p.pieces {
		if m.partner != none {
			after = i
		} else if m.folded {
			p.items = append(p.items, item{group{pieces[i].Start, after}, false, i})
		}
	}
	after = none
	for i, m := range p.tables {
		if m.partner != none {
			after = m.partner
		} else if m.folded {
			p.items = append(p.items, item{group{tables[i].Start, after}, true, i})
		}
	}
	p.pairGroups()
}

// pairGroups pairs the items of each group that has as many pieces as tables.
func (p *pairing) pairGroups() {
	// Items come with the pieces first, and both kinds in order.
	slices.SortStableFunc(p.items, func(a, b item) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Compare(a.after, b.after)
	})
	for rest := p.items; len(rest) > 0; {
		size, pieceCount := 0, 0
		for ; size < len(rest) && rest[size].group == rest[0].group; size++ {
			if !rest[size].isTable {
				pieceCount++
			}
		}
		p.pairGroup(rest[:pieceCount], rest[pieceCount:size])
		rest = rest[size:]
	}
}

func (p *pairing) pairGroup(pieces, tables []item) {
	if len(pieces) > 1 || len(tables) > 1 {
		for _, piece := range pieces {
			p.pieces[piece.index].folded = true
		}
		for _, table := range tables {
			p.tables[table.index].folded = true
		}
	}
	if len(pieces) != len(tables) {
		return
	}
	for i, piece := range pieces {
		p.pieces[piece.index].partner = tables[i].index
		p.tables[tables[i].index].partner = piece.index
	}
}

// isInOrder reports whether the pairs so far bear out that tables come in the order of their pieces.
func (p *pairing) isInOrder() bool {
	last := none
	for _, m := range p.pieces {
		if m.partner != none && m.partner < last {
			return false
		}
		last = max(last, m.partner)
	}
	return true
}
