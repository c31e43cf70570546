package standin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// gnuFlags are the real tool's long flags, which may be abbreviated. No two start alike.
var gnuFlags = []string{
	"addresses", "basenames", "demangle", "exe", "functions", "help", "inlines",
	"no-recurse-limit", "pretty-print", "recurse-limit", "section", "target", "version",
}

// demanglingStyles are the values of --demangle. A name shows its own style, so all but the first mean the same.
var demanglingStyles = []string{"none", "auto", "gnu-v3", "java", "gnat", "dlang", "rust"}

func (t *addr2line) parseFlags(args []string) (done bool, err error) {
	flags := t.flags
	flags.SetNormalizeFunc(unabbreviate)
	flags.StringVarP(&t.target.Path, "exe", "e", "a.out", "the binary")
	flags.StringVar(&t.target.Arch, "arch", "", "the slice of a fat Mach-O file")
	flags.BoolVarP(&t.functions, "functions", "f", false, "print function names")
	flags.BoolVarP(&t.inlines, "inlines", "i", false, "print the frames around an inlined function too")
	flags.StringVarP(&t.sectionName, "section", "j", "", "take addresses as offsets into a section")
	style := flags.StringP("demangle", "C", "none", "demangle names")
	flags.Lookup("demangle").NoOptDefVal = "auto"
	flags.StringP("target", "b", "", "ignored: the format is recognised")
	flags.BoolP("recurse-limit", "R", false, "ignored")
	flags.BoolP("no-recurse-limit", "r", false, "ignored")

	// The real tool takes these two in either case.
	flags.BoolVarP(&t.wantsHelp, "H", "H", false, "")
	flags.BoolVarP(&t.wantsVersion, "V", "V", false, "")
	flags.Lookup("H").Hidden = true
	flags.Lookup("V").Hidden = true

	done, err = t.parse(args)
	if done {
		return true, err
	}
	if !slices.Contains(demanglingStyles, *style) {
		return true, fmt.Errorf("%w: --demangle must be one of %s", ErrUsage, strings.Join(demanglingStyles, ", "))
	}
	t.demangle = *style != "none"
	return false, nil
}

// unabbreviate takes any start of a flag's name for the whole, as getopt_long does.
func unabbreviate(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	synonyms := map[string]string{"recursion-limit": "recurse-limit", "no-recursion-limit": "no-recurse-limit"}
	name = cmp.Or(synonyms[name], name)
	for _, whole := range gnuFlags {
		if strings.HasPrefix(whole, name) {
			return pflag.NormalizedName(whole)
		}
	}
	return pflag.NormalizedName(name)
}
