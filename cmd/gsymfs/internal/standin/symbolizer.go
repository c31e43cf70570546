package standin

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer"
)

type llvmSymbolizer struct {
	*tool
	object, arch, functions, style string
	verbose                        bool
	adjust                         uint64

	// binaries holds what each name first led to. As with the real tool, one build
	// answers for the whole run: the program that asks goes on running the old one.
	binaries map[string]*module
}

// A request is one line of input.
type request struct {
	command string // CODE, DATA or FRAME
	module  string // a path, or BUILDID: and hex digits
	place   string // an address, or a symbol and an offset
	// fromSanitizer means that it has a command and a quoted path, as only their requests do.
	fromSanitizer bool
}

// A reply is what was found for a request.
type reply struct {
	request
	address  uint64
	known    bool // whether there is an address
	err      error
	frames   []symbolizer.Frame
	variable symbolizer.Symbol
}

const idPrefix = "BUILDID:"

// Symbolizer runs the stand-in for llvm-symbolizer.
func Symbolizer(ctx context.Context, env Env, args []string) error {
	t := &llvmSymbolizer{tool: newTool(env, "llvm-symbolizer"), binaries: map[string]*module{}}
	if proceed, err := t.parseFlags(args); !proceed {
		return err
	}
	if err := t.start(); err != nil {
		return err
	}
	defer t.close()
	if t.object != "" {
		b := t.binaryFor(ctx, request{module: t.object})
		if err := unreadable(b, t.object); err != nil {
			return err
		}
	}
	// Addresses given as arguments make one JSON array.
	array, replies := t.style == "JSON" && t.flags.NArg() > 0, 0
	return t.serve(func(out []byte, line string) []byte {
		r := t.find(ctx, t.parseRequest(line))
		switch replies++; {
		case t.style != "JSON":
			return t.appendText(out, &r)
		case !array:
			return append(t.appendJSON(out, &r), '\n')
		case replies == 1:
			out = t.appendJSON(append(out, '['), &r)
		default:
			out = t.appendJSON(append(out, ','), &r)
		}
		if replies == t.flags.NArg() {
			out = append(out, "]\n"...)
		}
		return out
	})
}

func (t *llvmSymbolizer) close() {
	for _, b := range t.binaries {
		b.close()
	}
	_ = t.engine.Close() // a cache's failure is logged, and fails no answer
}

func (t *llvmSymbolizer) parseFlags(args []string) (proceed bool, err error) {
	flags := t.flags
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(map[string]string{"exe": "obj", "inlining": "inlines", "print-address": "addresses"}[name], name))
	})
	flags.StringVarP(&t.object, "obj", "e", "", "the binary for every request")
	id := flags.String("build-id", "", "the same, by build ID")
	roots := flags.StringArray("debug-file-directory", nil, "another folder to look for debug files in")
	flags.StringVar(&t.arch, "default-arch", "", "the slice of a fat Mach-O file")
	flags.Uint64Var(&t.adjust, "adjust-vma", 0, "subtract this from each address")
	flags.StringVarP(&t.functions, "functions", "f", "linkage", "which names to print: linkage, short or none")
	flags.Lookup("functions").NoOptDefVal = "linkage"
	flags.StringVar(&t.style, "output-style", "LLVM", "LLVM, GNU or JSON")
	flags.BoolVar(&t.verbose, "verbose", false, "print each field on a line")
	flags.Uint64("cache-size", 0, "ignored: LLVM's bound on the binaries in its memory")
	allServers := slices.Concat(t.Options.Debuginfod, t.DebuginfodURLs)
	flags.BoolFunc("debuginfod", "download missing debug files from the servers in DEBUGINFOD_URLS", func(string) error {
		t.Options.Debuginfod = allServers
		return nil
	})
	flags.BoolFunc("no-debuginfod", "download nothing", func(string) error {
		t.Options.Debuginfod = nil
		return nil
	})
	flags.BoolVarP(&t.demangle, "demangle", "C", true, "demangle names")
	flags.BoolVarP(&t.inlines, "inlines", "i", true, "print inlined frames")
	for name, value := range map[string]*bool{"demangle": &t.demangle, "inlines": &t.inlines} {
		flags.BoolFunc("no-"+name, "the opposite of --"+name, func(string) error { *value = false; return nil })
	}

	// LLVM's long flags may have one dash, as pprof's -demangle=false does.
	args = slices.Clone(args)
	for i, arg := range args {
		if name, _, _ := strings.Cut(strings.TrimPrefix(arg, "-"), "="); strings.HasPrefix(arg, "-") && flags.Lookup(name) != nil {
			args[i] = "-" + arg
		}
	}
	if proceed, err := t.parse(args, "v"); !proceed {
		return false, err
	}
	switch t.style = strings.ToUpper(t.style); {
	case !slices.Contains([]string{"LLVM", "GNU", "JSON"}, t.style):
		return false, fmt.Errorf("%w: --output-style must be LLVM, GNU or JSON", ErrUsage)
	case !slices.Contains([]string{"linkage", "short", "none"}, t.functions):
		return false, fmt.Errorf("%w: --functions must be linkage, short or none", ErrUsage)
	case *id != "" && t.object != "":
		return false, fmt.Errorf("%w: give --build-id or --obj, not both", ErrUsage)
	case *id != "":
		t.object = idPrefix + *id
	}
	t.Options = t.Options.WithDebugDirs(*roots...)
	return true, nil
}

