package logfilter

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A build is a candidate while a trace is judged against it.
type build struct {
	candidate
	pool   *imagePool
	image  *image             // nil if no copy holds the code
	code   *machine.Code      // knows the functions once they are converted
	binary *symbolizer.Binary // nil until converted
}

var errRebuilt = errors.New("it has just been rebuilt")

func openBuild(c candidate, pool *imagePool) (*build, error) {
	b := &build{candidate: c, pool: pool, code: machine.NewCode("", func(uint64) []byte { return nil })}
	loadable := c.loadable()
	if loadable == nil {
		return b, nil
	}
	m, err := pool.get(loadable.Target)
	if err == nil && m.ID != loadable.ID {
		err = errRebuilt
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", loadable.Target.Path, err)
	}
	b.image, b.code = m, m.code
	return b, nil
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
	if !b.isConvertedAs(binary) {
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

// isConvertedAs reports whether the code that is checked and the frames that are given are one build's.
func (b *build) isConvertedAs(binary *symbolizer.Binary) bool {
	if id := b.best().ID; id != "" || b.image == nil {
		return binary.Info().Description.ID == id
	}
	now, err := new(access.Policy).Stat(b.loadable().Target.Path)
	isOlder := b.loadable() == b.best() && binary.Info().Changed.Before(time.Unix(0, now.Changed))
	return err == nil && now.Identity == b.image.identity && !isOlder
}

func (b *build) close() {
	if b.binary != nil {
		b.binary.Close()
	}
}

// errUnconverted means that an address counts from a symbol, and none is known yet.
var errUnconverted = errors.New("not converted")

// addressOf returns the link-time address that the log gives for a frame. It
// is the one place that turns any kind of address into that.
func (b *build) addressOf(frame *stackFrame) (uint64, error) {
	switch {
	case frame.kind == linkAddress:
		return frame.Value, nil
	case frame.Mapping != nil:
		return b.mappedAddress(frame)
	case b.binary == nil:
		return 0, errUnconverted
	case frame.kind == dynamicSymbol:
		return b.dynamicAddress(frame)
	}
	return b.kernelAddress(frame)
}

func (b *build) mappedAddress(frame *stackFrame) (uint64, error) {
	if b.image == nil || len(b.image.Segments) == 0 {
		return 0, fmt.Errorf("%w without the loadable %s", symbolizer.ErrNoSegments, filepath.Base(frame.path))
	}
	mapping := *frame.Mapping
	if frame.kind == segmentAddress {
		mapping.InferOffset(&b.image.Description)
	}
	return mapping.Address(&b.image.Description, frame.Value)
}

// dynamicAddress resolves glibc's symbol and offset. Loading keeps an address's
// place in its page, which tells static functions of that name from the
// exported one, and nearly always this build from another.
func (b *build) dynamicAddress(frame *stackFrame) (uint64, error) {
	const inPage = 0xfff
	found, err := b.binary.Symbols(frame.Function)
	if err != nil {
		return 0, err
	}
	if len(found) == 0 && b.binary.Info().Origin == symbolizer.Given {
		return 0, fmt.Errorf("%s has only one name for each function, and %s is not among them", b.path(), frame.Function)
	}
	found = slices.DeleteFunc(found, func(r gsym.Range) bool {
		return (r.Start+frame.Value^frame.runtime)&inPage != 0 || frame.Value > r.Size()
	})
	switch len(found) {
	case 0:
		return 0, contradictionf("it has no %s where the log has it", frame.Function)
	case 1:
		return found[0].Start + frame.Value, nil
	}
	return 0, fmt.Errorf("%s: %w", frame.Function, symbolizer.ErrAmbiguous)
}

func (b *build) kernelAddress(frame *stackFrame) (uint64, error) {
	function, err := b.binary.KernelFunction(frame.Function, frame.Size)
	switch {
	case errors.Is(err, symbolizer.ErrNotFound) && b.lacksKernelSymbol(frame):
		return 0, contradictionf("%v", err)
	case err != nil:
		return 0, err
	case frame.Value > function.Size(), frame.Value == function.Size() && frame.usage == exact:
		return 0, symbolizer.ErrNotFound
	}
	return function.Start + frame.Value, nil
}
