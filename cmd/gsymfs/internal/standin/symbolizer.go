package standin

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

type symbolizer struct {
	*tool
	object, arch, functions, style string
	verbose                        bool
	adjust                         uint64

	// binaries holds what each name first led to. As with the real tool, one build
	// answers for the whole run: the program that asks goes on running the old one.
	binaries  map[string]*resolve.Binary
	downloads []*os.File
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
	frames   []module.Frame
	variable module.Symbol
}

const idPrefix = "BUILDID:"

// Symbolizer runs the stand-in for llvm-symbolizer.
func Symbolizer(ctx context.Context, env Env, args []string) error {
	t := &symbolizer{tool: newTool(env, "llvm-symbolizer"), binaries: map[string]*resolve.Binary{}}
	if proceed, err := t.parseFlags(args); !proceed {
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

func (t *symbolizer) close() {
	for _, b := range t.binaries {
		b.Release()
	}
	for _, download := range t.downloads {
		_ = download.Close() // read-only by now
	}
}

func (t *symbolizer) parseFlags(args []string) (proceed bool, err error) {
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
	flags.BoolFunc("debuginfod", "download missing debug files from the servers in DEBUGINFOD_URLS", func(string) error { return t.UseDebuginfod() })
	flags.BoolFunc("no-debuginfod", "download nothing", func(string) error { t.Resolver.Debuginfod = nil; return nil })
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
	for _, root := range *roots {
		if root, err = access.Real(root); err != nil {
			return false, err
		}
		t.Resolver.Roots = append(t.Resolver.Roots, root)
	}
	return true, nil
}

// parseRequest splits at the last space, because pprof does not quote its paths.
func (t *symbolizer) parseRequest(line string) request {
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

func (t *symbolizer) binaryFor(ctx context.Context, req request) *resolve.Binary {
	key, _ := access.Abs(req.module) // without a working folder, opening says so
	if t.binaries[key] == nil {
		t.binaries[key] = t.openModule(ctx, req)
	}
	return t.binaries[key]
}

func (t *symbolizer) openModule(ctx context.Context, req request) *resolve.Binary {
	if digits, byID := strings.CutPrefix(req.module, idPrefix); byID {
		b, err := t.openID(ctx, digits)
		return cmp.Or(b, &resolve.Binary{Err: err})
	}
	// Sanitizers name a slice of a fat file as path:arch.
	path, arch, _ := strings.Cut(req.module, ":")
	if !strings.HasPrefix(arch, "x86_64") && !strings.HasPrefix(arch, "arm") || strings.ContainsAny(arch, "/.") {
		path, arch = req.module, t.arch
	}
	if req.fromSanitizer {
		return t.openForParent(ctx, path, arch)
	}
	return t.open(ctx, path, arch)
}

func (t *symbolizer) openID(ctx context.Context, digits string) (*resolve.Binary, error) {
	id, err := hex.DecodeString(digits)
	if err != nil {
		return nil, err
	}
	b, err := t.Resolver.OpenID(ctx, object.ID(id))
	switch {
	case b != nil || err != nil:
		return b, err
	case t.Resolver.Debuginfod == nil:
		return nil, errors.New("no debug folder has a file with this build ID")
	}
	download, err := t.Resolver.Debuginfod.Fetch(ctx, object.ID(id))
	if err != nil {
		return nil, fmt.Errorf("no debug folder or server has a file with this build ID: %w", err)
	}
	// The resolver goes by the path, so no other download may get this descriptor.
	t.downloads = append(t.downloads, download)
	return t.open(ctx, fmt.Sprintf("/proc/self/fd/%d", download.Fd()), ""), nil
}

func (t *symbolizer) find(ctx context.Context, req request) reply {
	r := reply{request: req}
	if r.place == "" {
		return r
	}
	at, err := strconv.ParseUint(r.place, 0, 64)
	r.address, r.known = at, err == nil
	b := t.binaryFor(ctx, req)
	if b.Err != nil {
		t.complain(r.module, b.Err)
		if unreadable(b, r.module) != nil {
			r.err = b.Err
		}
		return r
	}
	at -= t.adjust
	framesAt := t.framesAsked
	if !r.known {
		if at, err = b.Address(symbolSpec(r.place), resolve.Mode{}); err != nil {
			return reply{request: req}
		}
		r.address, r.known, framesAt = asAsked(b, at), true, t.frames
	}
	switch r.command {
	case "DATA":
		r.variable, _ = b.Module.Variable(at)
	case "CODE":
		r.frames = t.foldInlines(framesAt(b, r.module, at))
	}
	return r
}

// foldInlines leaves one frame, under --no-inlines. It has the innermost line, and
// the outermost name except in GNU's style.
func (t *symbolizer) foldInlines(frames []module.Frame) []module.Frame {
	if t.inlines || len(frames) <= 1 {
		return frames
	}
	if t.style != "GNU" {
		outer := frames[len(frames)-1]
		frames[0].Name, frames[0].Function = outer.Name, outer.Function
	}
	return frames[:1]
}
