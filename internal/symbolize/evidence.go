package symbolize

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/internal/catalog"
	"github.com/gsymfs/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/internal/procmaps"
)

// errOtherBuild marks evidence against a build. Any other error is about one frame only.
var errOtherBuild = errors.New("another build")

func contradictionf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errOtherBuild, fmt.Sprintf(format, args...))
}

// misfitf is for the evidence of calls, which holds only for a stack as it was printed.
func misfitf(format string, args ...any) error {
	return fmt.Errorf("%w, or the trace is cut or mixed up: %s", errOtherBuild, fmt.Sprintf(format, args...))
}

func isContradiction(err error) bool {
	return errors.Is(err, errOtherBuild) || errors.Is(err, procmaps.ErrOtherBuild)
}

// check returns the first thing in a trace that a build contradicts. Before the
// build is converted it knows no functions, and finds less.
func (b *build) check(t *trace, g *group, kernel *kernelBuild) error {
	first := g.frames[0]
	if err := b.checkFile(first.mapping, g.here); err != nil {
		return err
	}
	if b.image == nil && g.standby != nil && g.standby.ranAs(t, g) && g.standby.best().ID != b.best().ID {
		return contradictionf("the trace fits %s, which has another build ID", g.standby)
	}
	sameBanner := false
	if first.kind == kernelSymbol {
		var err error
		if sameBanner, err = b.checkRelease(kernel); err != nil {
			return err
		}
	}
	for _, frame := range g.frames {
		at, err := b.addressOf(frame)
		if err == nil {
			err = errors.Join(b.checkCodeDump(frame, at, sameBanner), b.checkCall(t, frame, at))
		}
		if isContradiction(err) {
			return err
		}
	}
	return nil
}

// ranAs reports whether the calls of a trace single out a build. That is all there
// is to hold against a debug file, which has no code of its own.
func (b *build) ranAs(t *trace, g *group) bool {
	const enough = 2
	calls := 0
	for _, frame := range g.frames {
		at, err := b.addressOf(frame)
		if err != nil {
			continue
		}
		if b.checkCall(t, frame, at) != nil {
			return false
		}
		if _, found := b.code.CallBefore(b.returnAddress(frame, at)); found == machine.Yes {
			calls++
		}
	}
	return calls >= enough
}

// checkFile goes by the file at a mapping's path. Another copy has an inode of
// its own, but is that file's build or is not.
func (b *build) checkFile(mapping *procmaps.Mapping, here []catalog.Copy) error {
	if mapping == nil || len(here) == 0 || !mapping.OnDevice(here[0].Info.Identity) {
		return nil
	}
	file := here[0]
	replaced := mapping.CheckFile(file.Info.Identity)
	same := slices.ContainsFunc(b.candidate, func(c catalog.Copy) bool { return sameBuild(c, file) })
	switch {
	case same:
		return replaced
	case replaced == nil && file.ID != "":
		return fmt.Errorf("%w, which is still at %s", procmaps.ErrOtherBuild, mapping.Path)
	}
	return nil
}

// checkCall holds a frame to the instruction that it must be at.
func (b *build) checkCall(t *trace, frame *stackFrame, at uint64) error {
	if frame.usage == returned && frame.isCounter {
		return b.checkTrap(at)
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
	if found == machine.No && frame.mapping != nil { // some unwinders step back themselves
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
	if !b.code.MayReach(call, at) || b.isDetour(call, at) {
		return misfitf("the call at %#x does not lead to the frame at %#x", call.Start, at)
	}
	return nil
}

// isDetour reports whether a call leaves the binary, although its function also
// calls the frame at an address directly. A library could tail-call back to
// that frame, but far more likely an edit has put one call where the other was.
func (b *build) isDetour(call machine.Instruction, at uint64) bool {
	callee, _ := b.code.Callee(call)
	imported, isStub := strings.CutSuffix(callee.Name, "@plt")
	if !isStub || callee.Contains(at) || !b.code.CallsElsewhere(call, func(f machine.Function) bool { return f.Contains(at) }) {
		return false
	}
	own, _ := b.binary.Module.Symbols(imported) // on an error there are none
	return len(own) == 0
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
	if b.code.FunctionAt == nil {
		return true
	}
	if function, known := b.code.FunctionAt(at); !known || function.Start == at {
		return true
	}
	before, ok := b.code.Covering(at - 1)
	return ok && before.End == at && before.Kind == machine.Jump && !before.Direct
}