// parseRequest splits at the last space, because pprof does not quote its paths.
func (t *llvmSymbolizer) parseRequest(line string) request {
	r := request{command: "CODE", module: t.object, place: line}
	if word, rest, _ := strings.Cut(line, " "); word == "CODE" || word == "DATA" || word == "FRAME" {
		r.command, r.place, r.fromSanitizer = word, strings.TrimSpace(rest), strings.HasPrefix(rest, `"`)
	}
	if space := strings.LastIndexAny(r.place, " \t"); space >= 0 {
		r.module, r.place = strings.TrimPrefix(strings.TrimSpace(r.place[:space]), "FILE:"), r.place[space+1:]
		if n := len(r.module); n >= 2 && r.module[0] == r.module[n-1] && strings.ContainsRune(`"'`, rune(r.module[0])) {
			r.module = r.module[1 : n-1]
		}
	} else if r.module == "" {
		r.module, r.place = r.place, ""
	}
	return r
}

func (t *llvmSymbolizer) binaryFor(ctx context.Context, req request) *module {
	key, _ := access.Abs(req.module) // without a working folder, opening says so
	if t.binaries[key] == nil {
		t.binaries[key] = t.openModule(ctx, req)
	}
	return t.binaries[key]
}

func (t *llvmSymbolizer) openModule(ctx context.Context, req request) *module {
	if digits, byID := strings.CutPrefix(req.module, idPrefix); byID {
		return newModule(t.openID(ctx, digits))
	}
	// Sanitizers name a slice of a fat file as path:arch.
	path, arch, _ := strings.Cut(req.module, ":")
	if !strings.HasPrefix(arch, "x86_64") && !strings.HasPrefix(arch, "arm") || strings.ContainsAny(arch, "/.") {
		path, arch = req.module, t.arch
	}
	return t.open(ctx, symbolizer.Target{Path: path, Arch: arch}, req.fromSanitizer)
}

func (t *llvmSymbolizer) openID(ctx context.Context, digits string) (*symbolizer.Binary, error) {
	id, err := hex.DecodeString(digits)
	if err != nil {
		return nil, err
	}
	return t.engine.OpenID(ctx, symbolizer.BuildID(id))
}

func (t *llvmSymbolizer) find(ctx context.Context, req request) reply {
	r := reply{request: req}
	if r.place == "" {
		return r
	}
	at, err := strconv.ParseUint(r.place, 0, 64)
	r.address, r.known = at, err == nil
	b := t.binaryFor(ctx, req)
	if b.err != nil {
		t.complain(r.module, b.err)
		if unreadable(b, r.module) != nil {
			r.err = b.err
		}
		return r
	}
	at -= t.adjust
	framesAt := t.framesAsked
	if !r.known {
		if at, err = b.resolve(symbolSpec(r.place)); err != nil {
			return reply{request: req}
		}
		r.address, r.known, framesAt = asAsked(b, at), true, t.frames
	}
	switch r.command {
	case "DATA":
		r.variable, _ = b.VariableAt(at) // a miss is blank
	case "CODE":
		r.frames = t.foldInlines(framesAt(b, r.module, at))
	}
	return r
}

// foldInlines leaves one frame, under --no-inlines. It has the innermost line, and
// the outermost name except in GNU's style.
func (t *llvmSymbolizer) foldInlines(frames []symbolizer.Frame) []symbolizer.Frame {
	if t.inlines || len(frames) <= 1 {
		return frames
	}
	if t.style != "GNU" {
		outer := frames[len(frames)-1]
		frames[0].Name, frames[0].Function = outer.Name, outer.Function
	}
	return frames[:1]
}
