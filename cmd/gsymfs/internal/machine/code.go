// Package machine reads as much of a binary's instructions as it takes to check
// a stack trace: where they start, which are calls, and where a call can lead.
//
// It knows x86 and arm64. For other processors, or where bytes are missing or
// do not decode, the answer is [Unknown] and never a guess.
package machine

import (
	"bytes"
	"slices"
	"sort"

	"github.com/gsymfs/gsymfs/internal/span"
)

// An Answer is what the code says to a question.
type Answer uint8

// The answers.
const (
	Unknown Answer = iota
	Yes
	No
)

// AnswerOf returns Yes or No.
func AnswerOf(yes bool) Answer {
	if yes {
		return Yes
	}
	return No
}

// A Function is one contiguous part of a function.
type Function struct {
	span.Range
	Name string
}

// Code is one binary's instructions. It is not safe for concurrent use.
type Code struct {
	arch      string
	bytes     func(address uint64) []byte
	functions func(address uint64) (Function, bool)
	listings  map[span.Range][]Instruction
}

// NewCode takes a function that returns the code from an address to the end of
// its section, or nil. Until its functions are known, only the bytes next to an
// address are read, and on x86 an operand can pass for a call.
func NewCode(arch string, codeAt func(address uint64) []byte) *Code {
	none := func(uint64) (Function, bool) { return Function{}, false }
	return &Code{arch, codeAt, none, map[span.Range][]Instruction{}}
}

// WithFunctions returns the same code with its functions known. The two share what they have decoded.
func (c *Code) WithFunctions(at func(address uint64) (Function, bool)) *Code {
	return &Code{c.arch, c.bytes, at, c.listings}
}

// FunctionAt returns the function that holds an address, if it is known.
func (c *Code) FunctionAt(address uint64) (Function, bool) { return c.functions(address) }

// CanRead reports whether the processor is one whose instructions are known.
func (c *Code) CanRead() bool { return isas[c.arch].decode != nil }

// At decodes the instruction that starts at an address.
func (c *Code) At(address uint64) (Instruction, bool) {
	if !c.CanRead() {
		return Instruction{}, false
	}
	return isas[c.arch].decode(c.bytes(address), address)
}

// Covering returns the instruction that holds the byte at an address.
func (c *Code) Covering(address uint64) (Instruction, bool) {
	if width := isas[c.arch].width; width > 0 {
		return c.At(address - address%width)
	}
	function, ok := c.FunctionAt(address)
	if !ok {
		return Instruction{}, false
	}
	listing := c.disassemble(function.Range)
	if listing == nil {
		return Instruction{}, false
	}
	return listing[sort.Search(len(listing), func(i int) bool { return listing[i].End > address })], true
}

// IsBoundary reports whether an instruction starts at an address.
func (c *Code) IsBoundary(address uint64) Answer {
	const lockPrefix = 0xf0 // glibc jumps over it while there is one thread
	in, ok := c.Covering(address)
	if !ok {
		return Unknown
	}
	return AnswerOf(in.Start == address || in.Start+1 == address && c.bytes(in.Start)[0] == lockPrefix)
}

// CallBefore returns the call that returns to an address, if there is one.
func (c *Code) CallBefore(address uint64) (Instruction, Answer) {
	if !c.CanRead() || c.bytes(address-1) == nil {
		return Instruction{}, Unknown
	}
	const shortest, longest = 2, 7 // of a call without its prefixes
	var calls []Instruction
	for size := uint64(shortest); size <= longest; size++ {
		if !c.mayStartCall(address - size) {
			continue
		}
		if in, ok := c.At(address - size); ok && in.Kind == Call && in.End == address {
			calls = append(calls, in)
		}
	}
	if len(calls) == 0 {
		return Instruction{}, No
	}
	// Reading x86 backwards is ambiguous, so read from the function's start.
	if in, ok := c.Covering(address - 1); ok {
		return in, AnswerOf(in.Kind == Call && in.End == address)
	}
	// An indirect call claims the least.
	return calls[max(0, slices.IndexFunc(calls, func(in Instruction) bool { return !in.Direct }))], Yes
}

// mayStartCall spares decoding most bytes of x86, which is slow.
func (c *Code) mayStartCall(address uint64) bool {
	const direct, indirect = 0xe8, 0xff
	code := c.bytes(address)
	return code != nil && (isas[c.arch].width > 0 || code[0] == direct || code[0] == indirect)
}

// IsSigreturn reports whether the code at an address is what a signal handler
// returns to. A stripped libc has no name for it.
func (c *Code) IsSigreturn(address uint64) bool {
	return slices.ContainsFunc(isas[c.arch].sigreturn, func(code string) bool {
		return bytes.HasPrefix(c.bytes(address), []byte(code))
	})
}

// Step returns how far back from a return address a sanitizer prints a frame.
func (c *Code) Step() uint64 { return max(1, isas[c.arch].width) }

// disassemble returns every instruction of a function, or nil unless they all
// decode and end where it does. Data among them would make the listing drift.
func (c *Code) disassemble(function span.Range) []Instruction {
	const largest, mostKept = 256 << 10, 1024
	listing, known := c.listings[function]
	decode, code := isas[c.arch].decode, c.bytes(function.Start)
	if known || decode == nil || function.Size() > min(largest, uint64(len(code))) {
		return listing
	}
	for at := function.Start; at < function.End; {
		in, ok := decode(code[at-function.Start:function.Size()], at)
		if !ok {
			listing = nil
			break
		}
		listing, at = append(listing, in), in.End
	}
	if len(c.listings) == mostKept {
		clear(c.listings)
	}
	c.listings[function] = listing
	return listing
}
