package symbolizer

import (
	"fmt"

	"github.com/gsymfs/gsymfs/internal/names"
)

// The layouts in this file are an interface, which docs/cores.md states.

// AppendLines appends a line for each frame: the thread's ID, the frame's number, its address, function,
// file:line and module, with tabs between. A stack that stopped early ends with a line that says why.
func (t *Backtrace) AppendLines(dst []byte) []byte {
	return t.AppendLinesFunc(dst, func(dst []byte, _ *StackFrame, frame Frame, end string) []byte {
		return append(frame.Append(dst), end...)
	})
}

// AppendLinesFunc is [Backtrace.AppendLines] with a function that appends each frame, and then the end of its line.
func (t *Backtrace) AppendLinesFunc(dst []byte, appendFrame func(dst []byte, call *StackFrame, frame Frame, end string) []byte) []byte {
	for _, thread := range t.Threads {
		number := 0
		for _, call := range thread.Stack {
			if call.Omitted > 0 {
				dst = thread.appendRemark(dst, number, fmt.Sprintf("omitted: %d frames", call.Omitted))
				number += call.Omitted
			}
			end := "\t" + call.moduleColumn() + "\n"
			for _, frame := range call.shown() {
				dst = fmt.Appendf(dst, "%d\t%d\t%#x\t", thread.ID, number, call.Address)
				dst = appendFrame(dst, &call, frame, end)
			}
			number++
		}
		if thread.Stopped != nil {
			dst = thread.appendRemark(dst, number, "stopped: "+thread.Stopped.Error())
		}
	}
	return dst
}

// appendRemark appends a line that stands in for frames.
func (t *Thread) appendRemark(dst []byte, number int, remark string) []byte {
	return fmt.Appendf(dst, "%d\t%d\t-\t<%s>\t??:0\t??\n", t.ID, number, names.Text(remark))
}

// moduleColumn carries the doubt about a module, since a reader of the tree's text sees no warning.
func (f *StackFrame) moduleColumn() string {
	switch {
	case f.Module == nil:
		return "??"
	case f.Module.Doubtful:
		return names.Text(f.Module.Name()) + " (no build ID)"
	}
	return names.Text(f.Module.Name())
}

// shown returns the frames, or else one that stands in for them.
func (f *StackFrame) shown() []Frame {
	switch {
	case f.Signal:
		return []Frame{{Function: "<signal handler called>"}}
	case len(f.Frames) == 0:
		return []Frame{{Function: "??"}}
	}
	return f.Frames
}

// AppendJSON appends the backtrace as one line of JSON.
func (t *Backtrace) AppendJSON(dst []byte) []byte {
	return t.AppendJSONFunc(dst, func(dst []byte, _ *StackFrame, frame Frame) []byte { return frame.AppendJSONFields(dst) })
}

type fieldsFunc = func(dst []byte, call *StackFrame, frame Frame) []byte

// AppendJSONFunc is [Backtrace.AppendJSON] with a function in the place of [Frame.AppendJSONFields].
func (t *Backtrace) AppendJSONFunc(dst []byte, appendFields func(dst []byte, call *StackFrame, frame Frame) []byte) []byte {
	dst = fmt.Appendf(dst, `{"signal":"%s","threads":`, t.Signal)
	dst = appendJSONArray(dst, t.Threads, func(thread *Thread, dst []byte) []byte { return thread.appendJSON(dst, appendFields) })
	dst = appendJSONArray(append(dst, `,"warnings":`...), t.Warnings, func(warning *string, dst []byte) []byte {
		return fmt.Appendf(dst, `"%s"`, names.JSON(*warning))
	})
	return append(dst, "}\n"...)
}

func (t *Thread) appendJSON(dst []byte, appendFields fieldsFunc) []byte {
	dst = fmt.Appendf(dst, `{"id":%d,"stack":`, t.ID)
	dst = appendJSONArray(dst, t.Stack, func(call *StackFrame, dst []byte) []byte { return call.appendJSON(dst, appendFields) })
	stopped := ""
	if t.Stopped != nil {
		stopped = t.Stopped.Error()
	}
	return fmt.Appendf(dst, `,"stopped":"%s"}`, names.JSON(stopped))
}

func (f *StackFrame) appendJSON(dst []byte, appendFields fieldsFunc) []byte {
	var module CoreModule
	if f.Module != nil {
		module = *f.Module
	}
	dst = fmt.Appendf(dst, `{"address":"%#x","caller":%t,"signal":%t,"module":"%s","build_id":"%v","frames":`,
		f.Address, f.Caller, f.Signal, names.JSON(module.Path), module.ID)
	dst = appendJSONFrames(dst, f.Frames, func(dst []byte, frame Frame) []byte { return appendFields(dst, f, frame) })
	if f.Omitted > 0 {
		dst = fmt.Appendf(dst, `,"omitted":%d`, f.Omitted)
	}
	return append(dst, '}')
}

func appendJSONArray[T any](dst []byte, items []T, appendItem func(*T, []byte) []byte) []byte {
	dst = append(dst, '[')
	for i := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendItem(&items[i], dst)
	}
	return append(dst, ']')
}
