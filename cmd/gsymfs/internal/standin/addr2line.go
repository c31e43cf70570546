package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

type addr2line struct {
	*tool
	target      symbolizer.Target
	functions   bool
	sectionName string

	module  *module             // one build answers for the whole run, as with the real tool
	section *object.CodeSection // nil without --section
}

// Addr2line runs the stand-in for GNU addr2line.
func Addr2line(ctx context.Context, env Env, args []string) error {
	t := &addr2line{tool: newTool(env, "addr2line")}
	args, err := expandArgFiles(args)
	if err != nil {
		return err
	}
	done, err := t.parseFlags(args)
	if done {
		return err
	}
	t.engine, err = symbolizer.New(t.Options)
	if err != nil {
		return err
	}
	defer t.engine.Close() // a cache's failure is logged, and fails no answer

	// The sanitizers run "addr2line -C -i -fe PATH", and send their requests down a pipe.
	forSanitizer := t.flags.NArg() == 0 && len(args) >= 2 && args[len(args)-2] == "-fe"
	t.module = t.open(ctx, t.target, forSanitizer)
	defer t.module.close()
	if t.module.unreadable() {
		return fmt.Errorf("%s: %w", t.target.Path, t.module.err)
	}
	if t.sectionName != "" {
		t.section = t.module.section(t.sectionName)
		if t.section == nil {
			return fmt.Errorf("%s: no code section is named %s", t.target.Path, t.sectionName)
		}
	}
	return t.serve(func(w *worker, out []byte, request string) []byte {
		address, found := t.find(w, request)
		return t.appendReply(out, address, found)
	})
}

// find returns the address to print for a request, and its frames. What is no address,
// such as the comma with which perf ends each request, is a miss at 0 even where 0 is code.
func (t *addr2line) find(w *worker, text string) (uint64, stack) {
	request := parseGNURequest(text)
	// The real tool takes do_exit for 0xd, which in a kernel module is another function's code.
	if start, ok := t.startOf(request.symbol); ok {
		return t.findInFunction(w, start, request.symbol.Value)
	}
	if !request.isNumber || isName(request.symbol.Function) {
		return 0, stack{}
	}
	requested := request.number
	if t.module.info.Format == object.ELF && t.module.info.AddressSize == 4 {
		requested &= math.MaxUint32 // as the real tool does, for an address that was sign-extended
	}
	address, ok := t.linkAddress(requested)
	if !ok {
		return requested, stack{}
	}
	return requested, w.lookUp(t.module, t.target.Path, address)
}

// isName reports whether a word is an identifier, and more than hex digits.
func isName(word string) bool {
	_, isHex := names.ParseHex(word)
	return word != "" && !isHex && (word[0] < '0' || word[0] > '9') && !strings.ContainsAny(word, ":,]")
}

// startOf returns the link-time address of a symbol. The real tool ignores a size, and takes
// the first function of a name. Here the size tells those apart, and otherwise they are a miss.
func (t *addr2line) startOf(symbol symbolizer.Address) (uint64, bool) {
	if symbol.Function == "" {
		return 0, false
	}
	start, err := t.module.resolve(symbolizer.Address{Function: symbol.Function})
	if errors.Is(err, symbolizer.ErrAmbiguous) && symbol.Size != 0 {
		start, err = t.module.resolve(symbolizer.Address{Function: symbol.Function, Size: symbol.Size})
	}
	return start, err == nil
}

// findInFunction lets an offset lead past the function's end, but not into another section of a relocatable file.
func (t *addr2line) findInFunction(w *worker, start, offset uint64) (uint64, stack) {
	requested := t.module.requestAddress(start) + offset
	if t.module.requestAddress(start+offset) != requested {
		return requested, stack{}
	}
	return requested, w.lookUp(t.module, t.target.Path, start+offset)
}

func (t *addr2line) linkAddress(requested uint64) (uint64, bool) {
	if t.section == nil {
		return t.module.linkAddress(requested)
	}
	return t.section.Start + requested, requested < t.section.Range().Size()
}

func (t *addr2line) appendReply(out []byte, address uint64, s stack) []byte {
	if t.addresses {
		digits := 2 * cmp.Or(t.module.info.AddressSize, 8)
		out = appendPaddedHex(out, address, digits)
		out = t.appendSeparator(out, ": ")
	}
	frames := s.frames
	if len(frames) == 0 {
		if t.functions {
			out = append(out, "??"...)
			out = t.appendSeparator(out, " ")
		}
		return append(out, "??:0\n"...)
	}
	if !t.inlines {
		frames = frames[:1]
	}
	for i := range frames {
		if i > 0 && t.pretty {
			out = append(out, inlinedBy...)
		}
		out = t.appendFrame(out, s, &frames[i])
	}
	return out
}

func (t *addr2line) appendFrame(out []byte, s stack, f *symbolizer.Frame) []byte {
	if t.functions {
		out = append(out, s.text(t.declaredName(f))...)
		out = t.appendSeparator(out, " at ")
	}
	out = append(out, s.text(t.fileName(f))...)
	if f.Line == 0 {
		return append(out, ":?\n"...) // perf would take ??:0 for the end of the reply
	}
	out = append(out, ':')
	out = strconv.AppendInt(out, int64(f.Line), 10)
	return append(out, '\n')
}

// declaredName gives a compiler's copy of a C function, such as work.cold or work.isra.0, its name in
// the source. The real tool reads that from the DWARF. In other languages a dot can be part of the name.
//
// Only the form for people has that. perf takes a frame for an inlined one unless it has its symbol's name.
func (t *addr2line) declaredName(f *symbolizer.Frame) string {
	isC := strings.HasSuffix(f.File, ".c") || strings.HasSuffix(f.File, ".h")
	if dot := strings.IndexByte(f.Name, '.'); t.pretty && isC && dot > 0 && f.Name == f.Function {
		return f.Name[:dot]
	}
	return t.functionName(f)
}

// appendPaddedHex is the format 0x%0*x, which in package fmt takes as long as a lookup.
func appendPaddedHex(out []byte, n uint64, digits int) []byte {
	hex := strconv.AppendUint(make([]byte, 0, 16), n, 16)
	out = append(out, "0x"...)
	for range digits - len(hex) {
		out = append(out, '0')
	}
	return append(out, hex...)
}
