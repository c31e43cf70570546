package logfilter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// A placer finds the binary of each frame that has only an address, and where that binary was loaded.
type placer struct {
	finder       *finder
	images       *imageCache
	shelf        shelf
	indexer      indexer
	firmwareHash string // the latest prefix of an ELF file's SHA-256 that the log has given
}

// A placement is the builds that some frames can be in. The checks of evidence choose among them, as for a name.
type placement struct {
	key     groupKey
	options []placedBuild // the most likely first
}

// A placedBuild is a build, and the place at which it fits.
type placedBuild struct {
	candidate
	bias uint64
	// proven is false for one that fits too weakly to answer, but well enough to cast doubt on another.
	proven bool
	// isAssumed is for a file of this machine that the log has no build ID or inode for.
	isAssumed bool
	// remark says what was inferred, if anything was.
	remark string
}

// errUnplaced means that no binary fits some addresses well enough.
var errUnplaced = errors.New("--maps, --core or --pid would settle it")

// place sets the placement of every frame that it can, and returns why the others have none, by their key.
func (p *placer) place(ctx context.Context, t *trace, kernel *kernelVersion) map[groupKey]error {
	if !slices.ContainsFunc(t.pending(), (*stackFrame).needsPlacing) {
		return nil
	}
	var keys []groupKey
	byKey := map[groupKey][]*stackFrame{}
	for _, frame := range t.frames {
		if frame.needsPlacing() {
			frame.placement = nil // more of the trace has come since
			key := frame.groupKey()
			if byKey[key] == nil {
				keys = append(keys, key)
			}
			byKey[key] = append(byKey[key], frame)
		}
	}
	failures := map[groupKey]error{}
	for _, key := range keys {
		f := &fitting{
			frames: byKey[key], unplaced: slices.Clone(byKey[key]), kernelOffset: t.kernelOffset,
			beforeSearch: func(img *image) { p.indexer.prepare(ctx, img) },
		}
		failures[key] = p.placeAll(f, referenceOf(byKey[key][0], kernel))
	}
	return failures
}

// placeAll places the frames that give one reference, or none.
func (p *placer) placeAll(f *fitting, ref reference) error {
	if len(f.frames) == 1 && f.first().tentative && ref.path == "" { // it could prove nothing, and needs no note
		return errUnplaced
	}
	if ref.path == "" {
		return p.placeUnnamed(f)
	}
	found := p.finder.find(ref)
	if errors.Is(found.err, errMissing) && !f.first().tentative && !f.first().inKernel && !isLibrary(ref.path) {
		_ = p.placeUnnamed(f) // it may have been renamed; if not, that it is missing says more
	}
	if found.err != nil {
		return found.err
	}
	if err := p.fitAmong(f, pool{images: p.imagesOf(found.candidates), share: givenShare, isMeant: !found.doubtful}); err != nil {
		return err
	}
	if found.doubtful {
		return found.missing
	}
	if f.first().inKernel {
		return errors.New("no kernel fits this address; a Kernel Offset line would settle it")
	}
	return fmt.Errorf("no load address fits this build of %s; %w", f.first().name(), errUnplaced)
}

func (p *placer) placeUnnamed(f *fitting) error {
	given, err := p.givenFor(f.first())
	if err != nil {
		return err
	}
	if err := p.fitAmong(f, given); err != nil {
		return err
	}
	if slices.ContainsFunc(f.unplaced, func(frame *stackFrame) bool { return frame.kind == bareAddress }) {
		libc, others := p.librariesOf(f.placedIn)
		if err := cmp.Or(p.fitAmong(f, libc), p.fitAmong(f, others)); err != nil {
			return err
		}
	}
	return p.whyUnplaced(f)
}

func (p *placer) whyUnplaced(f *fitting) error {
	addresses := "this address"
	if count := len(slices.DeleteFunc(slices.Clone(f.unplaced), (*stackFrame).isTentative)); count > 1 {
		addresses = fmt.Sprintf("%d addresses", count)
	}
	switch {
	case p.finder.catalog == nil:
		return fmt.Errorf("no local library fits %s; a PATH, %w", addresses, errUnplaced)
	case len(p.shelf.images) > 0 && !slices.ContainsFunc(p.shelf.images, func(img *image) bool { return !img.DebugOnly }):
		return fmt.Errorf("%s has only debug files; bare addresses need the binary too", p.finder.where())
	case f.first().kind == unnamedAddress:
		return fmt.Errorf("no binary in %s fits %s; try lookup", p.finder.where(), addresses)
	}
	return fmt.Errorf("no binary in %s fits %s; %w", p.finder.where(), addresses, errUnplaced)
}

// fitAmong places what frames it can in some binaries.
func (p *placer) fitAmong(f *fitting, among pool) error {
	fits, err := f.search(among)
	if err != nil {
		return err
	}
	for rivals := range f.choose(fits) {
		placed := &placement{key: groupKey{path: rivals[0].image.target.Path, bias: rivals[0].Bias}}
		for _, fit := range rivals {
			copies, err := p.finder.copiesOf(fit.image.target, fit.image.ID)
			if err != nil {
				return err
			}
			placed.options = append(placed.options, placedBuild{
				candidate: copies, bias: fit.Bias, proven: fit.isProven(),
				isAssumed: !among.isMeant, remark: remarkOnFit(&fit, copies, f.first()),
			})
		}
		f.assign(placed, &rivals[0])
	}
	return nil
}
