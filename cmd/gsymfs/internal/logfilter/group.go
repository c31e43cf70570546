package logfilter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// A group is the frames of a trace that are in one binary, and the builds that the binary could be.
type group struct {
	key     groupKey
	name    string // of the binary's file
	frames  []*stackFrame
	pending []*stackFrame // those of frames that have no answer yet
	first   *stackFrame   // of those, at the start

	builds    []*build
	atLogPath []symbolizer.Copy // what this machine has at the log's path
	doubtful  bool              // the builds are not those of the log's name in the catalog, so one needs proof
	missing   error             // what to say if none has it
	// local is the first of atLogPath, if none of the builds has code.
	// It may well be another build, so it is evidence and never answers.
	local *build

	matching   []*build // the builds that nothing has contradicted so far
	mismatches []error  // what contradicts the others
	err        error    // why the group gets no frames
}

// pendingGroups returns the groups that have a pending frame.
func (t *trace) pendingGroups() []*group {
	var groups []*group
	byKey := map[groupKey]*group{}
	var g *group // of the frame before, which is mostly the next one's too
	for i, frame := range t.frames {
		if key := frame.groupKey(); g == nil || key != g.key {
			if byKey[key] == nil {
				byKey[key] = &group{key: key, name: key.name()}
			}
			g = byKey[key]
		}
		g.frames = append(g.frames, frame)
		if i < t.answered {
			continue
		}
		g.pending = append(g.pending, frame)
		if g.first == nil {
			g.first = frame
			groups = append(groups, g)
		}
	}
	return groups
}

// open reads the code of each candidate that a search found.
func (g *group) open(found *searchResult, images *imageCache) error {
	g.atLogPath = found.atLogPath
	g.doubtful, g.missing = found.doubtful, found.missing
	var options []placedBuild
	if placed := g.frames[0].placement; placed != nil {
		options = placed.options
	}
	for _, c := range found.candidates {
		options = append(options, placedBuild{candidate: c})
	}
	for _, c := range options {
		b, err := openBuild(c, images)
		if err != nil {
			return err
		}
		g.builds = append(g.builds, b)
	}
	g.matching = g.builds
	hasCode := slices.ContainsFunc(g.builds, func(b *build) bool { return b.image != nil })
	if !hasCode && len(g.atLogPath) > 0 {
		g.local, _ = openBuild(placedBuild{candidate: g.atLogPath[:1]}, images) // nil if it cannot be read
	}
	return found.err
}

// narrow drops the builds for which check returns a mismatch. It fails if none is left.
func (g *group) narrow(check func(*build) error) error {
	var matching []*build
	for _, b := range g.matching {
		err := check(b)
		switch {
		case isMismatch(err) || errors.Is(err, errUnproven):
			g.mismatches = append(g.mismatches, fmt.Errorf("%s is %w", b.path(), err))
		case err != nil:
			return err
		default:
			matching = append(matching, b)
		}
	}
	g.matching = matching
	switch {
	case len(matching) > 0:
		return nil
	case g.doubtful:
		return fmt.Errorf("%w, and %w", g.missing, firstOf(g.mismatches))
	case len(g.mismatches) == 1:
		return g.mismatches[0]
	case g.frames[0].path == "":
		return fmt.Errorf("none of the %d closest builds fits: %w", len(g.mismatches), firstOf(g.mismatches))
	}
	return fmt.Errorf("none of the %d builds named %s fits: %w", len(g.mismatches), g.name, firstOf(g.mismatches))
}

// firstOf picks one reason for a note, since each takes most of a line.
func firstOf(mismatches []error) error { return cmp.Or(mismatches...) }

// shortList names the first few items, and counts the rest.
func shortList[T any](items []T) string {
	const limit = 3
	var texts []string
	for _, item := range items[:min(len(items), limit)] {
		texts = append(texts, fmt.Sprint(item))
	}
	if len(items) > limit {
		texts = append(texts, fmt.Sprintf("and %d more", len(items)-limit))
	}
	return strings.Join(texts, "; ")
}
