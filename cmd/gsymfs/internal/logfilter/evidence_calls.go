package logfilter

import (
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/gsym"
)

// checkCall holds a frame to the instruction that it must be at.
func (b *build) checkCall(t *trace, frame *stackFrame, at uint64) error {
	switch {
	case frame.isCounter && frame.usage == returned:
		return b.checkTrap(at)
	case frame.isCounter && frame.Mapping != nil && frame.code == nil: // a Code: line would say more
		return b.checkBoundary(frame, at)
	}
	// A report's later stacks can start with an address that only stands for its function.
	if frame.unwinder == noUnwinder || frame.sigreturn == machine.Yes || frame.usage == innermost && frame.previous != nil {
		return nil
	}
	if b.isOutsideCode(at) && b.isOutsideCode(at-1) {
		if frame.unwinder == lossy || frame.usage == steppedBack {
			return nil
		}
		return misfitf("it has no code at %#x", at)
	}

	returnAddress := b.returnAddress(frame, at)
	call, found := b.code.CallBefore(returnAddress)
	if found == machine.No && frame.Mapping != nil { // some unwinders step back themselves
		call, found = b.code.CallBefore(at + b.code.Step())
	}
	switch {
	case found == machine.Unknown:
		return nil
	case found == machine.Yes && t.mayBeInterrupted(frame):
		return nil
	case found == machine.Yes:
		return b.checkCallee(frame, call)
	case t.mayBeInterrupted(frame):
		return b.checkBoundary(frame, at)
	case frame.outer == nil && b.mayBeStackBottom(returnAddress):
		return nil
	}
	return misfitf("no call returns to %#x", returnAddress)
}

// returnAddress undoes a sanitizer's step back into the call.
func (b *build) returnAddress(frame *stackFrame, at uint64) uint64 {
	if frame.usage == steppedBack || frame.usage == innermost {
		return at + b.code.Step()
	}
	return at
}

func (b *build) isOutsideCode(at uint64) bool {
	if b.image != nil {
		return len(b.image.Segments) > 0 && b.image.CodeAt(at) == nil
	}
	// A debug file has a symbol or DWARF for all but the padding.
	if b.binary == nil {
		return false
	}
	_, inFunction := b.code.FunctionAt(at)
	return !inFunction
}

// outermostNames are the functions that nothing calls.
var outermostNames = []string{"_start", "clone", "__clone", "clone3", "__clone3", "thread_start"}

// checkCallee holds a direct call to the next frame in.
func (b *build) checkCallee(frame *stackFrame, call machine.Instruction) error {
	inner := frame.inner
	switch {
	case frame.unwinder != precise, frame.afterGap:
		return nil
	case inner == nil:
		return b.checkFirstCallee(frame, call)
	case inner.groupKey() != frame.groupKey() && b.code.MayLeave(call):
		return nil
	case inner.groupKey() != frame.groupKey():
		return misfitf("the call at %#x does not lead to %s", call.Start, inner.name())
	}
	at, err := b.addressOf(inner)
	if err != nil {
		return err
	}
	at = b.addressToLookUp(inner, at)
	if function, _ := b.code.FunctionAt(at); slices.Contains(outermostNames, function.Name) { // the next stack starts here
		return nil
	}
	if !b.code.MayReach(call, at) || b.isDetour(call, at) {
		return misfitf("the call at %#x does not lead to the frame at %#x", call.Start, at)
	}
	return nil
}

// isDetour reports whether a call leaves the binary, although its function also
// calls the frame at an address directly. A library could tail-call back to
// that frame, as operator delete does to a program's own free. But if it has no
// name to do so by, far more likely an edit has put one call where the other was.
func (b *build) isDetour(call machine.Instruction, at uint64) bool {
	imported := b.importOf(call)
	goal, _ := b.code.FunctionAt(at)
	if imported == "" || goal.Contains(call.Target) || !b.code.CallsElsewhere(call, func(f machine.Function) bool { return f == goal }) {
		return false
	}
	own, _ := b.binary.Symbols(imported) // on an error there are none
	return len(own) == 0 && !b.image.mayExport(goal.Name)
}

