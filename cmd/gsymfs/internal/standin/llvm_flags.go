package standin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// The values of --output-style.
const (
	styleLLVM = "LLVM"
	styleGNU  = "GNU"
	styleJSON = "JSON"
)

// The values of --functions.
const (
	linkageNames = "linkage"
	shortNames   = "short"
	noNames      = "none"
)

// The values of --color.
const (
	colorAlways = "always"
	colorAuto   = "auto"
	colorNever  = "never"
)

// A dialect is one of the two names that LLVM's program runs under, and the defaults that go with it.
type dialect struct {
	name              string
	hexAddresses      bool // even without 0x
	style, functions  string
	demangle, inlines bool
}

var (
	symbolizerDialect = dialect{name: "llvm-symbolizer", style: styleLLVM, functions: linkageNames, demangle: true, inlines: true}
	addr2lineDialect  = dialect{name: "llvm-addr2line", hexAddresses: true, style: styleGNU, functions: noNames}
)

var llvmAliases = map[string]string{"exe": "obj", "inlining": "inlines", "print-address": "addresses"}

func (t *llvmSymbolizer) parseFlags(args []string) (done bool, err error) {
	t.flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(llvmAliases[name], name))
	})
	t.flags.StringVarP(&t.defaultModule, "obj", "e", "", "the binary for every request")
	buildID := t.flags.String("build-id", "", "the same, by build ID")
	t.defineRequestFlags()
	t.defineSearchFlags()
	t.defineOutputFlags()
	t.defineIgnoredFlags()

	args, err = expandArgFiles(slices.Concat(splitWords(t.FirstFlags), args))
	if err != nil {
		return true, err
	}
	done, err = t.parse(withDoubleDashes(t.flags, args))
	if done {
		return true, err
	}
	t.style = strings.ToUpper(t.style)
	switch {
	case !slices.Contains([]string{styleLLVM, styleGNU, styleJSON}, t.style):
		return true, fmt.Errorf("%w: --output-style must be LLVM, GNU or JSON", ErrUsage)
	case !slices.Contains([]string{linkageNames, shortNames, noNames}, t.functions):
		return true, fmt.Errorf("%w: --functions must be linkage, short or none", ErrUsage)
	case !slices.Contains([]string{colorAlways, colorAuto, colorNever}, t.color):
		return true, fmt.Errorf("%w: --color must be always, auto or never", ErrUsage)
	case *buildID != "" && t.defaultModule != "":
		return true, fmt.Errorf("%w: give --build-id or --obj, not both", ErrUsage)
	}
	if *buildID != "" {
		t.defaultModule = buildIDPrefix + *buildID
	}
	return false, nil
}

func (t *llvmSymbolizer) defineRequestFlags() {
	flags := t.flags
	flags.StringVar(&t.defaultArch, "default-arch", "", "the slice of a fat Mach-O file")
	flags.Uint64Var(&t.adjustVMA, "adjust-vma", 0, "subtract this from each address")
	flags.BoolVar(&t.relativeAddress, "relative-address", false, "count addresses in a PE file from its image base")
	flags.BoolVar(&t.filterMarkup, "filter-markup", false, "copy standard input, replacing its symbolizer markup")
}

func (t *llvmSymbolizer) defineSearchFlags() {
	flags := t.flags
	// The engine searches all three kinds of place in the same ways, and checks what it finds.
	addDebugDir := func(path string) error {
		if path != "" {
			t.Options = t.Options.WithDebugDirs(path)
		}
		return nil
	}
	flags.Func("debug-file-directory", "another `folder` to look for debug files in", addDebugDir)
	flags.Func("fallback-debug-path", "another `folder` to look for debug files in", addDebugDir)
	flags.Func("dsym-hint", "a dSYM `bundle` to look for debug files in", addDebugDir)
	flags.StringVar(&t.Options.DWP, "dwp", "", "the package of split DWARF to try first")
	flags.StringArrayVar(&t.gsymDirs, "gsym-file-directory", nil, "a `folder` that may have NAME.gsym for a binary")
	flags.BoolVar(&t.disableGSYM, "disable-gsym", false, "do not look in those folders")

	allServers := slices.Concat(t.Options.Debuginfod, t.DebuginfodURLs)
	assignFlag(flags, "debuginfod", &t.Options.Debuginfod, allServers, "download missing debug files from the servers in DEBUGINFOD_URLS")
	assignFlag(flags, "no-debuginfod", &t.Options.Debuginfod, nil, "download nothing")
}

func (t *llvmSymbolizer) defineOutputFlags() {
	flags := t.flags
	// These come in pairs, of which the last one given wins.
	flags.BoolVarP(&t.demangle, "demangle", "C", t.dialect.demangle, "demangle names")
	assignFlag(flags, "no-demangle", &t.demangle, false, "the opposite of --demangle")
	flags.BoolVarP(&t.inlines, "inlines", "i", t.dialect.inlines, "print inlined frames")
	assignFlag(flags, "no-inlines", &t.inlines, false, "the opposite of --inlines")
	assignFlag(flags, "relativenames", &t.paths, relativePaths, "print file names from the folder that they were compiled in")

	flags.StringVarP(&t.functions, "functions", "f", t.dialect.functions, "which names to print: linkage, short or none")
	flags.Lookup("functions").NoOptDefVal = linkageNames
	flags.StringVar(&t.style, "output-style", t.dialect.style, "LLVM, GNU or JSON")
	flags.StringVar(&t.color, "color", colorAuto, "whether --filter-markup prints in color: always, auto or never")
	flags.Lookup("color").NoOptDefVal = colorAlways
	flags.BoolVar(&t.verbose, "verbose", false, "print each field on a line")
	flags.IntVar(&t.contextLines, "print-source-context-lines", 0, "print this many lines of source around each frame's")
	flags.BoolVar(&t.skipLineZero, "skip-line-zero", false, "give code of no line the line before it, marked as approximate")
}

func (t *llvmSymbolizer) defineIgnoredFlags() {
	flags := t.flags
	flags.Uint64("cache-size", 0, "ignored: LLVM's bound on the binaries in its memory")
	flags.Bool("dia", false, "ignored: it chooses a reader of PDB files on Windows")
	flags.Bool("untag-addresses", false, "ignored: symbols' addresses are taken as they are")
	flags.Bool("no-untag-addresses", false, "ignored")
}

// assignFlag defines a flag that sets a variable to a fixed value.
func assignFlag[T any](flags *pflag.FlagSet, name string, variable *T, value T, usage string) {
	flags.BoolFunc(name, usage, assign(variable, value))
}

func assign[T any](variable *T, value T) func(string) error {
	return func(given string) error {
		if given != "true" { // --debuginfod=false must not turn the servers on
			return errors.New("it takes no value")
		}
		*variable = value
		return nil
	}
}

// withDoubleDashes rewrites the long flags that have one dash, as pprof's
// -demangle=false does. LLVM allows that, and pflag would read a bundle of letters.
func withDoubleDashes(flags *pflag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		rest, isFlag := strings.CutPrefix(arg, "-")
		name, _, _ := strings.Cut(rest, "=")
		if isFlag && flags.Lookup(name) != nil {
			args[i] = "-" + arg
		}
	}
	return args
}
