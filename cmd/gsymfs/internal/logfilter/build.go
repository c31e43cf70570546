package logfilter

import (
	"context"
	"errors"
	"fmt"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A build is a candidate while it is checked against a trace.
type build struct {
	placedBuild // only the candidate is set, unless the frames were placed
	images      *imageCache
	image       *image             // nil if no copy holds the code
	code        *machine.Code      // knows the functions once they are converted
	binary      *symbolizer.Binary // nil until converted
}

// errRebuilt means that a file changed between two looks at it.
var errRebuilt = errors.New("it has just been rebuilt")

func openBuild(c placedBuild, images *imageCache) (*build, error) {
	noCode := machine.NewCode("", func(uint64) []byte { return nil })
	b := &build{placedBuild: c, images: images, code: noCode}
	loadable := c.loadable()
	if loadable == nil {
		return b, nil
	}
	img, err := images.get(loadable.Target)
	if err == nil && img.ID != loadable.ID {
		err = errRebuilt
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", loadable.Target.Path, err)
	}
	b.image = img
	b.code = img.code
	return b, nil
}

// headers returns nil for a build that has no code, until it is converted.
func (b *build) headers() *object.Description {
	switch {
	case b.image != nil:
		return &b.image.Description
	case b.binary != nil:
		return &b.binary.Info().Description
	}
	return nil
}

func (b *build) path() string { return b.best().Target.Path }

func (b *build) String() string { return b.path() }

// convert makes the build's functions known.
func (b *build) convert(ctx context.Context, engine *symbolizer.Symbolizer) error {
	if b.binary != nil {
		return nil
	}
	binary, err := engine.Open(ctx, b.best().Target)
	if err != nil {
		return err
	}
	if !b.isSameBuild(engine, binary) {
		binary.Close()
		return fmt.Errorf("%s: %w", b.path(), errRebuilt)
	}
	b.binary = binary
	b.code = b.code.WithFunctions(func(address uint64) (machine.Function, bool) {
		f, err := binary.FunctionAt(address)
		return machine.Function{Range: gsym.Range{Start: f.Start, End: f.End}, Name: f.Name}, err == nil
	})
	return nil
}

// isSameBuild reports whether the code that is checked and the frames that are given are one build's.
func (b *build) isSameBuild(engine *symbolizer.Symbolizer, binary *symbolizer.Binary) bool {
	info := binary.Info()
	if b.best().ID != "" || b.image == nil {
		return info.ID == b.best().ID
	}
	// Without a build ID, the file must be the one whose code was read, and no newer than its conversion.
	file, err := engine.Stat(b.loadable().Target.Path)
	if err != nil || file != b.image.file {
		return false
	}
	isStale := b.loadable() == b.best() && info.Changed.Before(file.Changed)
	return !isStale
}
