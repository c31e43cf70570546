package gsym

import (
	"encoding/binary"
	"errors"

	"github.com/gsymfs/gsymfs/internal/span"
)

var (
	// ErrNotFound means that no function covers an address.
	ErrNotFound = errors.New("no function at this address")
	// ErrFormat means that bytes are not a sound GSYM file.
	ErrFormat = errors.New("invalid GSYM")
	// ErrEmpty means that a Builder has no function. LLVM crashes on such a file.
	ErrEmpty = errors.New("no functions")
	// ErrTooLarge means that a file or a function passes what 32-bit offsets reach.
	ErrTooLarge = errors.New("past GSYM's limit of 4 GiB")
)

const (
	// MaxUUID is the longest ID that a Builder writes, and that version 1 holds.
	MaxUUID = 20
	// UnknownPath stands for a file that is not known. LLVM fails a lookup that
	// meets file 0, so a Builder writes this path in its place.
	UnknownPath = "??"

	magic      = 0x4753594d
	version1   = 1
	version2   = 2
	headerSize = 48 // in version 1
)

// An offsetWidth is the number of bytes in the offset of a string or a record.
type offsetWidth uint8

const (
	narrow offsetWidth = 4 // in version 1
	wide   offsetWidth = 8 // in version 2
)

type chunkType uint32

const (
	chunkEnd chunkType = iota
	chunkLines
	chunkInlines
	chunkMerged
	chunkCallSites
)

// Opcodes of a line chunk. Those from opSpecial up step both line and address.
const (
	opEnd = iota
	opSetFile
	opAdvanceAddress
	opAdvanceLine
	opSpecial
)

// ByteOrder is [binary.LittleEndian] or [binary.BigEndian].
type ByteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// A Header describes a file as a whole.
type Header struct {
	Order        ByteOrder
	AddressWidth int    // bytes for each entry of the address table
	Base         uint64 // at or below the first function
	UUID         []byte // the binary's build ID; in version 1, cut to MaxUUID bytes
}

// A Range holds the addresses from Start up to, but not including, End.
type Range = span.Range

// A StringID identifies a name. Zero is the empty string.
type StringID uint32

// A FileID identifies a source file. Zero is no file.
type FileID uint32

// A Function is one contiguous piece of code and what is known of it.
type Function struct {
	Range
	Name    StringID
	Rows    []Row    // by ascending address
	Inlines []Inline // each call comes right before the calls inside it

	// A Reader decodes these, which llvm-gsymutil writes on request.
	// They do not change a lookup, and a Builder leaves them out.
	Merged    []Function
	CallSites []CallSite
}

// A Row gives the source line from its address up to the next row's.
// Line 0 is code that belongs to no line.
type Row struct {
	Address uint64
	File    FileID
	Line    uint32
}

// An Inline is a call whose callee was copied into the function.
type Inline struct {
	Depth    int // 0 for a call made by the function itself
	Name     StringID
	CallFile FileID
	CallLine uint32
	Ranges   []Range
}

// A CallSite is a call that remains in the code.
type CallSite struct {
	ReturnAddress      uint64
	Internal, External bool       // whether the callee may be in this binary, or outside it
	Patterns           []StringID // regular expressions for the callee's name
}

// A Frame is a function and the line in it that an address belongs to.
type Frame struct {
	Name StringID
	File FileID
	Line uint32
}

// HasMagic reports whether data starts as a GSYM file does.
func HasMagic(data []byte) bool { return orderOf(data) != nil }

func orderOf(data []byte) ByteOrder {
	for _, order := range [...]ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(data) >= 4 && order.Uint32(data) == magic {
			return order
		}
	}
	return nil
}

func padding(size int) int { return -size & 3 }
