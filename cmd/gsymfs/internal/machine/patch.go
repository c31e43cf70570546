package machine

import (
	"bytes"
	"cmp"
)

// A Comparison counts the bytes of some running code by how they agree with the binary's.
type Comparison struct {
	Same      int
	Patched   int // different, in a way that a kernel changes its own code
	Different int
}

// Compare checks a copy of the code that ran at an address. Bytes that the binary lacks are not counted.
func (c *Code) Compare(address uint64, ran []byte) (result Comparison) {
	for i := range ran {
		at := address + uint64(i)
		switch stored := c.bytes(at); {
		case stored == nil:
		case stored[0] == ran[i]:
			result.Same++
		case c.mayBePatched(at, address, ran):
			result.Patched++
		default:
			result.Different++
		}
	}
	return result
}

// mayBePatched reports whether a kernel could have changed the byte at an
// address. At boot it relocates operands, drops lock prefixes, and swaps calls,
// jumps and nops for ftrace, static keys, retpolines and alternatives.
func (c *Code) mayBePatched(at, address uint64, ran []byte) bool {
	stored, ok := c.Covering(at)
	// What is not known, or is cut off by an end of the copy, cannot be judged.
	if !ok || stored.Start < address || stored.End > address+uint64(len(ran)) || isPatchSite(stored) {
		return true
	}
	code := ran[stored.Start-address:]
	running, ok := isas[c.arch].decode(code, stored.Start)
	if !ok {
		return false
	}
	const droppedLock, smallestX86WithAddress = "\x3e", 5
	mayHoldAddress := stored.Size() >= cmp.Or(isas[c.arch].width, smallestX86WithAddress)
	sameShape := running.opcode == stored.opcode && running.End == stored.End
	return isPatchSite(running) || sameShape && (mayHoldAddress || bytes.HasPrefix(code, []byte(droppedLock)))
}

func isPatchSite(in Instruction) bool {
	return in.Kind == Call || in.Kind == Jump || in.Kind == Nop || in.Kind == Return || in.Kind == Trap
}
