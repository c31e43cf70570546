package testbin

import "fmt"

// ShapeStep is the distance between the pieces of code in a shape. Piece i starts
// at ModelBase + i*ShapeStep, and has a line sequence of its own, at line i+1 of file "i.c".
const ShapeStep = 8

// A shape is DWARF 4 that no compiler is likely to write, but any may.
type shape struct {
	pieces       uint64
	info, ranges section
}

// The abbreviations of a shape.
const (
	shapeUnit = 1 + iota
	shapeFunction
	shapeScattered
	shapeCall
)

var shapeEncoding = Encoding{Version: 4, AddressSize: 4, OffsetSize: 4}

func newShape(pieces int) *shape {
	blank := section{Encoding: shapeEncoding}
	return &shape{uint64(pieces), blank, blank}
}

func pieceAt(i uint64) uint64 { return ModelBase + i*ShapeStep }

func (s *shape) unit(children func()) {
	s.info.unit(func() {
		s.info.uint(2, 4).offset(0).bytes(4, shapeUnit).offset(0)
		children()
		s.info.bytes(0)
	})
}

// SharedLineProgram returns a binary of units that have a function each, and one line program among them.
func SharedLineProgram(units int) []byte {
	s := newShape(units)
	for i := range s.pieces {
		s.unit(func() { s.info.bytes(shapeFunction).text(plainName(int(i))).address(pieceAt(i)).bytes(ShapeStep - 1) })
	}
	return s.elf(true)
}

// ScatteredFunction returns a binary of one function, f0, in many pieces. Each has a
// call of f1 from its second byte on, at line i+1, and inside that another at line 7.
func ScatteredFunction(pieces int) []byte {
	s := newShape(pieces)
	s.unit(func() {
		s.info.bytes(shapeScattered).text("f0").offset(0)
		for i := range s.pieces {
			s.ranges.address(pieceAt(i)).address(pieceAt(i+1) - 1)
			s.info.bytes(shapeCall).text("f1").address(pieceAt(i)+1).bytes(4, 1).uleb(i + 1)
			s.info.bytes(shapeCall).text("f1").address(pieceAt(i)+2).bytes(2, 1).uleb(7).bytes(0, 0)
		}
		s.ranges.address(0).address(0)
		s.info.bytes(0)
	})
	return s.elf(false)
}

func (s *shape) lineProgram() []byte {
	const copyRow, advancePC, advanceLine, setFile, endSequence, setAddress = 1, 2, 3, 4, 1, 2
	out := &section{Encoding: shapeEncoding}
	out.unit(func() {
		out.uint(2, 4).sized(func() {
			out.bytes(1, 1, 1, 0, 1, setFile+1).bytes(0, 1, 1, 1).text("")
			for i := range s.pieces {
				out.text(fmt.Sprint(i, ".c")).bytes(0, 0, 0)
			}
			out.text("")
		})
		for i := range s.pieces {
			out.bytes(0, 5, setAddress).address(pieceAt(i)).bytes(setFile).uleb(i + 1).bytes(advanceLine).sleb(int64(i))
			out.bytes(copyRow, advancePC, ShapeStep-1, 0, 1, endSequence)
		}
	})
	return out.data
}

func (s *shape) elf(withSymbols bool) []byte {
	const (
		name, stmtList, lowPC, highPC, ranges, callFile, callLine = 0x03, 0x10, 0x11, 0x12, 0x55, 0x58, 0x59
		addr, text, data1, udata, offset                          = 0x01, 0x08, 0x0b, 0x0f, 0x17
		unit, inlined, subprogram                                 = 0x11, 0x1d, 0x2e
	)
	abbrevs := []byte{
		shapeUnit, unit, 1, stmtList, offset, 0, 0,
		shapeFunction, subprogram, 0, name, text, lowPC, addr, highPC, data1, 0, 0,
		shapeScattered, subprogram, 1, name, text, ranges, offset, 0, 0,
		shapeCall, inlined, 1, name, text, lowPC, addr, highPC, data1, callFile, data1, callLine, udata, 0, 0,
	}
	functions := make([]*Call, s.pieces)
	for i := range s.pieces {
		functions[i] = &Call{Callee: int(i), Ranges: [][2]uint64{{pieceAt(i), pieceAt(i+1) - 1}}, Symbolless: !withSymbols}
	}
	m := &Model{Encoding: shapeEncoding, Units: [][]*Call{functions}}
	return m.ELF([]NamedSection{
		{".debug_info", s.info.data}, {".debug_abbrev", abbrevs}, {".debug_line", s.lineProgram()}, {".debug_ranges", s.ranges.data},
	})
}
