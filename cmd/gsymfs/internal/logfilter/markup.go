package logfilter

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/internal/span"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// markupContext is what the elements of LLVM's symbolizer markup have declared since the last reset.
type markupContext struct {
	modules map[uint64]reference
	loads   []markupLoad
}

type markupLoad struct {
	span.Range
	module, address uint64 // the latter is the link-time address of its start
}

// parse takes matches of an element's tag and its fields.
func (c *markupContext) parse(elements [][]string) (frames []stackFrame) {
	for _, element := range elements {
		fields := strings.Split(element[2], ":")
		value := func(i int) uint64 {
			v, _ := strconv.ParseUint(fields[i], 0, 64) // 0 if malformed, which is in no module
			return v
		}
		switch tag, n := element[1], len(fields); {
		case tag == "reset":
			*c = markupContext{}
		case tag == "module" && n >= 4:
			if c.modules == nil {
				c.modules = map[uint64]reference{}
			}
			c.modules[value(0)] = reference{path: strings.Join(fields[1:n-2], ":"), id: parseID(fields[n-1])}
		case tag == "mmap" && n == 6:
			load := markupLoad{span.Range{Start: value(0), End: value(0) + value(1)}, value(3), value(5)}
			c.loads = append(slices.DeleteFunc(c.loads, func(old markupLoad) bool { return old.Start == load.Start }), load)
		case tag == "bt" && n >= 2:
			frames = c.appendFrame(frames, value(1), fields[2:], unwound)
		case tag == "pc":
			frames = c.appendFrame(frames, value(0), fields[1:], exact)
		}
	}
	return frames
}

func (c *markupContext) appendFrame(frames []stackFrame, runtime uint64, suffix []string, u usage) []stackFrame {
	if slices.Contains(suffix, "ra") {
		u = returned
	} else if slices.Contains(suffix, "pc") {
		u = exact
	}
	for _, load := range slices.Backward(c.loads) {
		if module, declared := c.modules[load.module]; declared && load.Contains(runtime) {
			return append(frames, stackFrame{reference: module, Address: symbolizer.Address{Value: runtime - load.Start + load.address}, usage: u, number: unnumbered})
		}
	}
	return frames
}
