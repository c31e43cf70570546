package logfilter

import (
	"slices"
)

// mostFrames bounds a trace. The rest of a longer one is evidence enough by itself.
const mostFrames = 4096

// A trace is the frames that one run of a program gave at one time: a stack, or
// a whole report. They stand or fall together as evidence for a build.
type trace struct {
	frames   []*stackFrame
	answered int // how many of them are out already

	gap        int  // lines since its last frame
	maxGap     int  // how long that gap can get
	lost       bool // the gap has a frame that is in no binary
	spaced     bool // the gap has a blank line, which counts for nothing else
	signalled  bool // the text before it speaks of a signal
	pastHeader bool // a line on the kernel's build would be the next trace's

	counters []*stackFrame       // that a Code: line can be for
	loaded   map[groupKey]uint64 // each binary's load address, where the log shows it
	noted    map[groupKey]bool   // the binaries that have had their one note
}

func newTrace() *trace { return &trace{loaded: map[groupKey]uint64{}, noted: map[groupKey]bool{}} }

func (t *trace) pending() []*stackFrame { return t.frames[t.answered:] }

// accepts reports whether a record belongs to this trace, and not to the next.
func (t *trace) accepts(r *record) bool {
	// Frames can stand above the kernel's header, as in a WARNING line, but its Call Trace does not.
	if r.opens || r.kernel != nil && t.pastHeader || len(t.frames) >= mostFrames {
		return false
	}
	for i := range r.frames {
		address, shown := r.frames[i].loadAddress()
		if known, ok := t.loaded[r.frames[i].groupKey()]; ok && shown && known != address {
			return false
		}
	}
	return true
}

// add takes in a record, and returns its frames.
func (t *trace) add(r *record) []*stackFrame {
	first := len(t.frames)
	for i := range r.frames {
		t.addFrame(&r.frames[i])
		t.gap, t.maxGap = 0, r.maxGap
		if r.frames[i].looksLikeSigreturn() { // without it, the next frame would be misread
			t.maxGap = reportGap
		}
	}
	t.lost = t.lost || r.lostFrame
	t.pastHeader = t.pastHeader || r.kernel != nil || r.callTrace
	if r.strayPC {
		t.counters = nil
	}
	if r.code != nil {
		t.addCode(r.code)
	}
	return t.frames[first:]
}

func (t *trace) addFrame(frame *stackFrame) {
	if len(t.frames) > 0 {
		frame.previous = t.frames[len(t.frames)-1]
	}
	if frame.previous != nil && t.follows(frame.previous, frame) {
		frame.inner, frame.previous.outer = frame.previous, frame
		frame.afterGap = (t.gap > 0 || t.spaced) && frame.number == unnumbered
	}
	t.lost, t.spaced = false, false
	t.completeNames(frame)
	if address, shown := frame.loadAddress(); shown {
		t.loaded[frame.groupKey()] = address
	}
	if frame.isCounter {
		t.counters = append(t.counters, frame)
	}
	t.frames = append(t.frames, frame)
}

// completeNames gives a frame's path to the earlier ones that have only its file
// name. ThreadSanitizer prints the path in its summary alone.
func (t *trace) completeNames(frame *stackFrame) {
	if frame.usage != innermost || frame.number != unnumbered {
		return
	}
	for _, earlier := range t.frames {
		if earlier.path == frame.name() && earlier.id == frame.id {
			earlier.path = frame.path
		}
	}
}

// follows reports whether a frame is the next one out from another, with none lost between them.
func (t *trace) follows(inner, frame *stackFrame) bool {
	if frame.number != unnumbered {
		return inner.number != unnumbered && frame.number == inner.number+1
	}
	return !t.lost && inner.number == unnumbered && inner.unwinder == frame.unwinder
}

// addCode finds the program counter that a Code: line is for. x86 prints one
// right under each; the others, and older x86, print one at the end for the first.
func (t *trace) addCode(code *codeDump) {
	if len(t.counters) == 0 {
		return
	}
	counter := t.counters[len(t.counters)-1]
	if counter != t.frames[len(t.frames)-1] || t.gap > stackGap {
		counter = t.counters[0]
	}
	if counter.code == nil {
		counter.code = code
	}
}

// isComplete reports whether the last frame is the bottom of a program's stack.
// A log can have the next trace on the very next line.
func (t *trace) isComplete() bool {
	if len(t.frames) == 0 {
		return false
	}
	last := t.frames[len(t.frames)-1]
	return last.Function == "_start" || last.inner != nil && !last.afterGap && last.inner.Function == "__libc_start_main"
}

// canWait reports whether lines that are still to come can change the pending answers.
func (t *trace) canWait() bool { return slices.ContainsFunc(t.pending(), (*stackFrame).needsEvidence) }
