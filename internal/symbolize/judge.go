package symbolize

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/catalog"
	"github.com/gsymfs/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

// A judge chooses a build for each binary of a trace, and answers its frames.
type judge struct {
	resolver *resolve.Resolver
	finder   finder
	images   imagePool
	kernel   kernelBuild       // the latest that the log has named
	absent   map[groupKey]bool // the binaries that were said to be missing
	found    module.Answer     // reused
}

func newJudge(r *resolve.Resolver, source *catalog.Catalog) *judge {
	return &judge{
		resolver: r,
		finder:   finder{source: source, machine: &catalog.Catalog{Access: &r.Access, Roots: r.Roots}, recent: map[reference]*finding{}},
		images:   imagePool{policy: &r.Access, open: map[imageKey]*image{}},
		absent:   map[groupKey]bool{},
	}
}

func (j *judge) close() { j.images.trim(0) }

// A group is the frames of a trace that are in one binary.
type group struct {
	key             groupKey
	frames, pending []*stackFrame
	*finding

	builds  []*build
	standby *build // this machine's file at the log's path, if no candidate has code; it never answers
	failure error  // why there is no build to try
}

// answer fills in the lines to add under the pending frames of a trace.
func (j *judge) answer(ctx context.Context, t *trace) {
	// What is known of a path can be this much out of date.
	if !j.try(ctx, t, false) {
		time.Sleep(resolve.Recheck)
		j.images.trim(0)
		j.try(ctx, t, true)
	}
	t.answered = len(t.frames)
	const mostImages = 64
	j.images.trim(mostImages)
}

// try returns false, unless it is the last, if a binary was rebuilt under it.
func (j *judge) try(ctx context.Context, t *trace, last bool) bool {
	groups := groupsOf(t)
	for _, g := range groups {
		j.open(g)
		defer g.close()
	}
	failures := make([]error, len(groups))
	for i, g := range groups {
		failures[i] = mmap.Guard(func() error {
			for _, frame := range g.pending {
				frame.added, frame.sigreturn = nil, j.isSigreturn(ctx, g, frame)
			}
			return g.failure
		})
	}
	for i, g := range groups {
		if failures[i] == nil {
			failures[i] = mmap.Guard(func() error { return j.answerGroup(ctx, t, g) })
		}
	}
	if !last && errors.Is(errors.Join(failures...), errRebuilt) {
		return false
	}
	for i, g := range groups {
		if failures[i] != nil {
			j.refuse(t, g, failures[i])
		}
	}
	return true
}

// groupsOf returns the groups that have a pending frame.
func groupsOf(t *trace) (groups []*group) {
	byKey := map[groupKey]*group{}
	for _, frame := range t.pending() {
		key := frame.groupKey()
		if byKey[key] == nil {
			byKey[key] = &group{key: key}
			groups = append(groups, byKey[key])
		}
		byKey[key].pending = append(byKey[key].pending, frame)
	}
	for _, frame := range t.frames {
		if g := byKey[frame.groupKey()]; g != nil {
			g.frames = append(g.frames, frame)
		}
	}
	return groups
}

func (j *judge) referenceOf(g *group) reference {
	ref := g.frames[0].reference
	if g.frames[0].kind == kernelSymbol && ref.path == kernelName {
		ref.id = j.kernel.id
	}
	return ref
}

func (j *judge) open(g *group) {
	g.finding = j.finder.find(j.referenceOf(g))
	g.failure = g.err
	for _, c := range g.candidates {
		b, err := openBuild(c, &j.images)
		if err != nil {
			g.failure = err
			return
		}
		g.builds = append(g.builds, b)
	}
	// It may be another build, but then its code will not match.
	if len(g.here) > 0 && !slices.ContainsFunc(g.builds, func(b *build) bool { return b.image != nil }) {
		g.standby, _ = openBuild(g.here[:1], &j.images) // nil if it cannot be read
	}
}

func (g *group) close() {
	for _, b := range g.builds {
		b.close()
	}
}

// answerGroup answers the pending frames if the builds that fit agree on them.
func (j *judge) answerGroup(ctx context.Context, t *trace, g *group) error {
	var fitting []*build
	var objections []error
	for _, b := range g.builds {
		switch err := j.examine(ctx, t, g, b); {
		case isContradiction(err):
			objections = append(objections, fmt.Errorf("%s is %w", b.path(), err))
		case err != nil:
			return err
		default:
			fitting = append(fitting, b)
		}
	}
	switch {
	case len(fitting) > 0:
	case len(objections) == 1:
		return objections[0]
	default:
		return fmt.Errorf("none of the %d builds named %s fits: %s", len(objections), g.frames[0].name(), list(objections))
	}

	answers := j.lookUpAll(fitting[0], g.pending)
	for _, b := range fitting[1:] {
		if !slices.EqualFunc(answers, j.lookUpAll(b, g.pending), bytes.Equal) {
			return fmt.Errorf("the name %s is ambiguous, since these builds fit and their frames differ: %s", g.frames[0].name(), list(fitting))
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
		return b.convert(ctx, j.resolver)
	}
	if err := b.check(t, g, &j.kernel); err != nil {
		return err
	}
	if err := b.convert(ctx, j.resolver); err != nil {
		return err
	}
	return b.check(t, g, &j.kernel)
}

func list[T any](items []T) string {
	const most = 5
	var texts []string
	for _, item := range items[:min(len(items), most)] {
		texts = append(texts, fmt.Sprint(item))
	}
	if len(items) > most {
		texts = append(texts, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(texts, "; ")
}

// refuse puts one note under the first frame of a group.
func (j *judge) refuse(t *trace, g *group, why error) {
	told := t.noted
	if errors.Is(why, errAbsent) {
		told = j.absent
	}
	const mostRemembered = 4096
	if len(told) == mostRemembered {
		clear(told)
	}
	if !told[g.key] {
		told[g.key], g.pending[0].added = true, note(why)
	}
}

func note(why error) []byte { return fmt.Appendf(nil, "\tgsymfs: %s\n", names.Text(why.Error())) }

func (j *judge) lookUpAll(b *build, frames []*stackFrame) [][]byte {
	answers := make([][]byte, len(frames))
	for i, frame := range frames {
		var err error
		answers[i], err = j.lookUp(b, frame)
		if err != nil && err != gsym.ErrNotFound { //nolint:errorlint // what wraps it has more to say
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
	place := j.found.Frames[0].AppendPlace(nil)
	if stopped, err := j.framesAt(b, given); err == nil && !bytes.Equal(stopped, text) {
		return nil, fmt.Errorf("this is %s if a signal struck here, and %s if not; the log's own libc would settle it",
			j.found.Frames[0].AppendPlace(nil), place)
	}
	return text, nil
}

func (j *judge) framesAt(b *build, at uint64) ([]byte, error) {
	if err := b.binary.Module.Lookup(at, &j.found); err != nil {
		return nil, err
	}
	return j.found.AppendText(nil, []byte("\t")), nil
}
