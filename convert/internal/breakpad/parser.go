package breakpad

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A part is what the second pass makes of some lines.
type part struct {
	Contents
	damage damage
}

// A parser makes the second pass over one part after another, and reuses its buffers.
type parser struct {
	*file
	part
	previous kind   // of the last line that had a keyword or was a sound row
	public   uint64 // the address of the last PUBLIC, or 0 if a FUNC or STACK has come since
	skipping bool   // the lines since the last FUNC belong to no function, and that has been said

	// The function that is being read, whose range is empty if there is none.
	fn       gsym.Function
	multiple bool
	lostCall bool // an INLINE is damaged, so a row may be put down to the wrong function
	lastCall int  // the offset of its record
	rows     []row
	calls    callTree
}

// A row is a line record, which unlike a [gsym.Row] has an end.
type row struct {
	span.Range
	file gsym.FileID
	line uint32
}

func (p *parser) parse(from, to int) part {
	p.part, p.previous, p.public = part{}, kindBlank, 0
	for l := range lines(p.data, from, to) {
		switch l.kind {
		case kindRow:
			p.readRow(l)
		case kindInline:
			p.readInline(l)
		case kindFunc:
			p.endFunction()
			p.public = 0
			p.readFunc(l)
		case kindPublic:
			p.endFunction()
			p.readPublic(l)
		case kindStack:
			p.endFunction()
			p.public = 0
			p.readStack(l)
		case kindBlank:
			continue
		default:
		}
		if !l.bad || l.kind != kindRow {
			p.previous = l.kind
		}
	}
	p.endFunction()
	return p.part
}

// address reads an address, and moves it by the base.
func (p *parser) address(l *line) uint64 {
	address := p.base + l.hex()
	l.bad = l.bad || address < p.base || address == math.MaxUint64
	return address
}

// code reads an address and a size.
func (p *parser) code(l *line) span.Range {
	start := p.address(l)
	end := start + l.hex()
	l.bad = l.bad || end < start
	return span.Range{Start: start, End: end}
}

// path returns the file with a number, or 0.
func (p *parser) path(l *line, number uint32) gsym.FileID {
	if e := p.paths.find(number); e != nil {
		return e.path
	}
	p.damage.note(l.offset, "names a FILE that is not defined")
	return 0
}

func (p *parser) readFunc(l *line) {
	p.multiple = l.accept("m")
	code := p.code(l)
	l.hex() // the size of its parameters
	l.bad = l.bad || code.Size() > math.MaxUint32
	p.skipping = l.bad || code.Empty()
	if l.bad {
		p.damage.note(l.offset, "is a damaged FUNC record, so that function is ignored")
		return
	}
	p.fn.Range, p.fn.Name = code, p.name(l)
}

func (p *parser) readRow(l *line) {
	whole := *l
	code, number, file := p.code(l), l.decimal(), l.decimal()
	l.bad = l.bad || len(l.rest) > 0
	const rowFields = 4
	switch {
	case l.bad && whole.fieldsLeft() > rowFields && (p.previous == kindFunc || p.previous == kindInline):
		p.loseCall(l)
	case l.bad:
		p.ignore(l, "is ignored: it is not a record")
	case code.Empty():
	case code.Overlaps(p.fn.Range):
		p.rows = append(p.rows, row{code, p.path(l, file), number})
	default:
		p.Limits = append(p.Limits, code.Start) // it is some function's, and no Public's
		if !p.skipping {
			p.damage.note(l.offset, "is ignored: it is outside the last FUNC")
		}
		p.skipping = true
	}
}

// maxDepth bounds the recursion over inlined calls.
const maxDepth = 4096

