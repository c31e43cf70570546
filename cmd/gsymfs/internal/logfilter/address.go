package logfilter

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// errUnconverted means that an address counts from a symbol, and none is known yet.
var errUnconverted = errors.New("not converted")

// addressOf returns the link-time address that the log gives for a frame, before any step back.
//
// It cannot leave all kinds to [symbolizer.Binary.Resolve]: most builds are checked
// before they are converted, and a mapping needs the segments that a debug file lacks.
func (b *build) addressOf(frame *stackFrame) (uint64, error) {
	switch {
	case frame.kind == linkAddress:
		return frame.Value, nil
	case frame.needsPlacing():
		return frame.Value - b.bias, nil
	case frame.Mapping != nil:
		return b.mappedAddress(frame)
	case (frame.kind == relativeAddress || frame.kind == fileOffset) && b.headers() != nil:
		address := symbolizer.Address{Value: frame.Value, Relative: frame.kind == relativeAddress, FileOffset: frame.kind == fileOffset}
		return address.In(b.headers())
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
// offset in its page, which tells static functions of that name from the
// exported one, and nearly always this build from another.
func (b *build) dynamicAddress(frame *stackFrame) (uint64, error) {
	found, err := b.binary.Symbols(frame.Function)
	if err != nil {
		return 0, err
	}
	if len(found) == 0 && b.binary.Info().Origin == symbolizer.Given {
		return 0, fmt.Errorf("%s has no aliases, and no function named %s", b.path(), frame.Function)
	}
	found = slices.DeleteFunc(found, func(r gsym.Range) bool {
		const pageSize = 4 << 10 // the smallest
		samePageOffset := (r.Start+frame.Value)%pageSize == frame.runtime%pageSize
		return !samePageOffset || frame.Value > r.Size()
	})
	switch len(found) {
	case 0:
		return 0, mismatchf("it has no %s where the log has it", frame.Function)
	case 1:
		return found[0].Start + frame.Value, nil
	}
	return 0, fmt.Errorf("%s: %w", frame.Function, symbolizer.ErrAmbiguous)
}

func (b *build) kernelAddress(frame *stackFrame) (uint64, error) {
	function, err := b.binary.KernelFunction(frame.Function, frame.Size)
	switch {
	case errors.Is(err, symbolizer.ErrNotFound) && b.lacksKernelSymbol(frame):
		return 0, mismatchf("%v", err)
	case err != nil:
		return 0, err
	case frame.Value > function.Size():
		return 0, symbolizer.ErrNotFound
	case frame.Value == function.Size() && frame.role == rolePC: // only a return address can be at the end
		return 0, symbolizer.ErrNotFound
	}
	return function.Start + frame.Value, nil
}
