package logfilter

import (
	"path/filepath"
	"strings"

	"github.com/gsymfs/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A stackFrame is an address as a log gives it, and what its trace says about it.
type stackFrame struct {
	// From its own line.
	reference
	symbolizer.Address // its Mapping is set for a runtimeAddress or a segmentAddress
	kind               addressKind
	role               addressRole
	unwinder           unwinder
	isPCRegister       bool   // it is the program counter of a register dump, which a Code: line may follow
	number             int    // in its stack; unnumbered if the log does not say
	runtime            uint64 // its address in the process, if the log gives that too
	symbol             string // the log's name for its function, if that is as a symbol table would spell it
	intoFunction       uint64 // how far the log says that it is from a function's start; 0 if it does not
	line               int    // of its outer function, if the log says
	arch               string // the processor, if only one prints such lines
	inKernel           bool
	mayBePast          bool   // its Value is one too high, unless the producer is the one that it seems
	takesModules       bool   // its producer has other lines that describe its binaries
	added              uint64 // to the log's address, for what the producer has taken off
	signalsShow        bool   // its producer would have said so, had a signal stopped it
	mayBeMadeUp        bool   // it may be a return address that no call has pushed
	tentative          bool   // its line may be no frame at all, so that to have no answer needs no note

	// From the rest of its trace.
	previous           *stackFrame // in the trace, which may have several stacks
	inner, outer       *stackFrame // the callee and the caller, where they are known
	afterGap           bool        // other lines came between it and inner, and may stand for frames that were cut
	skippedPC          *stackFrame // the program counter above its stack, if the stack lacks that
	afterSignalMention bool        // the text above its trace has one
	code               *codeDump   // the bytes around it, if the log has them

	// From the resolver.
	placement  *placement     // for one that does not say where it is
	sigreturn  machine.Answer // whether it is the trampoline that a signal handler returns to
	importName string         // the function that outer called it by, through the PLT
	answer     answer
}

const unnumbered = -1

// An addressKind is what a frame's Value counts from.
type addressKind uint8

const (
	linkAddress     addressKind = iota
	relativeAddress             // the start of the binary's image
	fileOffset                  // the start of its file
	bareAddress                 // the start of the process's memory, where the log does not say what is loaded
	unnamedAddress              // a linkAddress, in a binary that the log does not name
	dynamicSymbol               // an exported symbol, as glibc prints it
	kernelSymbol                // a symbol with a size, as the kernel prints it
	runtimeAddress              // the start of the process's memory
	segmentAddress              // the same, where the log does not give the mapping's offset in its file
)

// An addressRole is what the log says about whether an address is a return address.
type addressRole uint8

const (
	roleUnwound     addressRole = iota // a return address, unless the code or a signal says otherwise
	rolePC                             // a program counter: the very instruction that is meant
	roleReturn                         // just past the call or the trap that is meant
	roleEither                         // rolePC or roleReturn, and only a lack of a call can tell
	roleSkipsSignal                    // roleUnwound, from an unwinder that misses the frame that a signal stopped
	roleAdjusted                       // the very byte to look up: its unwinder has stepped back where it should
	roleSteppedBack                    // roleUnwound, but a sanitizer has already moved it into the call
	roleInnermost                      // a sanitizer's first frame: rolePC or roleSteppedBack
	roleTrapOrCall                     // a kernel's warning: at a trap, or after the call that reports it
)

// An unwinder is how a stack was found, which decides how closely it must match the binary's calls.
type unwinder uint8

const (
	noUnwinder    unwinder = iota // the address need not be a return address at all
	framePointers                 // the stack may skip callers, and end in junk
	unwindTables                  // the stack has every frame
)

// loadAddress returns where the frame's binary was loaded, if the log shows that.
func (f *stackFrame) loadAddress() (uint64, bool) {
	if f.kind != linkAddress && f.kind != relativeAddress || f.runtime == 0 {
		return 0, false
	}
	return f.runtime - f.Value, true
}

// needsEvidence reports whether the rest of the trace can change the frame's answer.
// A kernel's header, with its build ID, can come after a frame.
func (f *stackFrame) needsEvidence() bool { return !f.hasLoggedID() || f.inKernel }

// countsFromZero reports whether the frame's address is known to count from its image's start, as a symbol file's do.
// In ELF and Mach-O, a library is linked at 0, and so is a program that was loaded elsewhere than it was linked.
func (f *stackFrame) countsFromZero() bool {
	name := strings.ToLower(filepath.Base(f.path))
	isPE := strings.HasSuffix(name, ".exe") || strings.HasSuffix(name, ".dll")
	wasMoved := f.runtime != 0 && f.runtime-f.Value > 1 && f.Value-f.runtime > 1
	return f.kind == relativeAddress || f.kind == linkAddress && !isPE && (isLibrary(name) || wasMoved)
}

// hasLoggedID reports whether the log itself names the frame's build. Maps name only what some process has mapped.
func (f *stackFrame) hasLoggedID() bool { return f.id != "" && f.Mapping == nil }

func (f *stackFrame) isTentative() bool { return f.tentative }

// needsPlacing reports whether the frame's binary, or where that was loaded, must be inferred.
func (f *stackFrame) needsPlacing() bool { return f.kind == bareAddress || f.kind == unnamedAddress }

// groupKey is that of its reference, unless the frame has been placed.
func (f *stackFrame) groupKey() groupKey {
	if f.placement != nil {
		return f.placement.key
	}
	key := f.reference.groupKey()
	key.unplaced = f.needsPlacing()
	return key
}

// name returns what to call the frame's binary.
func (f *stackFrame) name() string { return f.groupKey().name() }

// locate says what a run-time address counts from, now that the log has told.
func (f *stackFrame) locate(kind addressKind, address symbolizer.Address) {
	f.kind, f.Address, f.placement = kind, address, nil
}