// checkFirstCallee holds a stack's first frame to its call of backtrace, if its
// function has one. If not, the program has left out some frames.
func (b *build) checkFirstCallee(frame *stackFrame, call machine.Instruction) error {
	isBacktrace := func(f machine.Function) bool {
		return slices.Contains([]string{"backtrace@plt", "backtrace", "__backtrace"}, f.Name)
	}
	callee, known := b.code.Callee(call)
	if known && frame.previous == nil && !isBacktrace(callee) && b.code.CallsElsewhere(call, isBacktrace) {
		return misfitf("the call at %#x is not the one that takes the backtrace", call.Start)
	}
	return nil
}

// checkBoundary holds a frame that a signal stopped to the start of an instruction.
func (b *build) checkBoundary(frame *stackFrame, at uint64) error {
	if frame.usage == steppedBack {
		at += b.code.Step()
	}
	if b.code.IsBoundary(at) == machine.No {
		return misfitf("no instruction starts at %#x", at)
	}
	return nil
}

// checkTrap holds a frame to the breakpoint that it has just run.
func (b *build) checkTrap(at uint64) error {
	if in, ok := b.code.Covering(at - 1); ok && (in.Kind != machine.Trap || in.End != at) {
		return contradictionf("no trap ends at %#x", at)
	}
	return nil
}

// mayBeStackBottom reports whether a coroutine's stack can have been made to
// return to an address: the start of a function, or just past a computed jump.
func (b *build) mayBeStackBottom(at uint64) bool {
	if b.binary == nil {
		return true
	}
	if function, known := b.code.FunctionAt(at); !known || function.Start == at {
		return true
	}
	before, ok := b.code.Covering(at - 1)
	return ok && before.End == at && before.Kind == machine.Jump && !before.Direct
}

// markImports tells each frame that was called through the group's PLT under
// what name, if the builds that fit agree on it.
func markImports(g *group) error {
	for _, frame := range g.frames {
		if frame.unwinder != precise || frame.inner == nil || frame.afterGap || frame.interrupted() != machine.No || frame.inner.groupKey() == g.key {
			continue
		}
		name := g.fitting[0].importCalledBy(frame)
		if !slices.ContainsFunc(g.fitting[1:], func(b *build) bool { return b.importCalledBy(frame) != name }) {
			frame.inner.imported = name
		}
	}
	return nil
}

func (b *build) importCalledBy(frame *stackFrame) string {
	at, err := b.addressOf(frame)
	if err != nil {
		return ""
	}
	call, _ := b.code.CallBefore(b.returnAddress(frame, at))
	return b.importOf(call)
}

// importOf returns the name that a call through the PLT asks for, or "".
func (b *build) importOf(call machine.Instruction) string {
	callee, _ := b.code.Callee(call)
	if name, isStub := strings.CutSuffix(callee.Name, "@plt"); isStub {
		return name
	}
	return ""
}

// checkEntries holds the frames that another binary called to the function that it asked for.
func (b *build) checkEntries(g *group) error {
	for _, frame := range g.frames {
		if frame.imported == "" || frame.id != "" || frame.sigreturn != machine.No || b.image == nil {
			continue
		}
		at, err := b.addressOf(frame)
		if err != nil {
			continue
		}
		at = b.addressToLookUp(frame, at)
		if function, _ := b.code.FunctionAt(at); function.Name == frame.imported { // as usual, which spares indexing the symbols
			continue
		}
		entries, _ := b.binary.Symbols(frame.imported) // on an error there are none
		reaches := func(entry gsym.Range) bool {
			return b.code.MayReach(machine.Instruction{Kind: machine.Call, Direct: true, Target: entry.Start}, at)
		}
		if len(entries) > 0 && !slices.ContainsFunc(entries, reaches) && !b.image.isIFUNC(frame.imported) {
			return misfitf("its %s does not lead to the frame at %#x", frame.imported, at)
		}
	}
	return nil
}
