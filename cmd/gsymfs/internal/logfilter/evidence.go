package logfilter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/symbolizer"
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
	return errors.Is(err, errOtherBuild) || errors.Is(err, symbolizer.ErrOtherBuild)
}

// check returns the first thing in a trace that a build contradicts. Before the
// build is converted it knows no functions, and finds less. A frame that cannot
// be placed is no evidence, and gets a note of its own when it is looked up.
func (b *build) check(t *trace, g *group, kernel *kernelBuild) error {
	first := g.frames[0]
	if err := b.checkFile(first.Mapping, g.here); err != nil {
		return err
	}
	if b.image == nil && g.local != nil && g.local.isSingledOut(t, g) && g.local.best().ID != b.best().ID {
		return contradictionf("the trace fits %s, which has another build ID", g.local)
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

// isSingledOut reports whether the calls of a trace single out a build. That is all there
// is to hold against a debug file, which has no code of its own.
func (b *build) isSingledOut(t *trace, g *group) bool {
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
func (b *build) checkFile(mapping *symbolizer.Mapping, here []symbolizer.Copy) error {
	if mapping == nil || len(here) == 0 || !mapping.OnDevice(here[0].File) {
		return nil
	}
	file := here[0]
	replaced := mapping.CheckFile(file.File)
	same := slices.ContainsFunc(b.candidate, func(c symbolizer.Copy) bool { return sameBuild(c, file) })
	switch {
	case same:
		return replaced
	case replaced == nil && file.ID != "":
		return fmt.Errorf("%w, which is still at %s", symbolizer.ErrOtherBuild, mapping.Path)
	}
	return nil
}
