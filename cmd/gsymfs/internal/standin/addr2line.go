package standin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

type addr2line struct {
	*tool
	functions     bool
	path, section string
}

// Addr2line runs the stand-in for GNU addr2line.
func Addr2line(ctx context.Context, env Env, args []string) error {
	t := &addr2line{tool: newTool(env, "addr2line")}
	flags := t.flags
	flags.StringVarP(&t.path, "exe", "e", "a.out", "the binary")
	flags.BoolVarP(&t.functions, "functions", "f", false, "print function names")
	flags.BoolVarP(&t.inlines, "inlines", "i", false, "print the frames around an inlined function too")
	flags.StringVarP(&t.section, "section", "j", "", "take addresses as offsets into a section")
	style := flags.StringP("demangle", "C", "none", "demangle names")
	flags.Lookup("demangle").NoOptDefVal = "auto"
	flags.StringP("target", "b", "", "ignored: the format is recognised")
	flags.BoolP("recurse-limit", "R", false, "ignored")
	flags.BoolP("no-recurse-limit", "r", false, "ignored")
	arch := flags.String("arch", "", "the slice of a fat Mach-O file")
	if proceed, err := t.parse(args, "V"); !proceed {
		return err
	}
	t.demangle = *style != "none"

	if err := t.start(); err != nil {
		return err
	}
	defer t.engine.Close() // a cache's failure is logged, and fails no answer

	// One build answers for the whole run, as it does for the real tool.
	forSanitizer := flags.NArg() == 0 && len(args) >= 2 && args[len(args)-2] == "-fe"
	b := t.open(ctx, symbolizer.Target{Path: t.path, Arch: *arch}, forSanitizer)
	defer b.close()
	if err := unreadable(b, t.path); err != nil {
		return err
	}
	sections := b.info.Code
	if t.section != "" {
		i := slices.IndexFunc(sections, func(s object.CodeSection) bool { return s.Name == t.section })
		if i < 0 {
			return fmt.Errorf("%s: no code section is named %s", t.path, t.section)
		}
		sections = sections[i:]
	}
	return t.serve(func(out []byte, request string) []byte {
		at, frames := t.find(b, request, sections)
		return t.format(out, at, cmp.Or(b.info.AddressSize, 8), frames)
	})
}

// find answers a request. What is no address, such as the comma with which
// perf ends each request, is a miss at 0 even where 0 is code.
func (t *addr2line) find(b *module, request string, sections []object.CodeSection) (uint64, []symbolizer.Frame) {
	at, isHex := names.ParseHex(request)
	switch {
	case isHex && t.section != "":
		return at, t.framesInSection(b, t.path, sections[0], at)
	case isHex:
		return at, t.framesAsked(b, t.path, at)
	case request == "" || request == ",":
		return 0, nil
	}
	at, err := b.resolve(symbolSpec(request))
	if err != nil {
		return 0, nil
	}
	return asAsked(b, at), t.frames(b, t.path, at)
}

func (t *addr2line) format(out []byte, at uint64, addressSize int, frames []symbolizer.Frame) []byte {
	separate := func(pretty string) {
		if !t.pretty {
			pretty = "\n"
		}
		out = append(out, pretty...)
	}
	if t.addresses {
		out = fmt.Appendf(out, "0x%0*x", 2*addressSize, at)
		separate(": ")
	}
	if len(frames) == 0 {
		if t.functions {
			out = append(out, "??"...)
			separate(" ")
		}
		return append(out, "??:0\n"...)
	}
	if !t.inlines {
		frames = frames[:1]
	}
	for i := range frames {
		f := &frames[i]
		if i > 0 && t.pretty {
			out = append(out, " (inlined by) "...)
		}
		if t.functions {
			out = append(out, orUnknown(t.functionOf(f))...)
			separate(" at ")
		}
		// Line 0 is a question mark, and must be: perf takes ??:0 for the end of the reply.
		if out = append(append(out, orUnknown(t.fileOf(f))...), ':'); f.Line == 0 {
			out = append(out, "?\n"...)
		} else {
			out = append(strconv.AppendInt(out, int64(f.Line), 10), '\n')
		}
	}
	return out
}
