package standin

import (
	"context"
	"fmt"
	"sync"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/sourcetext"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/symbolizer"
)

type llvmSymbolizer struct {
	*tool
	dialect dialect

	defaultModule   string // from --obj or --build-id
	defaultArch     string
	adjustVMA       uint64
	relativeAddress bool
	gsymDirs        []string
	disableGSYM     bool
	filterMarkup    bool

	functions    string // linkageNames, shortNames or noNames
	style        string // styleLLVM, styleGNU or styleJSON
	color        string // colorAlways, colorAuto or colorNever
	verbose      bool
	contextLines int
	sources      *sourcetext.Reader
	skipLineZero bool

	// modules holds what each name first led to. As with the real tool, one build
	// answers for the whole run: the program that asks goes on running the old one.
	modules map[string]*module
	opening sync.Mutex // guards modules
}

// A reply is what was found for a request.
type reply struct {
	request
	address    uint64 // as it is printed
	hasAddress bool
	err        error             // why the module is unreadable
	stack      stack             // for CODE
	variable   symbolizer.Symbol // for DATA
}

// Symbolizer runs the stand-in for llvm-symbolizer.
func Symbolizer(ctx context.Context, env Env, args []string) error {
	return newLLVMSymbolizer(env, symbolizerDialect).run(ctx, args)
}

// LLVMAddr2line runs the stand-in for llvm-addr2line, which is llvm-symbolizer with GNU's defaults.
func LLVMAddr2line(ctx context.Context, env Env, args []string) error {
	return newLLVMSymbolizer(env, addr2lineDialect).run(ctx, args)
}

func newLLVMSymbolizer(env Env, d dialect) *llvmSymbolizer {
	return &llvmSymbolizer{tool: newTool(env, d.name), dialect: d, sources: sourcetext.NewReader(), modules: map[string]*module{}}
}

func (t *llvmSymbolizer) run(ctx context.Context, args []string) error {
	done, err := t.parseFlags(args)
	if done {
		return err
	}
	t.engine, err = symbolizer.New(t.Options)
	if err != nil {
		return err
	}
	defer t.close()

	if t.filterMarkup {
		return t.serveMarkup(ctx)
	}
	if t.defaultModule != "" {
		m := t.moduleFor(ctx, request{module: t.defaultModule})
		if m.unreadable() {
			return fmt.Errorf("%s: %w", t.defaultModule, m.err)
		}
	}
	if t.style == styleJSON && t.flags.NArg() > 0 {
		return t.serveArray(ctx)
	}
	return t.serve(func(w *worker, out []byte, line string) []byte {
		r := t.find(ctx, w, line)
		return t.appendReply(out, &r)
	})
}

// serveArray replies to the arguments, with one JSON array.
func (t *llvmSymbolizer) serveArray(ctx context.Context) error {
	type element struct{ before, request, after string }
	var indent, newline string
	if t.pretty {
		indent, newline = jsonIndent, "\n"
	}
	elements := make([]element, t.flags.NArg())
	for i, request := range t.flags.Args() {
		elements[i] = element{before: "," + newline + indent, request: request}
	}
	elements[0].before = "[" + newline + indent
	elements[len(elements)-1].after = newline + "]\n"
	replies := newBatch(t.tool, func(w *worker, out []byte, e element) []byte {
		r := t.find(ctx, w, e.request)
		out = append(out, e.before...)
		out = t.appendJSON(out, &r, indent)
		return append(out, e.after...)
	})
	return replies.Answer(elements)
}

func (t *llvmSymbolizer) find(ctx context.Context, w *worker, line string) reply {
	req := parseRequest(line, t.defaultModule)
	r := reply{request: req}
	if req.operand == "" {
		return r
	}
	if number, ok := t.dialect.parseNumber(req.operand); ok {
		r.address = number
		r.hasAddress = true
	}
	if m := t.use(ctx, w, &req); m.err != nil {
		if m.unreadable() {
			r.err = m.err
		}
		return r
	}
	if r.hasAddress {
		t.findNumber(w, &r)
	} else {
		t.findSymbol(w, &r)
	}
	return r
}

func (t *llvmSymbolizer) findNumber(w *worker, r *reply) {
	address := r.address - t.adjustVMA
	if info := w.module.info; t.relativeAddress && info.Format == object.PE { // LLVM's base for any other is 0
		address += info.ImageStart
	}
	ok := true
	if r.command == commandCode { // the sections that linkAddress chooses among hold no data
		address, ok = w.module.linkAddress(address)
	}
	if ok {
		t.fill(w, r, address)
	}
}

func (t *llvmSymbolizer) findSymbol(w *worker, r *reply) {
	address, err := w.module.resolve(parseSymbol(r.operand))
	if err == nil {
		r.address = w.module.requestAddress(address)
		r.hasAddress = true
		t.fill(w, r, address)
	}
}

// fill puts what is at a link-time address in a reply. GSYM has no local variables, so FRAME gets nothing.
func (t *llvmSymbolizer) fill(w *worker, r *reply, address uint64) {
	switch r.command {
	case commandCode:
		r.stack = t.stackAt(w, address)
		r.stack.frames = t.foldInlines(r.stack.frames)
	case commandData:
		r.variable = w.module.variableAt(address)
	}
}

// stackAt returns the frames at a link-time address in the worker's module.
func (t *llvmSymbolizer) stackAt(w *worker, address uint64) stack {
	m := w.module
	s := w.lookUp(m, w.moduleName, address)
	s.plain = s.plain && t.functions != shortNames // the answer has not seen those
	if t.skipLineZero && len(s.frames) > 0 {
		s.approximateLine(m, w.answer.Start, address)
	}
	if t.paths == relativePaths {
		if m.unitsErr != nil {
			w.warn(w.moduleName, fmt.Errorf("its paths stay whole: %w", m.unitsErr))
		}
		m.units.relativize(s.frames, address)
	}
	return s
}

// approximateLine gives code of no line the last line before it in its function, if there is one.
func (s *stack) approximateLine(m *module, start, address uint64) {
	inner := &s.frames[0]
	var earlier symbolizer.Answer
	for inner.Line == 0 && inner.File != "" && address > start {
		address--
		if m.lookupInto(&earlier, address) != nil {
			return
		}
		if found := earlier.Frames[0]; found.Line != 0 {
			inner.File = found.File
			inner.Line = found.Line
			s.plain = s.plain && earlier.IsPlain()
			s.approximate = true
		}
	}
}

// foldInlines leaves one frame, under --no-inlines. It has the innermost line, and
// the outermost name except in GNU's style.
func (t *llvmSymbolizer) foldInlines(frames []symbolizer.Frame) []symbolizer.Frame {
	if t.inlines || len(frames) <= 1 {
		return frames
	}
	if t.style != styleGNU {
		outer := frames[len(frames)-1]
		frames[0].Name = outer.Name
		frames[0].Function = outer.Function
	}
	return frames[:1]
}
