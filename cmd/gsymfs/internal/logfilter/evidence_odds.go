package logfilter

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gsymfs/gsymfs/internal/machine"
)

// minOdds is the odds below which a trace is against a build, though no single frame is.
const minOdds = 0.01

// weigh goes by how well the builds fit, now that none is contradicted. It
// drops one that only chance has let pass, and one that nothing names unless the trace proves it.
func weigh(g *group) error {
	placed := g.frames[0].placement
	if g.key.id != "" || !g.doubtful && placed == nil && len(g.matching) == 1 {
		return nil
	}
	odds := map[*build]float64{}
	best := 0.0
	for _, b := range g.matching {
		if value, known := b.odds(g); known {
			odds[b] = value
			best = max(best, value)
		}
	}
	err := g.narrow(func(b *build) error {
		value, known := odds[b]
		switch {
		case g.doubtful && value < buildOdds*float64(len(g.builds)):
			return errUnproven
		case known && (value < best/buildOdds || placed != nil && value < minOdds):
			return mismatchf("too few of the trace's addresses follow its calls")
		}
		return nil
	})
	if err == nil && placed != nil && !slices.ContainsFunc(g.matching, func(b *build) bool { return b.proven }) {
		return fmt.Errorf("%w; no other fits", firstOf(g.mismatches))
	}
	return err
}

// errUnproven drops a build as a mismatch does.
var errUnproven = errors.New("not proven by the trace")

// odds returns how much better than chance a group's frames fit the build, if that can be told.
func (b *build) odds(g *group) (odds float64, known bool) {
	if b.isProvenByFile(g) {
		return math.Inf(1), true
	}
	if b.image == nil || b.image.inferable() == nil {
		return 0, false
	}
	odds = 1
	seen := map[string]bool{}
	trace := inferTrace(g.frames, func(frame *stackFrame) (uint64, bool) {
		at, err := b.addressOf(frame)
		if err == nil && frame.kind == dynamicSymbol && !seen[frame.Function] {
			seen[frame.Function] = true
			odds *= 4096 / 16 // it has the same place in its page, and functions are aligned
		}
		if frame.role == rolePC || b.code.IsSigreturn(at) {
			return at, err == nil
		}
		return b.undoStepBack(frame, at), err == nil
	})
	return odds * b.image.inferable().Odds(trace, 0), true
}

// isProvenByFile reports whether the log has the build's bytes, or its inode. Both have been checked.
func (b *build) isProvenByFile(g *group) bool {
	const enoughBytes = 16
	return b.image != nil && slices.ContainsFunc(g.frames, func(frame *stackFrame) bool {
		hasCode := frame.code != nil && len(frame.code.words) >= enoughBytes && !frame.inKernel
		hasInode := frame.Mapping != nil && len(g.atLogPath) > 0 && frame.Mapping.OnDevice(g.atLogPath[0].File) &&
			sameBuild(g.atLogPath[0], *b.best())
		return hasCode || hasInode
	})
}

// checkAssumption withholds a frame of such a file that follows no call, unless frames that do lie on
// both sides of it. Any address would pass for that frame, and an update may have moved just its part of the code.
func (b *build) checkAssumption(g *group, frame *stackFrame) error {
	if !b.isAssumed || frame.sigreturn == machine.Yes {
		return nil
	}
	at, err := b.addressOf(frame)
	if err != nil {
		return err
	}
	var below, above bool
	for _, other := range g.frames {
		address, err := b.addressOf(other)
		isNamed := other.kind == dynamicSymbol
		if err == nil && (isNamed || !b.followsNoCall(b.undoStepBack(other, address))) {
			below, above = below || address <= at, above || address >= at
		}
	}
	if below && above {
		return nil
	}
	return fmt.Errorf("%s is unproven here; if it is the log's, give it as a PATH", b.loadedPath())
}
