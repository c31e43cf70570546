package logfilter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gsymfs/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// addNote gives a group its one note, if it needs one.
func (r *resolver) addNote(t *trace, g *group) {
	switch {
	case g.err != nil:
		r.noteFailure(t, g)
	case !t.noted[g.key]:
		g.first.answer.remark = r.remarkOn(g)
		t.noted[g.key] = g.first.answer.remark != ""
	}
}

// remarkOn says what a group's answers rest on, or once in a log why they have no lines.
func (r *resolver) remarkOn(g *group) string {
	b := g.matching[0]
	switch {
	case b.remark != "":
		return b.remark + b.caveat()
	case g.doubtful && !b.isProvenByFile(g):
		return fmt.Sprintf("inferred from %d frames: %s", len(g.frames), b.loadedPath()) + b.caveat()
	case b.image == nil || b.image.HasDWARF() || isLibrary(g.name) || r.missing.Contains(g.key):
		return ""
	}
	r.missing.Add(g.key, struct{}{})
	if info := b.binary.Info(); len(info.DebugFiles) > 0 || b.image.Has(".gopclntab") || info.Origin == symbolizer.Given {
		return ""
	}
	return b.path() + " has no debug data; give its debug file too"
}

// noteFailure puts a group's error under its first frame: once in
// a trace, or for a missing binary once in the whole log.
func (r *resolver) noteFailure(t *trace, g *group) {
	i := slices.IndexFunc(g.pending, func(frame *stackFrame) bool { return !frame.tentative && frame.sigreturn != machine.Yes })
	if i < 0 && (len(g.builds) == 0 || g.doubtful) {
		return // nothing has shown that its lines are frames, or they have no source
	}
	var noted bool
	if errors.Is(g.err, errMissing) {
		noted = r.missing.Contains(g.key)
		r.missing.Add(g.key, struct{}{})
	} else {
		noted = t.noted[g.key]
		t.noted[g.key] = true
	}
	if !noted {
		g.pending[max(i, 0)].answer = answer{why: g.err}
	}
}

// remarkOnFit says what has been inferred, if anything has.
func remarkOnFit(fit *fit, copies candidate, frame *stackFrame) string {
	path := copies.loadedPath()
	switch {
	case fit.slid && frame.inKernel:
		return fmt.Sprintf("inferred from %d addresses: %s, with the kernel offset %#x", fit.Count, path, fit.Bias)
	case fit.slid:
		return fmt.Sprintf("inferred from %d addresses: %s, loaded at %#x", fit.Count, path, fit.image.ImageStart+fit.Bias)
	case frame.path == "":
		return "inferred from its addresses: " + path
	}
	return ""
}

// caveat is for a file that is only this machine's. No trace can tell it from an update that has changed little.
func (b *build) caveat() string {
	if !b.isAssumed {
		return ""
	}
	return " (this machine's copy)"
}
