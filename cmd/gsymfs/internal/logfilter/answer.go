package logfilter

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/render"
	"github.com/gsymfs/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// An answer stands for the lines to put under a frame. The zero answer has none.
type answer struct {
	// If binary is set, the lines are its frames at a link-time address.
	binary  *symbolizer.Binary
	address uint64

	why    error  // for a note in their place
	remark string // for a note above them
}

func (b *build) answerFor(frame *stackFrame) answer {
	logged, err := b.addressOf(frame)
	if err != nil {
		return answer{why: err}
	}
	if b.binary.Info().Format.IsSymbolFile() && !frame.countsFromZero() {
		return answer{why: fmt.Errorf("%s does not say where its binary starts; give that too", b.path())}
	}
	if frame.role == roleEither && frame.arch == xtensa && b.binary.Info().Arch != xtensa {
		return answer{why: errors.New("the first address needs the MEPC line of its register dump")}
	}
	if b.isFunctionName(frame) {
		return answer{}
	}
	address := b.addressToLookUp(frame, logged)
	if address != logged && b.mayBeEither(frame, logged) {
		// A call comes right before the address, and yet a signal may have struck there.
		atCall, _ := b.binary.Lookup(address) // the answer meets any error again
		atSignal, _ := b.binary.Lookup(logged)
		if len(atCall) > 0 && len(atSignal) > 0 && !slices.EqualFunc(atCall, atSignal, printsTheSame) {
			remedy := ""
			if frame.role == roleUnwound {
				remedy = "; give the log's libc"
			}
			return answer{why: fmt.Errorf("this is %s if a signal struck here, and %s if not%s",
				atSignal[0].Location(), atCall[0].Location(), remedy)}
		}
	}
	return answer{binary: b.binary, address: address}
}

// mayBeEither reports whether nothing tells if a frame that follows a call was stopped by a signal.
func (b *build) mayBeEither(frame *stackFrame, at uint64) bool {
	switch frame.role {
	case roleSkipsSignal: // some of those unwinders do not, unless the program counter was printed and is another
		return frame.skippedPC == nil && frame.interrupted() != machine.No
	case roleEither:
		call, _ := b.code.CallBefore(at)
		callee, _ := b.code.Callee(call)
		return !takesBacktrace(callee)
	}
	return frame.interrupted() == machine.Unknown
}

// isFunctionName reports whether "main+0x1204" may count from a function, and not from the binary of that name.
func (b *build) isFunctionName(frame *stackFrame) bool {
	if !frame.tentative || frame.kind != relativeAddress || !frame.nameOnly || isLibrary(frame.path) {
		return false
	}
	functions, _ := b.binary.Symbols(frame.path) // the answer meets any error again
	return len(functions) > 0
}

func printsTheSame(a, b symbolizer.Frame) bool { return a.String() == b.String() }

// appendTo appends the answer's lines, of which a plain miss has none, and reports whether they are frames. It overwrites scratch.
func (a *answer) appendTo(dst []byte, style *render.Style, scratch *symbolizer.Answer) (_ []byte, answered bool) {
	if a.remark != "" {
		dst = style.AppendNote(dst, a.remark)
	}
	why := a.why
	if a.binary != nil {
		why = a.binary.LookupInto(scratch, a.address)
	}
	switch {
	case why == nil && a.binary != nil:
		return style.AppendLines(dst, []byte("\t"), scratch, a.buildTime), true
	case why == nil, why == symbolizer.ErrNotFound: //nolint:errorlint // an error that wraps it has more to say
		return dst, false
	}
	return style.AppendNote(dst, why.Error()), false
}

func (a *answer) buildTime() time.Time { return a.binary.Info().Modified() }

func (a answer) hasSameLines(other answer) bool {
	var plain render.Style
	var scratch symbolizer.Answer
	lines, _ := a.appendTo(nil, &plain, &scratch)
	otherLines, _ := other.appendTo(nil, &plain, &scratch)
	return bytes.Equal(lines, otherLines)
}
