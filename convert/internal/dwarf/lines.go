package dwarf

import (
	"fmt"
	"slices"

	"github.com/gsymfs/gsymfs/internal/cursor"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A Row gives the source line from its address up to the next row's.
type Row struct {
	Address uint64
	File    uint32 // for [Unit.AppendPath]
	Line    uint32
}

// A Sequence is the rows for one contiguous piece of code.
type Sequence struct {
	span.Range
	// Opening is the first row as written, even if another at the same address
	// replaced it. It is at the function's own first line.
	Opening  Row
	from, to int
}

// A LineTable is the result of running a unit's line program.
type LineTable struct {
	Sequences []Sequence // in the program's order
	PathErr   error      // why a file has no path; its rows are still right
	rows      []Row
	header    *fileTable
}

// A LineProgram identifies a line program, which any number of units can share.
type LineProgram struct {
	offset, addressSize uint64
}

// LineProgram returns the unit's line program, if it has one.
func (u *Unit) LineProgram() (LineProgram, bool) {
	return LineProgram{u.root.Uint(attrStmtList), uint64(u.addressSize)}, u.root.Has(attrStmtList)
}

// NumLinePrograms counts the programs in .debug_line.
func (d *Data) NumLinePrograms() (count int) {
	for c := cursor.New(d.sections.Line, d.sections.Order); c.Len() > 0 && c.Err() == nil; {
		program := c
		readLength(&program)
		if program.Err() != nil {
			break
		}
		count += bit(program.Len() > 0)
		c.Seek(program.Pos() + uint64(program.Len()))
	}
	return count
}

// Detach lets the table outlast the unit that it was read from. From then on,
// any goroutine may read it.
func (t *LineTable) Detach() {
	header := *t.header
	header.dirs, header.files = slices.Clone(header.dirs), slices.Clone(header.files)
	t.header = &header
}

// UseFiles spares u reading its list of files, given a table of the same [LineProgram].
func (u *Unit) UseFiles(t *LineTable) {
	u.filesOnce.Do(func() { u.useFiles(t.header) })
}

// Rows returns a sequence's rows, which ascend and have one to an address.
func (t *LineTable) Rows(s *Sequence) []Row { return t.rows[s.from:s.to] }

// Standard opcodes (section 6.2.5.2) that change an address, a file or a line.
const (
	lineExtended       = 0
	lineCopy           = 1
	lineAdvancePC      = 2
	lineAdvanceLine    = 3
	lineSetFile        = 4
	lineSetColumn      = 5
	lineNegateStmt     = 6
	lineConstAddPC     = 8
	lineFixedAdvancePC = 9

	extendedEndSequence   = 1
	extendedSetAddress    = 2
	extendedDefineFile    = 3
	extendedDiscriminator = 4
)

// A lineMachine runs a line program.
type lineMachine struct {
	*LineTable
	c       cursor.Cursor
	state   Row
	current Sequence
	// specials holds the steps of each special opcode, and zeros for the others.
	specials [256]struct {
		address uint16
		line    int16
	}
	wrapped bool // the address overflowed, as it does when it starts at a tombstone
}

// Read replaces the table with that of u.
func (t *LineTable) Read(u *Unit) error {
	t.Sequences, t.rows, t.PathErr = t.Sequences[:0], t.rows[:0], nil
	header, err := u.fileTable()
	t.header = header
	if err != nil || header.version == 0 {
		return err
	}
	t.PathErr = u.checkPaths(header)
	// Growing by steps would leave as much garbage as the largest table takes.
	t.rows = withRoom(t.rows, header.program.Len()/3)
	m := lineMachine{LineTable: t, c: header.program, state: Row{File: 1, Line: 1}}
	m.run()
	if m.c.Err() != nil {
		t.Sequences = t.Sequences[:0]
		return fmt.Errorf(".debug_line: %w", m.c.Err())
	}
	if bit := u.data.ModeBit; bit != 0 {
		t.clear(bit)
	}
	if u.data.Moves != nil {
		t.move(u.data)
	}
	return nil
}

// withRoom returns an empty slice with room for n items. Unlike [slices.Grow], it
// leaves fresh pages untouched, so room that is never used costs nothing.
func withRoom[T any](old []T, n int) []T {
	if cap(old) >= n {
		return old[:0]
	}
	return make([]T, 0, max(n, 2*cap(old)))
}

// clear takes a bit out of every address.
func (t *LineTable) clear(bit uint64) {
	for i := range t.Sequences {
		s := &t.Sequences[i]
		s.Start, s.End, s.Opening.Address = s.Start&^bit, s.End&^bit, s.Opening.Address&^bit
		kept := t.rows[s.from:s.from]
		for _, row := range t.Rows(s) {
			row.Address &^= bit
			if n := len(kept); n > 0 && kept[n-1].Address == row.Address {
				kept = kept[:n-1]
			}
			kept = append(kept, row)
		}
		s.to = s.from + len(kept)
	}
	t.Sequences = slices.DeleteFunc(t.Sequences, func(s Sequence) bool { return s.Empty() })
}

func (m *lineMachine) run() {
	h := m.header
	// The opcodes count through the lines, and carry into the address.
	var address uint16
	var line uint8
	for op := int(h.firstSpecial); op < len(m.specials); op++ {
		m.specials[op].address, m.specials[op].line = address, int16(h.lineBase)+int16(line)
		line++
		if line == h.lineRange {
			address, line = address+uint16(h.minLength), 0
		}
	}
	for m.c.Len() > 0 {
		if len(m.rows) > m.current.from && h.firstSpecial > lineNegateStmt {
			m.c.Skip(uint64(m.runCommon(m.c.Rest())))
		}
		m.step(m.c.U8())
	}
}

// runCommon runs, inside a sequence, the opcodes that make up nearly all of a
// program. It returns how many bytes it took, and leaves at least one for step.
func (m *lineMachine) runCommon(code []byte) (pos int) {
	state, rows, firstSpecial := m.state, m.rows, m.header.firstSpecial
	for common := true; common && pos+8 < len(code); {
		// GCC sets a column before most rows and flips is_stmt before many.
		// Those are unpredictable, so step over them without a branch.
		pos += 2 * (bit(code[pos] == lineSetColumn) & bit(code[pos+1] < 0x80))
		pos += bit(code[pos] == lineNegateStmt)
		op, operand := code[pos], code[pos+1]
		switch {
		case op >= firstSpecial || op == lineCopy:
			state.Address += uint64(m.specials[op].address)
			state.Line += uint32(m.specials[op].line)
			last := rows[len(rows)-1].Address
			if state.Address < last {
				m.wrapped = true
			}
			rows, pos = append(rows[:len(rows)-bit(state.Address <= last)], state), pos+1
		case op == lineAdvanceLine && operand < 0x80:
			state.Line, pos = state.Line+uint32(int8(operand<<1)>>1), pos+2
		case op == lineAdvanceLine && code[pos+2] < 0x80:
			state.Line, pos = state.Line+uint32((int16(operand&0x7f)<<2|int16(code[pos+2])<<9)>>2), pos+3
		case op == lineSetFile && operand < 0x80:
			state.File, pos = uint32(operand), pos+2
		case op == lineExtended && operand == 2 && code[pos+2] == extendedDiscriminator:
			pos += 4
		default:
			common = false
		}
	}
	m.state, m.rows = state, rows
	return pos
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// step runs any one opcode.
func (m *lineMachine) step(op uint8) {
	h, c := m.header, &m.c
	switch {
	case op >= h.firstSpecial || op == lineCopy:
		m.state.Address += uint64(m.specials[op].address)
		m.state.Line += uint32(m.specials[op].line)
		m.emit()
	case op == lineAdvanceLine:
		m.state.Line += uint32(c.SLEB())
	case op == lineExtended:
		m.extended()
	case op == lineAdvancePC:
		m.state.Address += c.ULEB() * uint64(h.minLength)
	case op == lineConstAddPC:
		m.state.Address += uint64(m.specials[255].address)
	case op == lineSetFile:
		m.state.File = uint32(c.ULEB())
	case op == lineFixedAdvancePC:
		m.state.Address += uint64(c.U16())
	default:
		for range h.operands[op-1] {
			c.ULEB()
		}
	}
}

func (m *lineMachine) emit() {
	if len(m.rows) == m.current.from {
		m.current.Opening = m.state
	} else if last := &m.rows[len(m.rows)-1]; m.state.Address <= last.Address {
		m.wrapped = m.wrapped || m.state.Address < last.Address
		*last = m.state
		return
	}
	m.rows = append(m.rows, m.state)
}

func (m *lineMachine) extended() {
	c := &m.c
	length := c.ULEB()
	if length == 0 {
		return
	}
	operands := *c
	operands.Limit(length)
	c.Skip(length)
	switch operands.U8() {
	case extendedEndSequence:
		m.endSequence(m.state.Address)
		m.state = Row{File: 1, Line: 1}
	case extendedSetAddress:
		address := operands.Uint(min(operands.Len(), 8))
		if address < m.state.Address { // not allowed, but then the rows so far are sound
			m.endSequence(m.state.Address)
		}
		m.state.Address = address
	case extendedDefineFile:
		m.header.readOldFile(&operands)
	}
}

func (m *lineMachine) endSequence(end uint64) {
	s := m.current
	s.Range, s.to = span.Range{Start: s.Opening.Address, End: end}, len(m.rows)
	if s.from == s.to || s.Empty() || m.wrapped {
		m.rows = m.rows[:s.from]
	} else {
		m.Sequences = append(m.Sequences, s)
	}
	m.current, m.wrapped = Sequence{from: len(m.rows)}, false
}