func (p *parser) readInline(l *line) {
	// The old form has no call file. Nothing else in the file gives it for sure, so it stays unknown.
	old := l.fieldsLeft()%2 == 1
	depth := l.decimal()
	call := gsym.Inline{Depth: int(depth), CallLine: l.decimal()}
	hasFile := !old && !l.accept(noFile)
	var file uint32
	if hasFile {
		file = l.decimal()
	}
	origin := p.origins.find(l.decimal())
	first := len(p.calls.ranges)
	for more := true; more; more = len(l.rest) > 0 && !l.bad {
		// A function in several ranges has a FUNC for each, and all of its calls under every one.
		if code := p.code(l).Intersect(p.fn.Range); !code.Empty() {
			p.calls.ranges = append(p.calls.ranges, code)
		}
	}
	// A record that has lost a field looks like one of the other form, but its origin does not.
	l.bad = l.bad || depth >= maxDepth || old != (origin != nil && origin.old)
	if l.bad {
		p.loseCall(l)
		return
	}
	if origin == nil {
		p.damage.note(l.offset, "names an INLINE_ORIGIN that is not defined")
	} else {
		call.Name = origin.name
	}
	if hasFile {
		call.CallFile = p.path(l, file)
	}
	p.calls.add(call, first)
	p.lastCall = l.offset
}

func (p *parser) loseCall(l *line) {
	p.lostCall = true
	p.damage.note(l.offset, "is not a sound INLINE record, so its function has only a name")
}

// endFunction encodes the function that is being read, if there is one.
func (p *parser) endFunction() {
	if !p.fn.Empty() {
		if !p.lostCall {
			p.describeFunction()
		}
		if record, err := p.builder.Encode(&p.fn); err == nil { // what it rejects has been ruled out
			p.Functions = append(p.Functions, Function{record, p.multiple})
		}
	}
	p.fn = gsym.Function{Rows: p.fn.Rows[:0]}
	p.rows, p.lostCall, p.skipping = p.rows[:0], false, false
	p.calls.reset()
}

func (p *parser) describeFunction() {
	calls, ok := p.calls.nest(p.fn.Range)
	if !ok {
		p.damage.note(p.lastCall, "is among INLINE records that overlap past the limit, so its function has only a name")
		return
	}
	p.fn.Rows = appendRows(p.fn.Rows, p.rows)
	p.fn.Inlines = calls
}

// appendRows sorts rows, and appends them with a row of no line for each gap.
func appendRows(dst []gsym.Row, rows []row) []gsym.Row {
	byAddress := func(a, b row) int { return cmp.Compare(a.Start, b.Start) }
	if !slices.IsSortedFunc(rows, byAddress) {
		slices.SortStableFunc(rows, byAddress)
	}
	for i, r := range rows {
		dst = append(dst, gsym.Row{Address: r.Start, File: r.file, Line: r.line})
		if i+1 == len(rows) || r.End < rows[i+1].Start {
			dst = append(dst, gsym.Row{Address: r.End})
		}
	}
	return dst
}

func (p *parser) readPublic(l *line) {
	l.accept("m") // any of the names is right, since no lines come with it
	address := p.address(l)
	l.hex() // the size of its parameters
	if l.bad {
		p.ignore(l, "is ignored: it is a damaged PUBLIC record")
		return
	}
	p.public = address
	switch name := l.name(); {
	case address == p.base: // where producers put the symbols that have no address
	case isPlaceholder(name):
		p.Limits = append(p.Limits, address)
	default:
		p.Publics = append(p.Publics, Public{name, address})
	}
}

// isPlaceholder reports whether a name is one that Google's or Mozilla's dump_syms makes up for lack of any.
func isPlaceholder(name []byte) bool {
	if len(name) == 0 || name[0] != '<' {
		return len(name) == 0
	}
	return string(name) == "<name omitted>" || bytes.HasPrefix(name, []byte("<unknown")) ||
		bytes.Contains(name, []byte(" ELF section in "))
}

// readStack takes only the extent of a function's unwind rules, which may be all that shows where a Public ends.
func (p *parser) readStack(l *line) {
	switch {
	case l.accept("WIN"):
	case !l.accept("CFI"):
		l.bad = true
	case l.accept("INIT"):
		if code := p.code(l); !l.bad {
			p.Limits = append(p.Limits, code.Start, code.End)
		}
	default:
		l.hex()
	}
	if l.bad {
		p.damage.note(l.offset, "is ignored: it is a damaged STACK record")
	}
}

// ignore passes over a damaged line. It may have been what ends
// the Public before it, which therefore keeps only its first byte.
func (p *parser) ignore(l *line, what string) {
	p.damage.note(l.offset, what)
	if p.public != 0 {
		p.Limits = append(p.Limits, p.public+1)
	}
}
