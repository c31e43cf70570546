package logfilter

import (
	"fmt"
	"strings"
)

// A group is the frames of a trace that are in one binary.
type group struct {
	key             groupKey
	frames, pending []*stackFrame
	*finding

	builds []*build
	// local is this machine's file at the log's path, if no candidate has code.
	// It may well be another build, so it is evidence and never answers.
	local *build

	fitting    []*build // the builds that nothing has contradicted so far
	objections []error  // to the others
	failure    error    // why the group gets no frames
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

// sift drops the builds that check finds contradicted. It fails if none is left.
func (g *group) sift(check func(*build) error) error {
	var fitting []*build
	for _, b := range g.fitting {
		err := check(b)
		switch {
		case isContradiction(err):
			g.objections = append(g.objections, fmt.Errorf("%s is %w", b.path(), err))
		case err != nil:
			return err
		default:
			fitting = append(fitting, b)
		}
	}
	g.fitting = fitting
	switch {
	case len(fitting) > 0:
		return nil
	case len(g.objections) == 1:
		return g.objections[0]
	}
	return fmt.Errorf("none of the %d builds named %s fits: %s", len(g.objections), g.name(), list(g.objections))
}

func (g *group) name() string { return g.frames[0].name() }

func (g *group) close() {
	for _, b := range g.builds {
		b.close()
	}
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
