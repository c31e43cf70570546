package logfilter

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gsymfs/gsymfs/internal/machine"
)

// checkCall checks that a frame follows a call, or is at whatever else its role asks for.
func (b *build) checkCall(t *trace, frame *stackFrame, at uint64) error {
	switch {
	case frame.inKernel && frame.needsPlacing():
		return b.checkRawKernelFrame(frame, at)
	case frame.isPCRegister && frame.role == roleReturn:
		return b.checkTrap(at)
	case frame.isPCRegister && frame.Mapping != nil && frame.code == nil: // a Code: line would say more
		return b.checkBoundary(frame, at)
	}
	// A report's later stacks can start with an address that only stands for its function.
	startsLaterStack := frame.role == roleInnermost && frame.previous != nil
	if frame.unwinder == noUnwinder || frame.mayBeMadeUp || frame.sigreturn == machine.Yes || startsLaterStack {
		return nil
	}
	if b.isOutsideCode(at) && b.isOutsideCode(at-1) {
		if frame.unwinder == framePointers || frame.role == roleSteppedBack { // such a stack can end in junk
			return nil
		}
		return callMismatchf("it has no code at %#x", at)
	}

	returnAddress := b.undoStepBack(frame, at)
	call, followsCall := b.code.CallBefore(returnAddress)
	if followsCall == machine.No && frame.Mapping != nil { // some unwinders step back themselves
		call, followsCall = b.code.CallBefore(at + b.code.Step())
	}
	switch {
	case followsCall == machine.Unknown:
		return nil
	case followsCall == machine.Yes && t.mayBeInterrupted(frame):
		return nil
	case followsCall == machine.Yes:
		return b.checkCallee(frame, call)
	case t.mayBeInterrupted(frame):
		return b.checkBoundary(frame, at)
	case frame.outer == nil && b.mayBeStackBottom(returnAddress):
		return nil
	}
	return callMismatchf("no call returns to %#x", returnAddress)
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

// checkCallee checks that a direct call leads to the next frame in.
func (b *build) checkCallee(frame *stackFrame, call machine.Instruction) error {
	inner := frame.inner
	switch {
	case frame.afterGap:
		return nil
	case frame.unwinder != unwindTables:
		return b.checkLikelyCallee(frame, call)
	case inner == nil:
		return b.checkFirstCallee(frame, call)
	case inner.Address == frame.Address && frame.number != unnumbered: // some give an inlined call a frame of its own
		return nil
	case inner.groupKey() != frame.groupKey() && b.code.MayLeave(call):
		return b.checkImportName(call, inner)
	case inner.groupKey() != frame.groupKey():
		return callMismatchf("the call at %#x does not lead to %s", call.Start, inner.name())
	}
	at, err := b.addressOf(inner)
	if err != nil {
		return err
	}
	if inner.interrupted() == machine.Unknown && b.code.MayReach(call, at) { // a signal may have struck at a function's first byte
		return nil
	}
	at = b.addressToLookUp(inner, at)
	function, _ := b.code.FunctionAt(at)
	if slices.Contains(outermostNames, function.Name) { // inner ended its stack, and frame starts the next
		return nil
	}
	if !b.code.MayReach(call, at) || b.isDetour(call, at) {
		return callMismatchf("the call at %#x does not lead to the frame at %#x", call.Start, at)
	}
	return nil
}

// calleeAddress returns the address to look up for the next frame in, if that is in the same binary and another frame.
func (b *build) calleeAddress(frame *stackFrame) (uint64, bool) {
	inner := frame.inner
	if inner == nil || frame.afterGap || inner.groupKey() != frame.groupKey() || inner.Address == frame.Address {
		return 0, false
	}
	at, err := b.addressOf(inner)
	return b.addressToLookUp(inner, at), err == nil
}

// checkLikelyCallee is for a stack that can skip a caller, so that a call need not lead to the next frame in.
// But if another call of its function does, far more likely an edit has put one where the other was.
func (b *build) checkLikelyCallee(frame *stackFrame, call machine.Instruction) error {
	isLoose := frame.role == roleSteppedBack || frame.role == roleInnermost || frame.Mapping != nil // it may be no stack, or skip much
	at, known := b.calleeAddress(frame)
	if isLoose || !known {
		return nil
	}
	if b.isDetour(call, at) || !b.code.MayReach(call, at) && b.passesOver(call, at) {
		return callMismatchf("the call at %#x does not lead to the frame at %#x", call.Start, at)
	}
	return nil
}

// passesOver reports whether a direct call's function also calls the frame at
// an address, while the call's own callee neither is that frame nor goes straight to it.
func (b *build) passesOver(call machine.Instruction, at uint64) bool {
	goal, _ := b.code.FunctionAt(at)
	isGoal := func(f machine.Function) bool { return f == goal }
	callee, known := b.code.Callee(call)
	if !known || isGoal(callee) || !b.code.CallsElsewhere(call, isGoal) {
		return false
	}
	return !b.code.CalleeCalls(call, isGoal) && !b.code.CalleeJumps(call, isGoal)
}

// checkInferredCall withholds a frame whose call leads to the next one in only by a long way round. That
// is not against the build, but it is also how an edit of that one function looks.
func (b *build) checkInferredCall(frame *stackFrame) error {
	if frame.placement == nil || frame.inKernel || frame.role == rolePC || frame.interrupted() != machine.No {
		return nil
	}
	callee, known := b.calleeAddress(frame)
	if !known {
		return nil
	}
	if call, _ := b.code.CallBefore(frame.Value - b.bias); b.passesOver(call, callee) && b.importOf(call) == "" {
		return fmt.Errorf("%s may have changed: the call at %#x does not lead to the frame above", b, call.Start)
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
	if imported == "" || goal.Contains(call.Target) {
		return false
	}
	if !b.code.CallsElsewhere(call, func(f machine.Function) bool { return f == goal }) || b.image.mayExport(goal.Name) {
		return false
	}
	own, _ := b.binary.Symbols(imported) // last, since it takes the whole conversion; on an error there are none
	return len(own) == 0
}

// checkFirstCallee checks that a stack's first frame is at the call of backtrace, if
// its function has one. If not, the program has left out some frames.
func (b *build) checkFirstCallee(frame *stackFrame, call machine.Instruction) error {
	callee, known := b.code.Callee(call)
	if known && frame.previous == nil && !takesBacktrace(callee) && b.code.CallsElsewhere(call, takesBacktrace) {
		return callMismatchf("the call at %#x does not take the backtrace", call.Start)
	}
	return nil
}

func takesBacktrace(f machine.Function) bool {
	return slices.Contains([]string{"backtrace@plt", "backtrace", "__backtrace"}, f.Name)
}

// noReturnNames are functions that never return, and so are called and never jumped to.
var noReturnNames = []string{"abort", "exit", "__assert_fail", "__stack_chk_fail", "__cxa_throw", "_ZSt9terminatev"}

// checkImportName checks a call to another binary against the log's name for the frame there.
func (b *build) checkImportName(call machine.Instruction, inner *stackFrame) error {
	name := cmp.Or(inner.Function, inner.symbol)
	if imported := b.importOf(call); imported != "" && imported != name && slices.Contains(noReturnNames, name) {
		return callMismatchf("the call at %#x is of %s, and not of %s", call.Start, imported, name)
	}
	return nil
}

// checkBoundary checks that a frame that a signal stopped is at the start of an instruction.
func (b *build) checkBoundary(frame *stackFrame, at uint64) error {
	if frame.role == roleSteppedBack {
		at += b.code.Step()
	}
	if b.code.IsBoundary(at) == machine.No {
		return callMismatchf("no instruction starts at %#x", at)
	}
	return nil
}

// checkTrap checks that a breakpoint instruction ends at an address.
func (b *build) checkTrap(at uint64) error {
	before, ok := b.code.Covering(at - 1)
	if ok && (before.Kind != machine.Trap || before.End != at) {
		return mismatchf("no trap ends at %#x", at)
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
