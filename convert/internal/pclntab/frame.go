package pclntab

import "sort"

// A Frame is what a function has on the stack at one of its addresses.
type Frame struct {
	// Size is how far the stack pointer has moved since the function's entry.
	Size int64
	// Outermost means that the function is the first of its stack, and has no caller.
	Outermost bool
	// Switches means that the function may be on another stack than its caller.
	Switches bool
	// Injected means that a signal handler made up the call, so that the caller's address is exact.
	Injected bool
}

// The bits of abi.FuncFlag.
const (
	flagTopFrame = 1 << iota
	flagSPWrite
)

// FrameAt returns the frame at an address, unless that is not in Go's code. Goroutines may call it together.
func (t *Table) FrameAt(address uint64) (Frame, bool) {
	after := sort.Search(t.count, func(i int) bool { return t.text+uint64(t.order.Uint32(t.functions[8*i:])) > address })
	if after == 0 {
		return Frame{}, false
	}
	h, err := t.header(after - 1)
	if err != nil {
		return Frame{}, false
	}
	sizes, err := t.decode(nil, h.sizes, h.entry)
	frame := Frame{Size: int64(sizes.at(address)), Outermost: h.flags&flagTopFrame != 0, Switches: h.flags&flagSPWrite != 0}
	// The runtime knows these by numbers, but those change from release to release.
	name := string(cString(t.names, h.name))
	frame.Injected = FrameNamed(name).Injected
	if name == "runtime.sigtramp" {
		frame.Outermost = false // the runtime cannot cross a signal's frame, but we can
	}
	return frame, err == nil && frame.Size >= 0
}

// FrameNamed returns as much of a frame as its function's name tells. The lists for
// Outermost and Switches are those of Go before 1.18, whose table this package cannot read.
func FrameNamed(name string) Frame {
	switch name {
	case "runtime.sigpanic", "runtime.asyncPreempt", "runtime.debugCallV1", "runtime.debugCallV2":
		return Frame{Injected: true}
	case "runtime.goexit", "runtime.mstart", "runtime.rt0_go":
		return Frame{Outermost: true}
	case "gogo", "runtime.gogo", "runtime.mcall", "runtime.systemstack", "runtime.morestack", "runtime.jmpdefer", "runtime.clone",
		"runtime.asmcgocall", "runtime.cgocallback", "runtime.cgocallback_gofunc", "runtime.sigfwd",
		"runtime.callCgoMmap", "runtime.callCgoMunmap", "runtime.callCgoSigaction", "racecall",
		"runtime.nanotime", "runtime.nanotime1", "runtime.walltime", "runtime.walltime1", "time.now":
		return Frame{Switches: true}
	}
	return Frame{}
}
