package logfilter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gsymfs/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// errOtherBuild marks evidence against a build. Any other error is about one frame only.
var errOtherBuild = errors.New("another build")

func mismatchf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errOtherBuild, fmt.Sprintf(format, args...))
}

// callMismatchf is for a mismatch of calls, which proves another build only if the stack is as it was printed.
func callMismatchf(format string, args ...any) error {
	return fmt.Errorf("%w, or the trace is garbled: %s", errOtherBuild, fmt.Sprintf(format, args...))
}

func isMismatch(err error) bool {
	return errors.Is(err, errOtherBuild) || errors.Is(err, symbolizer.ErrOtherBuild)
}

// check returns the first thing in a trace that a build contradicts. Before the
// build is converted it knows no functions, and finds less. A frame that has no
// address is no evidence, and gets a note of its own when it is looked up.
func (b *build) check(t *trace, g *group, kernel *kernelVersion) error {
	first := g.frames[0]
	if err := b.checkFile(first.Mapping, g.atLogPath); err != nil {
		return err
	}
	if b.image == nil && g.local != nil && g.local.fitsByCalls(t, g) && g.local.best().ID != b.best().ID {
		return mismatchf("the trace fits %s, which has another build ID", g.local)
	}
	sameBanner := false
	if first.inKernel {
		var err error
		sameBanner, err = b.checkRelease(kernel)
		if err != nil {
			return err
		}
	}
	for _, frame := range g.frames {
		at, err := b.addressOf(frame)
		if err == nil {
			err = cmp.Or(b.checkCodeDump(frame, at, sameBanner), b.checkCall(t, frame, at), b.checkEntry(frame, at), b.checkLine(frame, at))
		}
		if isMismatch(err) {
			return err
		}
	}
	return nil
}

// checkEntry checks that a function starts where the log has the nearest symbol.
func (b *build) checkEntry(frame *stackFrame, at uint64) error {
	if frame.intoFunction == 0 {
		return nil
	}
	entry := at - frame.intoFunction
	if function, known := b.code.FunctionAt(entry); known && function.Start != entry {
		return mismatchf("no function starts at %#x", entry)
	}
	return nil
}

// checkLine compares the line that Go prints. It shows even a rebuild that has moved no code.
func (b *build) checkLine(frame *stackFrame, at uint64) error {
	if frame.line == 0 || b.binary == nil {
		return nil
	}
	frames, _ := b.binary.Lookup(b.addressToLookUp(frame, at)) // the answer meets any error again
	if len(frames) == 0 {
		return nil
	}
	const generated = 1 // the line of what the compiler has made, for which its DWARF can have another
	if outer := frames[len(frames)-1]; outer.Line != frame.line && min(outer.Line, frame.line) > generated {
		return mismatchf("it has %s where the log has line %d", outer.Location(), frame.line)
	}
	return nil
}

// fitsByCalls reports whether enough of a group's frames follow calls in this build to identify it.
// A debug file has no code of its own, so the only evidence against one is that another build fits.
func (b *build) fitsByCalls(t *trace, g *group) bool {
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
		if _, followsCall := b.code.CallBefore(b.undoStepBack(frame, at)); followsCall == machine.Yes {
			calls++
		}
	}
	return calls >= enough
}

// checkFile compares a mapping's inode with that of the file at its path. The
// result holds for every copy of that file's build, whatever its own inode is.
func (b *build) checkFile(mapping *symbolizer.Mapping, atLogPath []symbolizer.Copy) error {
	if mapping == nil || len(atLogPath) == 0 || !mapping.OnDevice(atLogPath[0].File) {
		return nil
	}
	file := atLogPath[0]
	err := mapping.CheckFile(file.File)
	if slices.ContainsFunc(b.candidate, func(c symbolizer.Copy) bool { return sameBuild(c, file) }) {
		if err != nil && b.loadedPath() != file.Target.Path {
			return fmt.Errorf("the build that is now at %s, which is %w", file.Target.Path, err)
		}
		return err
	}
	if err == nil && file.ID != "" { // the mapped file is still there, and this is not its build
		return fmt.Errorf("%w, which is still at %s", symbolizer.ErrOtherBuild, mapping.Path)
	}
	return nil
}
