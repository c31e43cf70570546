package logfilter

import (
	"slices"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/machine"
)

// addressToLookUp is the one place that decides whether to step back from the
// log's address into the instruction before it. The log decides where it says,
// and the code where it does not.
func (b *build) addressToLookUp(frame *stackFrame, at uint64) uint64 {
	switch frame.usage {
	case exact, innermost:
		return at
	case returned:
		return at - 1
	case steppedBack:
		// A sanitizer steps back even from where a signal struck.
		_, call := b.code.CallBefore(at + b.code.Step())
		if frame.sigreturn == machine.Yes || frame.interrupted() == machine.Yes && call == machine.No {
			return at + b.code.Step()
		}
		return at
	case trapOrCall:
		if b.warnsByCall(at) {
			return at - 1
		}
		return at
	default:
		if b.isReturnAddress(frame, at) {
			return at - 1
		}
		return at
	}
}

// warnsByCall reports whether a kernel's warning was raised by a call, and not
// by a trap. The trap of WARN often comes right after a call, which prints its text.
func (b *build) warnsByCall(at uint64) bool {
	if in, ok := b.code.At(at); ok {
		_, call := b.code.CallBefore(at)
		return in.Kind != machine.Trap && call == machine.Yes
	}
	return b.binary != nil && slices.Contains([]string{"arm", "mips", "sparc64"}, b.binary.Info().Description.Arch)
}

func (b *build) isReturnAddress(frame *stackFrame, at uint64) bool {
	if frame.kind == kernelSymbol && frame.Value == frame.Size { // only a call that never returns ends so
		return true
	}
	if frame.sigreturn == machine.Yes || frame.interrupted() == machine.Yes {
		return false
	}
	call, found := b.code.CallBefore(at)
	switch {
	case found == machine.No && frame.kind == kernelSymbol: // it patches calls over nops
		before, ok := b.code.Covering(at - 1)
		return ok && before.Kind == machine.Nop
	case found == machine.Yes && frame.interrupted() == machine.Unknown:
		return b.code.MayLeave(call) // to the libc that the frame inside is in
	}
	return found != machine.No
}
