package logfilter

import (
	"slices"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A stackFrame is an address as a log gives it, and what its trace says about it.
type stackFrame struct {
	reference
	symbolizer.Address // its Mapping is set for a runtimeAddress or a segmentAddress
	kind               addressKind
	usage              usage
	unwinder           unwinder
	isCounter          bool      // it is the register that a Code: line is for
	number             int       // its place in its stack; unnumbered if the log does not say
	runtime            uint64    // its address in the process, if the log gives that too
	code               *codeDump // the bytes around it, if the log has them

	// afterGap means that other lines came between it and inner. They may stand for frames that were cut.
	afterGap     bool
	previous     *stackFrame    // in its trace
	inner, outer *stackFrame    // the neighbours in its stack, where they are known
	sigreturn    machine.Answer // whether it is what a signal handler returns to
	imported     string         // the function that outer called it by, through its PLT
	added        []byte         // the lines to put under it
}

const unnumbered = -1

type addressKind uint8

const (
	linkAddress    addressKind = iota
	dynamicSymbol              // and an offset
	kernelSymbol               // and an offset and a size
	runtimeAddress             // in a mapping
	segmentAddress             // the same, in a mapping whose offset is not given
)

// A usage is what the log says about whether an address is where a call returns to.
type usage uint8

const (
	unwound     usage = iota // it is, unless the code or a signal says otherwise
	exact                    // it is a program counter
	returned                 // it lies just past the instruction that is meant
	steppedBack              // it was unwound, and then moved into the call
	innermost                // a sanitizer's first frame: either of exact and steppedBack
	trapOrCall               // it is a trap, or else follows the call that reports one
)

// An unwinder is how far the producer of a stack can be held to the binary's calls.
type unwinder uint8

const (
	// noUnwinder means that the address need not be a return address at all.
	noUnwinder unwinder = iota
	// lossy follows frame pointers, so it skips callers and can end in junk.
	lossy
	// precise follows the unwind tables, and gives every frame.
	precise
)

// interrupted reports whether a signal stopped the frame, which then is at no call.
func (s *stackFrame) interrupted() machine.Answer {
	switch {
	case s.inner != nil && s.kind == kernelSymbol:
		return machine.AnswerOf(slices.Contains(exceptionNames, s.inner.Function))
	case s.inner != nil:
		return s.inner.sigreturn
	}
	return machine.No
}

// loadAddress returns where the log shows the frame's binary to be loaded.
func (s *stackFrame) loadAddress() (uint64, bool) {
	return s.runtime - s.Value, s.kind == linkAddress && s.runtime != 0
}

// needsEvidence reports whether the rest of the trace can change the frame's answer.
// A kernel's header, with its build ID, can come after a frame.
func (s *stackFrame) needsEvidence() bool { return s.id == "" || s.kind == kernelSymbol }
