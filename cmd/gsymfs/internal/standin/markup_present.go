package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/markup"
	"github.com/gsymfs/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/internal/names"
)

var errUnmapped = errors.New("no mmap covers the address")

// A site is where an element's address leads.
type site struct {
	frame      uint64 // its number in a backtrace
	runtime    uint64 // in the call, for a return address
	address    uint64 // link-time
	moduleName string // as the log gives it
	request    request
}

// present prints what an element stands for. One that it does not know is copied.
func (f *markupFilter) present(ctx context.Context, e markup.Element) {
	var show func(site) (resolved bool)
	switch {
	case e.Tag == "symbol" && len(e.Fields) > 0:
		f.out.name(names.Demangle(e.Fields[0]))
		return
	case e.Tag == "bt":
		show = f.showFrames
	case e.Tag == "pc":
		show = f.showCode
	case e.Tag == "data":
		show = f.showVariable
	default:
		f.out.text(e.Text)
		return
	}
	at, err := f.locate(e)
	if err != nil {
		f.warn(fmt.Errorf("%s: %w", e.Text, err))
	}
	if err != nil || f.tool.use(ctx, &f.worker, &at.request).unreadable() || !show(at) {
		f.out.unresolved(e)
	}
}

func (f *markupFilter) locate(e markup.Element) (site, error) {
	l, err := e.Location()
	if err != nil {
		return site{}, err
	}
	runtime := machine.Within(l.Address, l.Kind != markup.Instruction)
	m, address, found := f.declared.Find(runtime)
	if !found {
		return site{}, errUnmapped
	}
	req := request{module: buildIDPrefix + m.BuildID.String()}
	return site{frame: l.Frame, runtime: runtime, address: address, moduleName: m.Name, request: req}, nil
}

// showFrames prints a line for each frame. Even a miss has one, with the module and the offset.
func (f *markupFilter) showFrames(at site) bool {
	s := f.tool.stackAt(&f.worker, at.address)
	frames := s.framesOrBlank()
	number := strconv.FormatUint(at.frame, 10)
	indent := strings.Repeat(" ", max(0, 5-len(number)))
	f.out.highlight()
	for i := range frames {
		frame := &frames[i]
		isInlined := i < len(frames)-1
		if isInlined {
			f.out.fill(indent+"#%s.%s", number, fmt.Sprintf("%-2d", i+1))
		} else {
			f.out.fill(indent+"#%s   ", number)
		}
		f.out.fill("%s", fmt.Sprintf(" 0x%016x ", at.runtime))
		if len(s.frames) > 0 {
			f.out.fill("%s %s:%s:%s ", markupField(f.tool.frameName(frame)), markupField(f.tool.fileName(frame)), strconv.Itoa(frame.Line), "0")
		}
		f.out.fill("(%s+%s)", at.moduleName, hex(at.address))
		if isInlined {
			f.out.fill(f.newline)
		}
	}
	f.out.restoreColor()
	return true
}

// showCode prints the outermost name with the innermost line.
func (f *markupFilter) showCode(at site) bool {
	frames := f.tool.stackAt(&f.worker, at.address).frames
	if len(frames) == 0 {
		return false
	}
	inner, outer := &frames[0], &frames[len(frames)-1]
	f.out.highlight()
	f.out.fill("%s[%s:%s]", markupField(f.tool.frameName(outer)), markupField(f.tool.fileName(inner)), strconv.Itoa(inner.Line))
	f.out.restoreColor()
	return true
}

func (f *markupFilter) showVariable(at site) bool {
	variable := f.worker.module.variableAt(at.address)
	f.out.name(markupField(f.tool.variableName(variable)))
	return true
}

// markupField escapes a name from a binary. An unknown one is spelled as LLVM spells it here.
func markupField(name string) string { return cmp.Or(names.Text(name), "<invalid>") }
