package standin

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

type symbolizer struct {
	*tool
	object, arch, functions, style string
	verbose                        bool
	adjust                         uint64
}

// A request is one line of input.
type request struct {
	command string // CODE, DATA or FRAME
	module  string // a path, or BUILDID: and hex digits
	place   string // an address, or a symbol and an offset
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
	t := &symbolizer{tool: newTool(env, "llvm-symbolizer")}
	if proceed, err := t.parseFlags(args); !proceed {
		return err
	}
	if t.object != "" {
		b := t.openModule(ctx, t.object)
		b.Release()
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
	flags.Bool("no-debuginfod", false, "ignored: only GSYMFS_DEBUGINFOD turns it on")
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
		if root, err = filepath.Abs(root); err != nil {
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
		r.command, r.place = word, strings.TrimSpace(rest)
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

func (t *symbolizer) openModule(ctx context.Context, name string) *resolve.Binary {
	digits, byID := strings.CutPrefix(name, idPrefix)
	if !byID {
		// Sanitizers name a slice of a fat file as path:arch.
		if path, arch, ok := strings.Cut(name, ":"); ok && (strings.HasPrefix(arch, "x86_64") || strings.HasPrefix(arch, "arm")) && !strings.ContainsAny(arch, "/.") {
			return t.open(ctx, path, arch)
		}
		return t.open(ctx, name, t.arch)
	}
	id, err := hex.DecodeString(digits)
	if err == nil {
		var b *resolve.Binary
		if b, err = t.Resolver.OpenID(ctx, object.ID(id)); b != nil {
			return b
		}
	}
	return &resolve.Binary{Err: cmp.Or(err, errors.New("no debug folder has a file with this build ID"))}
}

func (t *symbolizer) find(ctx context.Context, req request) reply {
	r := reply{request: req}
	if r.place == "" {
		return r
	}
	at, err := strconv.ParseUint(r.place, 0, 64)
	r.address, r.known = at, err == nil
	b := t.openModule(ctx, r.module)
	defer b.Release()
	if b.Err != nil {
		if t.complain(r.module, b.Err); unreadable(b, r.module) != nil {
			r.err = b.Err
		}
		return r
	}
	if at -= t.adjust; !r.known {
		if at, err = b.Address(symbolSpec(r.place), resolve.Mode{}); err != nil {
			return reply{request: req}
		}
		r.address, r.known = at, true
	}
	switch r.command {
	case "DATA":
		r.variable, _ = b.Module.Variable(at)
	case "CODE":
		if r.frames = t.frames(b, r.module, at); !t.inlines && len(r.frames) > 1 {
			// LLVM pairs the outermost name with the innermost line.
			outer := r.frames[len(r.frames)-1]
			outer.File, outer.Line = r.frames[0].File, r.frames[0].Line
			r.frames = append(r.frames[:0], outer)
		}
	}
	return r
}
