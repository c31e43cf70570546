// Package standin speaks the command lines and pipe protocols of GNU addr2line,
// llvm-symbolizer and llvm-addr2line, so that perf, pprof, the sanitizers and the
// kernel's scripts get their answers from gsymfs.
//
// Those clients block on each reply, and some die if the tool does. So every
// request is answered, at once, and a bad one is answered as a miss.
package standin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// ErrUsage marks a mistake on the command line.
var ErrUsage = errors.New("wrong usage")

// Env is what a stand-in runs in.
type Env struct {
	Options  symbolizer.Options // to which the tool's own flags add
	In       io.Reader
	Out, Err io.Writer
	Version  string
	// DebuginfodURLs are the servers that llvm-symbolizer's --debuginfod turns on.
	DebuginfodURLs []string
	// FirstFlags is the value of LLVM_SYMBOLIZER_OPTS or LLVM_ADDR2LINE_OPTS, which the arguments override.
	FirstFlags string
}

// A tool is what the stand-ins share.
type tool struct {
	Env
	name   string
	flags  *pflag.FlagSet
	engine *symbolizer.Symbolizer // nil until the flags are parsed, since they add to its options

	addresses, demangle, inlines, pretty bool
	paths                                pathStyle
	wantsHelp, wantsVersion              bool
}

func newTool(env Env, name string) *tool {
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	t := &tool{Env: env, name: name, flags: flags}
	flags.BoolVarP(&t.addresses, "addresses", "a", false, "print each address before its frames")
	flags.BoolFuncP("basenames", "s", "print file names without their folders", assign(&t.paths, baseNames))
	flags.BoolVarP(&t.pretty, "pretty-print", "p", false, "print each frame on one line")
	flags.BoolVarP(&t.wantsHelp, "help", "h", false, "print this help")
	flags.BoolVarP(&t.wantsVersion, "version", "v", false, "print the version")
	return t
}

const helpFormat = `Usage: %s [FLAG...] [ADDRESS...]

gsymfs's stand-in. Without addresses, it reads them from standard input.
@FILE stands for the words in that file.

%s`

// parse reads the flags. It is done after an error, or once it has printed the help or the version.
func (t *tool) parse(args []string) (done bool, err error) {
	err = t.flags.Parse(args)
	switch {
	case err != nil:
		return true, fmt.Errorf("%w: %w", ErrUsage, err)
	case t.wantsHelp:
		_, err = fmt.Fprintf(t.Out, helpFormat, t.name, t.flags.FlagUsages())
		return true, err
	case t.wantsVersion:
		_, err = fmt.Fprintf(t.Out, "%s (gsymfs) %s\n", t.name, t.Version)
		return true, err
	}
	return false, nil
}

// open opens a binary. A sanitizer asks about its own process, which is our parent,
// and starts us only at its first report. Its file may have been rebuilt by then.
func (t *tool) open(ctx context.Context, target symbolizer.Target, forSanitizer bool) *module {
	if forSanitizer {
		return newModule(t.engine.OpenRunning(ctx, os.Getppid(), target))
	}
	return newModule(t.engine.Open(ctx, target))
}
