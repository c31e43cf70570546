// Package standin speaks the command lines and pipe protocols of GNU addr2line
// and llvm-symbolizer, so that perf, pprof, the sanitizers and the kernel's
// scripts get their answers from gsymfs.
//
// Those clients block on each reply, and some die if the tool does. So every
// request is answered, at once, and a bad one is answered as a miss.
package standin

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/names"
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
	// DebuginfodURLs are the servers that the tool's own flag asks for.
	DebuginfodURLs []string
}

// A tool is what the two stand-ins share.
type tool struct {
	Env
	name     string
	engine   *symbolizer.Symbolizer // nil until start
	flags    *pflag.FlagSet
	answer   symbolizer.Answer
	reported map[string]bool

	addresses, basenames, demangle, inlines, pretty bool
}

func newTool(env Env, name string) *tool {
	t := &tool{Env: env, name: name, flags: pflag.NewFlagSet(name, pflag.ContinueOnError), reported: map[string]bool{}}
	t.flags.SetOutput(io.Discard)
	t.flags.BoolVarP(&t.addresses, "addresses", "a", false, "print each address before its frames")
	t.flags.BoolVarP(&t.basenames, "basenames", "s", false, "print file names without their folders")
	t.flags.BoolVarP(&t.pretty, "pretty-print", "p", false, "print each frame on one line")
	return t
}

// parse reads the flags. It returns false if there is nothing more to do.
func (t *tool) parse(args []string, versionLetter string) (proceed bool, err error) {
	version := t.flags.BoolP("version", versionLetter, false, "print the version")
	switch err := t.flags.Parse(args); {
	case errors.Is(err, pflag.ErrHelp):
		_, err = fmt.Fprintf(t.Out, "Usage: %s [FLAG...] [ADDRESS...]\n\ngsymfs's stand-in. Without addresses, it reads them from standard input.\n\n%s", t.name, t.flags.FlagUsages())
		return false, err
	case err != nil:
		return false, fmt.Errorf("%w: %w", ErrUsage, err)
	case *version:
		_, err = fmt.Fprintf(t.Out, "%s (gsymfs) %s\n", t.name, t.Version)
		return false, err
	}
	return true, nil
}

// start makes the engine, once the flags have had their say. The caller closes it.
func (t *tool) start() (err error) {
	t.engine, err = symbolizer.New(t.Options)
	return err
}

// serve replies to each argument, or else to each line of input.
func (t *tool) serve(reply func(out []byte, request string) []byte) error {
	out := bufio.NewWriter(t.Out) // keeps its first error for Flush
	for _, request := range t.flags.Args() {
		_, _ = out.Write(reply(out.AvailableBuffer(), request))
	}
	for in := bufio.NewReader(flushingReader{t.In, out}); t.flags.NArg() == 0; {
		line, err := in.ReadString('\n')
		if line != "" {
			_, _ = out.Write(reply(out.AvailableBuffer(), strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))))
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return out.Flush()
}

// complain writes a message, once however many requests run into it.
func (t *tool) complain(path string, err error) {
	if text := names.Text(fmt.Sprintf("%s: %s: %v", t.name, path, err)); !t.reported[text] {
		t.reported[text] = true
		fmt.Fprintln(t.Err, text)
	}
}

// symbolSpec reads "main" or "main+0x13". Both tools take the offset as C does, decimal without 0x.
func symbolSpec(text string) symbolizer.Address {
	if plus := strings.LastIndexByte(text, '+'); plus > 0 {
		if offset, err := strconv.ParseUint(text[plus+1:], 0, 64); err == nil {
			return symbolizer.Address{Function: text[:plus], Value: offset}
		}
	}
	return symbolizer.Address{Function: text}
}

// frames returns the frames at a link-time address, or none. They last until the next call.
func (t *tool) frames(b *module, path string, at uint64) []symbolizer.Frame {
	err := b.err
	if err == nil {
		err = b.LookupInto(&t.answer, at)
	}
	if err == nil {
		return t.answer.Frames
	}
	if !errors.Is(err, symbolizer.ErrNotFound) {
		t.complain(path, err)
	}
	return nil
}

// framesAsked is frames for an address in a request. Every section of a
// relocatable file starts at 0, and the real tools take the first in the file that is large enough.
func (t *tool) framesAsked(b *module, path string, at uint64) []symbolizer.Frame {
	if !b.info.Relocatable {
		return t.frames(b, path, at)
	}
	var first *object.CodeSection
	for i := range b.info.Code {
		section := &b.info.Code[i]
		if at < section.Range().Size() && (first == nil || section.Index < first.Index) {
			first = section
		}
	}
	if first == nil {
		return nil
	}
	return t.framesInSection(b, path, *first, at)
}

func (t *tool) framesInSection(b *module, path string, section object.CodeSection, offset uint64) []symbolizer.Frame {
	if offset >= section.Range().Size() {
		return nil
	}
	return t.frames(b, path, section.Start+offset)
}

// asAsked returns a link-time address as a request would give it.
func asAsked(b *module, at uint64) uint64 {
	for _, section := range b.info.Code {
		if b.info.Relocatable && section.Range().Contains(at) {
			return at - section.Start
		}
	}
	return at
}

func (t *tool) functionOf(f *symbolizer.Frame) string {
	if t.demangle {
		return f.Function
	}
	return f.Name
}

func (t *tool) fileOf(f *symbolizer.Frame) string {
	if t.basenames {
		return f.File[strings.LastIndexByte(f.File, '/')+1:]
	}
	return f.File
}

func orUnknown(s string) string { return cmp.Or(names.Text(s), "??") }
