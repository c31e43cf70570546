package symbolize

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

// appendFrames appends the frames for a stack frame, or a note on why there are none.
func (f *Filter) appendFrames(ctx context.Context, out []byte, frame stackFrame) []byte {
	if f.interrupted && frame.usage == unwound {
		frame.usage = exact
	}
	f.interrupted = isTrampolineName(frame.Function) && frame.Value == 0
	m := f.match(frame.reference)
	err := m.err
	if err == nil {
		err = f.lookUp(ctx, m, frame)
	}
	switch {
	case err == nil:
		return f.answer.AppendText(out, []byte("\t"))
	case err == gsym.ErrNotFound: //nolint:errorlint // what wraps it has more to say
		return out
	case errors.Is(err, errAbsent):
		if f.peekAtAbsent(frame); m.told {
			return out
		}
		m.told = true
	}
	return fmt.Appendf(out, "\tgsymfs: %s\n", names.Text(err.Error()))
}

// lookUp fills f.answer.
func (f *Filter) lookUp(ctx context.Context, m *match, frame stackFrame) error {
	best, err := f.open(ctx, m, m.best)
	if err != nil {
		return err
	}
	defer best.Release()
	// The segments are in the headers, so the loadable copy needs no conversion.
	image := openImage(&f.Resolver.Access, m.loadable, m.id)
	defer image.close()

	at, err := linkAddressOf(frame, best, image)
	if err != nil {
		return err
	}
	switch {
	case frame.usage == returned && frame.Function == "":
		at--
	case frame.usage != unwound:
	case image.isTrampoline(at) || f.startsTrampoline(best, at):
		f.interrupted = true
	case image.mayFollowCall(at):
		at--
	}
	if best.Err != nil {
		return fmt.Errorf("%s: %w", best.Path, best.Err)
	}
	return best.Module.Lookup(at, &f.answer)
}

func (f *Filter) startsTrampoline(b *resolve.Binary, at uint64) bool {
	return b.Err == nil && b.Module.Lookup(at, &f.answer) == nil && f.answer.Start == at && isTrampolineName(f.answer.Frames[0].Name)
}

// peekAtAbsent notices a signal trampoline in a libc that is not in the source.
// This machine's copy may be another build, but then the code will not match.
func (f *Filter) peekAtAbsent(frame stackFrame) {
	if frame.usage != unwound || frame.Function != "" {
		return
	}
	for _, path := range frame.spellings() {
		image := openImage(&f.Resolver.Access, resolve.Target{Path: path}, "")
		at, err := linkAddressOf(frame, nil, image)
		f.interrupted = f.interrupted || err == nil && image.isTrampoline(at)
		image.close()
	}
}

// linkAddressOf returns the address of a frame. Only for a kernel's does it step back into the call.
func linkAddressOf(frame stackFrame, b *resolve.Binary, image image) (uint64, error) {
	switch {
	case frame.Function != "" && b.Err != nil:
		return 0, fmt.Errorf("%s: %w", b.Path, b.Err)
	case frame.kind == dynamicSymbol:
		return dynamicAddress(frame, b.Module)
	case frame.Function != "":
		return b.Address(frame.Spec, resolve.Mode{Caller: frame.usage == returned})
	case frame.kind == linkAddress:
		return frame.Value, nil
	case len(image.Segments) == 0:
		return 0, fmt.Errorf("%w without the loadable %s", resolve.ErrNoSegments, filepath.Base(frame.path))
	case frame.kind == runtimeAddress:
		return frame.mapping.Address(&image.Description, frame.Value)
	case frame.kind == fileOffset:
		if at, ok := image.AddressOf(frame.Value); ok {
			return at, nil
		}
		return 0, gsym.ErrNotFound
	}
	const page = 4096
	for _, s := range image.Segments {
		if start := s.Address &^ (page - 1); s.Executable && (s.Address+s.Size+page-1)&^(page-1)-start == frame.mapping.Size() {
			return start + frame.Value, nil
		}
	}
	return 0, fmt.Errorf("%s is not the build that was mapped: its code has another size", frame.path)
}

// dynamicAddress resolves glibc's symbol and offset. Loading keeps an address's
// place in its page, which tells static functions of that name from the
// exported one, and nearly always this build from another.
func dynamicAddress(frame stackFrame, m *module.Module) (uint64, error) {
	const inPage = 0xfff
	found, err := m.Symbols(frame.Function)
	if err != nil {
		return 0, err
	}
	found = slices.DeleteFunc(found, func(r gsym.Range) bool { return (r.Start+frame.Value^frame.runtime)&inPage != 0 })
	switch len(found) {
	case 0:
		return 0, fmt.Errorf("this is another build: it has no %s where the log has it", frame.Function)
	case 1:
		return found[0].Start + frame.Value, nil
	}
	return 0, fmt.Errorf("%s: %w", frame.Function, module.ErrAmbiguous)
}
