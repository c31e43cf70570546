package logfilter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A resolver chooses a build for each binary of a trace, and the address to look up for each frame.
type resolver struct {
	engine  *symbolizer.Symbolizer
	finder  *finder
	images  *imageCache
	placer  *placer
	kernel  kernelVersion                      // the latest that the log has named
	refuted *simplelru.LRU[string, struct{}]   // the files of this machine that a trace has contradicted
	missing *simplelru.LRU[groupKey, struct{}] // the binaries that a note has called missing
}

func newResolver(f *Filter) *resolver {
	r := &resolver{engine: f.Symbolizer, finder: newFinder(f), images: newImageCache(f.Symbolizer)}
	r.placer = &placer{finder: r.finder, images: r.images, shelf: shelf{engine: f.Symbolizer, catalog: f.Catalog}, indexer: indexer{f.Cache}}
	return r
}

// startLog drops what an earlier log has said, and what has been said about it.
func (r *resolver) startLog() {
	r.kernel = kernelVersion{}
	r.placer.firmwareHash = ""
	r.missing = newLRU[groupKey, struct{}](maxRemembered)
	r.refuted = newLRU[string, struct{}](maxRemembered)
}

func (r *resolver) close() {
	r.placer.indexer.storeMissing(slices.Concat(r.placer.shelf.images, r.images.open.Values()))
	r.images.trim(0)
	r.placer.shelf.close()
}

// resolve sets the answers of a trace's pending frames. The caller closes the binaries, which those need.
func (r *resolver) resolve(ctx context.Context, t *trace) []*symbolizer.Binary {
	groups := r.resolveGroups(ctx, t)
	if slices.ContainsFunc(groups, func(g *group) bool { return errors.Is(g.err, errRebuilt) }) {
		closeAll(binariesOf(groups))
		// The finder and the engine go on describing the old file for this long.
		time.Sleep(symbolizer.Recheck)
		r.images.trim(0)
		groups = r.resolveGroups(ctx, t)
	}
	for _, g := range groups {
		r.addNote(t, g)
	}
	t.answered = len(t.frames)
	r.images.trim(maxImages)
	return binariesOf(groups)
}

func binariesOf(groups []*group) (binaries []*symbolizer.Binary) {
	for _, g := range groups {
		for _, b := range g.builds {
			if b.binary != nil {
				binaries = append(binaries, b.binary)
			}
		}
	}
	return binaries
}

func closeAll(binaries []*symbolizer.Binary) {
	for _, binary := range binaries {
		binary.Close()
	}
}

// resolveGroups answers the groups that it can, and leaves an error in the others.
func (r *resolver) resolveGroups(ctx context.Context, t *trace) []*group {
	unplaced := r.placer.place(ctx, t, &r.kernel)
	groups := t.pendingGroups()
	// Every group passes a stage before any starts the next, which needs what was found out about the others.
	pass := func(stage func(*group) error) {
		for _, g := range groups {
			if g.err == nil {
				g.err = mmap.Guard(func() error { return stage(g) })
			}
		}
	}
	pass(func(g *group) error { return r.open(ctx, g, unplaced[g.key]) })
	t.markUnknownStart()
	pass(func(g *group) error { return g.narrow(func(b *build) error { return r.checkAndConvert(ctx, t, g, b) }) })
	pass(weigh)
	pass(markImports)
	pass(func(g *group) error { return g.narrow(func(b *build) error { return b.checkImports(g) }) })
	pass(answerGroup)
	return groups
}

// referenceOf adds the kernel's build ID, which its frames do not carry.
func referenceOf(frame *stackFrame, kernel *kernelVersion) reference {
	ref := frame.reference
	if frame.inKernel && ref.path == kernelName {
		ref.id = kernel.id
	}
	return ref
}

// open finds a group's builds, and its signal trampolines. The other
// groups need to know of those even if this one has no build.
func (r *resolver) open(ctx context.Context, g *group, whyUnplaced error) error {
	found := &searchResult{}
	if first := g.frames[0]; !first.needsPlacing() {
		found = r.finder.find(referenceOf(first, &r.kernel))
	} else if first.placement == nil {
		found.err = whyUnplaced
	}
	err := g.open(found, r.images)
	for _, b := range g.builds {
		b.isAssumed = (g.doubtful || b.isAssumed) && !r.finder.holds(b.loadable()) && !b.isProvenByFile(g)
	}
	for _, frame := range g.pending {
		frame.answer = answer{} // this may be the second try
		frame.sigreturn = r.isSigreturn(ctx, g, frame)
	}
	return err
}

// checkAndConvert converts a build unless the trace contradicts it. Most
// other builds fail on their bytes alone, which spares converting them.
func (r *resolver) checkAndConvert(ctx context.Context, t *trace, g *group, b *build) error {
	if b.isAssumed && r.refuted.Contains(b.path()) {
		return mismatchf("an earlier trace has shown that")
	}
	err := r.check(ctx, t, g, b)
	if b.isAssumed && isMismatch(err) && g.doubtful {
		r.refuted.Add(b.path(), struct{}{})
	}
	return err
}

func (r *resolver) check(ctx context.Context, t *trace, g *group, b *build) error {
	first := g.frames[0]
	if first.hasLoggedID() || first.inKernel && referenceOf(first, &r.kernel).id != "" { // a build ID is proof enough
		return b.convert(ctx, r.engine)
	}
	if err := b.check(t, g, &r.kernel); err != nil {
		return err
	}
	if err := b.convert(ctx, r.engine); err != nil {
		return err
	}
	return b.check(t, g, &r.kernel)
}

// answerGroup answers the pending frames on which the builds that match agree. It leaves the others pending, and then fails.
func answerGroup(g *group) error {
	g.pending = slices.DeleteFunc(g.pending, func(frame *stackFrame) bool {
		first := g.matching[0].answerFor(frame)
		agree := !slices.ContainsFunc(g.matching[1:], func(b *build) bool { return !b.answerFor(frame).hasSameLines(first) })
		if !agree {
			return false
		}
		frame.answer = first
		if err := cmp.Or(g.matching[0].checkAssumption(g, frame), g.matching[0].checkInferredCall(frame)); err != nil {
			frame.answer = answer{why: err}
		}
		return true
	})
	if len(g.pending) == 0 {
		return nil
	}
	subject := "the name " + g.name
	if g.frames[0].path == "" {
		subject = "the binary"
	}
	return fmt.Errorf("%s is ambiguous: %s", subject, shortList(g.matching))
}
