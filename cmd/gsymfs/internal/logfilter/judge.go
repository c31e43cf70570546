package logfilter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A judge chooses a build for each binary of a trace, and answers its frames.
type judge struct {
	engine *symbolizer.Symbolizer
	finder finder
	images imagePool
	kernel kernelBuild       // the latest that the log has named
	absent map[groupKey]bool // the binaries that were said to be missing
	found  symbolizer.Answer // reused
}

func newJudge(engine *symbolizer.Symbolizer, source *symbolizer.Catalog) *judge {
	return &judge{
		engine: engine,
		finder: finder{source: source, engine: engine, recent: map[reference]*finding{}},
		images: imagePool{open: map[imageKey]*image{}},
		absent: map[groupKey]bool{},
	}
}

func (j *judge) close() { j.images.trim(0) }

// answer fills in the lines to add under the pending frames of a trace.
func (j *judge) answer(ctx context.Context, t *trace) {
	groups := j.try(ctx, t)
	if slices.ContainsFunc(groups, func(g *group) bool { return errors.Is(g.failure, errRebuilt) }) {
		// The finder and the engine go on describing the old file for this long.
		time.Sleep(symbolizer.Recheck)
		j.images.trim(0)
		groups = j.try(ctx, t)
	}
	for _, g := range groups {
		if g.failure != nil {
			j.refuse(t, g)
		}
	}
	t.answered = len(t.frames)
	const mostImages = 64
	j.images.trim(mostImages)
}

// try answers the groups that it can, and leaves a failure in the others.
// Each stage needs what the one before found out about the other binaries.
func (j *judge) try(ctx context.Context, t *trace) []*group {
	groups := groupsOf(t)
	for _, g := range groups {
		defer g.close()
		g.failure = mmap.Guard(func() error {
			err := j.open(g)
			for _, frame := range g.pending {
				frame.added, frame.sigreturn = nil, j.recogniseSigreturn(ctx, g, frame)
			}
			return err
		})
	}
	stage := func(run func(*group) error) {
		for _, g := range groups {
			if g.failure == nil {
				g.failure = mmap.Guard(func() error { return run(g) })
			}
		}
	}
	stage(func(g *group) error { return g.sift(func(b *build) error { return j.examine(ctx, t, g, b) }) })
	stage(markImports)
	stage(func(g *group) error { return g.sift(func(b *build) error { return b.checkEntries(g) }) })
	stage(j.answerGroup)
	return groups
}

func (j *judge) referenceOf(g *group) reference {
	ref := g.frames[0].reference
	if g.frames[0].kind == kernelSymbol && ref.path == kernelName {
		ref.id = j.kernel.id
	}
	return ref
}

func (j *judge) open(g *group) error {
	g.finding = j.finder.find(j.referenceOf(g))
	for _, c := range g.candidates {
		b, err := openBuild(c, &j.images)
		if err != nil {
			return err
		}
		g.builds = append(g.builds, b)
	}
	g.fitting = g.builds
	if len(g.here) > 0 && !slices.ContainsFunc(g.builds, func(b *build) bool { return b.image != nil }) {
		g.local, _ = openBuild(g.here[:1], &j.images) // nil if it cannot be read
	}
	return g.err
}

// answerGroup answers the pending frames if the builds that fit agree on them.
func (j *judge) answerGroup(g *group) error {
	answers := j.lookUpAll(g.fitting[0], g.pending)
	for _, b := range g.fitting[1:] {
		if !slices.EqualFunc(answers, j.lookUpAll(b, g.pending), bytes.Equal) {
			return fmt.Errorf("the name %s is ambiguous, since these builds fit and their frames differ: %s", g.name(), list(g.fitting))
		}
	}
	for i, frame := range g.pending {
		frame.added = answers[i]
	}
	return nil
}

// examine converts a build unless the trace contradicts it. Most other builds
// fail on their bytes alone, which spares converting them.
func (j *judge) examine(ctx context.Context, t *trace, g *group, b *build) error {
	if j.referenceOf(g).id != "" {
		return b.convert(ctx, j.engine)
	}
	if err := b.check(t, g, &j.kernel); err != nil {
		return err
	}
	if err := b.convert(ctx, j.engine); err != nil {
		return err
	}
	return b.check(t, g, &j.kernel)
}

// refuse puts one note under the first frame of a group.
func (j *judge) refuse(t *trace, g *group) {
	told := t.noted
	if errors.Is(g.failure, errAbsent) {
		told = j.absent
	}
	const mostRemembered = 4096
	if len(told) == mostRemembered {
		clear(told)
	}
	if !told[g.key] {
		told[g.key], g.pending[0].added = true, note(g.failure)
	}
}

func note(why error) []byte { return fmt.Appendf(nil, "\tgsymfs: %s\n", names.Text(why.Error())) }

func (j *judge) lookUpAll(b *build, frames []*stackFrame) [][]byte {
	answers := make([][]byte, len(frames))
	for i, frame := range frames {
		var err error
		answers[i], err = j.lookUp(b, frame)
		if err != nil && err != symbolizer.ErrNotFound { //nolint:errorlint // what wraps it has more to say
			answers[i] = note(err)
		}
	}
	return answers
}

func (j *judge) lookUp(b *build, frame *stackFrame) ([]byte, error) {
	given, err := b.addressOf(frame)
	if err != nil {
		return nil, err
	}
	at := b.addressToLookUp(frame, given)
	text, err := j.framesAt(b, at)
	if err != nil || at == given || frame.interrupted() != machine.Unknown {
		return text, err
	}
	// A call comes right before the address, and yet a signal may have struck there.
	place := j.found.Frames[0].Location()
	if stopped, err := j.framesAt(b, given); err == nil && !bytes.Equal(stopped, text) {
		return nil, fmt.Errorf("this is %s if a signal struck here, and %s if not; the log's own libc would settle it",
			j.found.Frames[0].Location(), place)
	}
	return text, nil
}

func (j *judge) framesAt(b *build, at uint64) ([]byte, error) {
	if err := b.binary.LookupInto(&j.found, at); err != nil {
		return nil, err
	}
	return j.found.AppendLines(nil, []byte("\t")), nil
}
