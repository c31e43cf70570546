package logfilter

import (
	"context"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/machine"
)

// sigreturnNames are what signal handlers return to.
var sigreturnNames = []string{
	"__restore_rt", "__restore", "__default_rt_sa_restorer", "__default_sa_restorer",
	"__kernel_rt_sigreturn", "__kernel_sigreturn", "__vdso_rt_sigreturn",
}

// exceptionNames are the same for the arm64 kernel, whose traces go on through an exception.
var exceptionNames = []string{"el1h_64_sync", "el1h_64_irq", "el1h_64_fiq", "el1h_64_error"}

// recogniseSigreturn reports whether a frame is a signal's trampoline, after which comes
// the frame that the signal stopped. The answer serves for every build that is tried.
func (j *judge) recogniseSigreturn(ctx context.Context, g *group, frame *stackFrame) machine.Answer {
	switch {
	case frame.Function != "":
		return machine.AnswerOf(frame.Value == 0 && slices.Contains(sigreturnNames, frame.Function))
	case frame.usage == exact || frame.usage == returned || frame.usage == innermost:
		return machine.No
	case frame.inner != nil && hasPrefix(frame.name(), "linux-vdso", "linux-gate"): // which calls nothing
		return machine.Yes
	}
	suspect := frame.looksLikeSigreturn()
	builds := g.builds
	if g.local != nil {
		builds = append(slices.Clip(builds), g.local)
	}
	for _, b := range builds {
		at, err := b.addressOf(frame)
		if err != nil {
			continue
		}
		at = b.returnAddress(frame, at)
		if b.code.IsSigreturn(at) || j.startsSigreturn(ctx, g, b, at) {
			return machine.Yes
		}
		if suspect {
			_, call := b.code.CallBefore(at)
			suspect = call != machine.Yes
		}
	}
	if suspect {
		return machine.Unknown
	}
	return machine.No
}

// startsSigreturn goes by the name, for a build whose code cannot be read.
func (j *judge) startsSigreturn(ctx context.Context, g *group, b *build, at uint64) bool {
	if b.code.CanRead() || len(g.builds) != 1 || b != g.builds[0] || b.convert(ctx, j.engine) != nil {
		return false
	}
	function, ok := b.code.FunctionAt(at)
	return ok && function.Start == at && slices.Contains(sigreturnNames, function.Name)
}

// looksLikeSigreturn is for a libc that is not here. glibc aligns its trampoline,
// and exports no name for it. It stands alone between the handler and what was stopped.
func (s *stackFrame) looksLikeSigreturn() bool {
	const alignment = 16
	returnAddress := s.Value
	if s.usage == steppedBack {
		returnAddress++
	}
	alone := s.inner == nil || s.inner.groupKey() != s.groupKey()
	return alone && returnAddress%alignment == 0 && hasPrefix(s.name(), "libc.so", "libc-2.", "libpthread")
}

// mayBeInterrupted reports whether a frame need not be at a call.
func (t *trace) mayBeInterrupted(frame *stackFrame) bool {
	switch {
	case frame.usage == exact || frame.usage == innermost || frame.interrupted() != machine.No:
		return true
	case frame.inner == nil && frame.number > 0: // the frame that was lost may be the trampoline
		return true
	case frame.inner == nil && frame.Mapping != nil: // a debugger's stack starts at the program counter
		return true
	}
	// A handler that leaves out its own frames starts where the signal struck.
	// One that patches that address over the trampoline's has it twice.
	first := frame.inner == nil || frame.inner.Address == frame.Address || frame.outer != nil && frame.outer.Address == frame.Address
	return t.signalled && first && slices.Contains(t.frames[:min(3, len(t.frames))], frame) && !t.hasSigreturn()
}

func (t *trace) hasSigreturn() bool {
	return slices.ContainsFunc(t.frames, func(frame *stackFrame) bool { return frame.sigreturn != machine.No })
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
