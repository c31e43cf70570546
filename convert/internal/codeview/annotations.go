package codeview

import (
	"encoding/binary"

	"github.com/gsymfs/gsymfs/internal/cursor"
	"github.com/gsymfs/gsymfs/internal/span"
)

// The opcodes of an inline site's binary annotations.
const (
	opEnd = iota
	opCodeOffset
	opChangeCodeOffsetBase
	opChangeCodeOffset
	opChangeCodeLength
	opChangeFile
	opChangeLineOffset
	opChangeLineEndDelta
	opChangeRangeKind
	opChangeColumnStart
	opChangeColumnEndDelta
	opChangeCodeOffsetAndLineOffset
	opChangeCodeLengthAndCodeOffset
	opChangeColumnEnd
)

// An annotator runs the annotations of one site.
type annotator struct {
	runs   []run
	chunk  span.Range // the piece of the procedure that offsets count from
	offset uint64
	place  place
	isOpen bool // the last run has no end yet
}

// appendRuns appends the code of a site, whose inlinee starts at a place in the source.
// If the annotations are damaged it appends nothing. Some runs may be empty.
func appendRuns(dst []run, annotations []byte, start place, chunks []span.Range, files *files) []run {
	a := annotator{runs: dst, chunk: chunks[0], place: start}
	hasLines := start.line != 0
	c := cursor.New(annotations, binary.BigEndian)
	for c.Len() > 0 {
		op := readCompressed(&c)
		if op == opEnd {
			break
		}
		operand := readCompressed(&c)
		switch op {
		case opCodeOffset:
			a.offset = uint64(operand)
		case opChangeCodeOffsetBase:
			if uint64(operand) >= uint64(len(chunks)) {
				return dst
			}
			a.endAt(a.chunk.Size())
			a.chunk, a.offset = chunks[operand], 0
		case opChangeCodeOffset:
			a.startRun(operand)
		case opChangeCodeLength:
			a.offset += uint64(operand)
			a.endAt(a.offset)
		case opChangeFile:
			a.place.file = operand
			// MSVC 2015 to 2019 can write an offset into another module's files.
			hasLines = hasLines && files.has(operand)
		case opChangeLineOffset:
			a.place.line += signed(operand)
		case opChangeCodeOffsetAndLineOffset:
			a.place.line += signed(operand >> 4)
			a.startRun(operand & 0xf)
		case opChangeCodeLengthAndCodeOffset:
			// The next step counts from this run's start. LLVM adds the length, and so loses frames in MSVC's files.
			a.startRun(readCompressed(&c))
			a.endAt(a.offset + uint64(operand))
		case opChangeLineEndDelta, opChangeRangeKind, opChangeColumnStart, opChangeColumnEndDelta, opChangeColumnEnd:
		default:
			return dst
		}
	}
	if c.Err() != nil {
		return dst
	}
	if !hasLines {
		for i := len(dst); i < len(a.runs); i++ {
			a.runs[i].place = place{}
		}
	}
	return a.runs
}

// startRun ends the open run a step further on, and starts the next there.
func (a *annotator) startRun(step uint32) {
	a.offset += uint64(step)
	a.endAt(a.offset)
	start := a.chunk.Start + a.offset
	a.runs = append(a.runs, run{span.Range{Start: start, End: start}, newPlace(a.place.file, a.place.line)})
	a.isOpen = true
}

func (a *annotator) endAt(offset uint64) {
	if a.isOpen {
		a.runs[len(a.runs)-1].End = min(a.chunk.Start+offset, a.chunk.End)
	}
	a.isOpen = false
}

// readCompressed reads a number of one, two or four bytes, whose first bits say which.
func readCompressed(c *cursor.Cursor) uint32 {
	switch first := uint32(c.U8()); {
	case first < 0x80:
		return first
	case first < 0xc0:
		return first&0x3f<<8 | uint32(c.U8())
	case first < 0xe0:
		return first&0x1f<<24 | uint32(c.Uint(3))
	}
	c.Failf("an annotation has a bad number")
	return 0
}

// signed turns a magnitude with its sign in bit 0 into two's complement.
func signed(operand uint32) uint32 {
	if operand&1 != 0 {
		return -(operand >> 1)
	}
	return operand >> 1
}
