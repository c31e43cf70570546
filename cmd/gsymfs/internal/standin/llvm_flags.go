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

func (t *llvmSymbolizer) parseFlags(args []string) (done bool, err error) {
	flags := t.flags
	aliases := map[string]string{"exe": "obj", "inlining": "inlines", "print-address": "addresses"}
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(aliases[name], name))
	})

	flags.StringVarP(&t.defaultModule, "obj", "e", "", "the binary for every request")
	buildID := flags.String("build-id", "", "the same, by build ID")
	debugDirs := flags.StringArray("debug-file-directory", nil, "another folder to look for debug files in")
	flags.StringVar(&t.defaultArch, "default-arch", "", "the slice of a fat Mach-O file")
	flags.Uint64Var(&t.adjustVMA, "adjust-vma", 0, "subtract this from each address")
	flags.Uint64("cache-size", 0, "ignored: LLVM's bound on the binaries in its memory")

	// These come in pairs, of which the last one given wins.
	allServers := slices.Concat(t.Options.Debuginfod, t.DebuginfodURLs)
	assignFlag(flags, "debuginfod", &t.Options.Debuginfod, allServers, "download missing debug files from the servers in DEBUGINFOD_URLS")
	assignFlag(flags, "no-debuginfod", &t.Options.Debuginfod, nil, "download nothing")
	flags.BoolVarP(&t.demangle, "demangle", "C", true, "demangle names")
	assignFlag(flags, "no-demangle", &t.demangle, false, "the opposite of --demangle")
	flags.BoolVarP(&t.inlines, "inlines", "i", true, "print inlined frames")
	assignFlag(flags, "no-inlines", &t.inlines, false, "the opposite of --inlines")

	flags.StringVarP(&t.functions, "functions", "f", linkageNames, "which names to print: linkage, short or none")
	flags.Lookup("functions").NoOptDefVal = linkageNames
	flags.StringVar(&t.style, "output-style", styleLLVM, "LLVM, GNU or JSON")
	flags.BoolVar(&t.verbose, "verbose", false, "print each field on a line")

	done, err = t.parse(withDoubleDashes(flags, args), "v")
	if done {
		return true, err
	}
	t.style = strings.ToUpper(t.style)
	switch {
	case !slices.Contains([]string{styleLLVM, styleGNU, styleJSON}, t.style):
		return true, fmt.Errorf("%w: --output-style must be LLVM, GNU or JSON", ErrUsage)
	case !slices.Contains([]string{linkageNames, shortNames, noNames}, t.functions):
		return true, fmt.Errorf("%w: --functions must be linkage, short or none", ErrUsage)
	case *buildID != "" && t.defaultModule != "":
		return true, fmt.Errorf("%w: give --build-id or --obj, not both", ErrUsage)
	}
	if *buildID != "" {
		t.defaultModule = buildIDPrefix + *buildID
	}
	t.Options = t.Options.WithDebugDirs(*debugDirs...)
	return false, nil
}

// assignFlag defines a flag that sets a variable to a fixed value.
func assignFlag[T any](flags *pflag.FlagSet, name string, variable *T, value T, usage string) {
	flags.BoolFunc(name, usage, func(given string) error {
		if given != "true" { // --debuginfod=false must not turn the servers on
			return errors.New("it takes no value")
		}
		*variable = value
		return nil
	})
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
