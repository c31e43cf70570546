package standin

import (
	"fmt"
	"strings"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func (t *llvmSymbolizer) appendReply(out []byte, r *reply) []byte {
	t.replies++
	if t.style != styleJSON {
		return t.appendText(out, r)
	}
	if t.flags.NArg() == 0 {
		out = t.appendJSON(out, r)
		return append(out, '\n')
	}

	// Addresses given as arguments make one array.
	if t.replies == 1 {
		out = append(out, '[')
	}
	out = t.appendJSON(out, r)
	if t.replies < t.flags.NArg() {
		return append(out, ',')
	}
	return append(out, "]\n"...)
}

func (t *llvmSymbolizer) appendText(out []byte, r *reply) []byte {
	if t.addresses && r.hasAddress {
		out = names.AppendHex(out, r.address)
		out = t.appendSeparator(out, ": ")
	}
	switch r.command {
	case commandData:
		v := r.variable
		out = fmt.Appendf(out, "%s\n%d %d\n??:?\n", textField(t.variableName(v)), v.Start, v.End-v.Start)
	case commandFrame:
		out = append(out, "??\n"...)
	default:
		out = t.appendTextFrames(out, r.framesOrBlank())
	}
	if t.style == styleLLVM {
		out = append(out, '\n')
	}
	return out
}

func (t *llvmSymbolizer) appendTextFrames(out []byte, frames []symbolizer.Frame) []byte {
	locationFormat := "%s:%d:0\n"
	switch {
	case t.verbose:
		locationFormat = "  Filename: %s\n  Line: %d\n  Column: 0\n"
	case t.style == styleGNU:
		locationFormat = "%s:%d\n"
	}
	for i := range frames {
		f := &frames[i]
		if t.functions != noNames {
			if i > 0 && t.pretty {
				out = append(out, inlinedBy...)
			}
			out = append(out, textField(t.frameName(f))...)
			out = t.appendSeparator(out, " at ")
		}
		out = fmt.Appendf(out, locationFormat, textField(t.fileName(f)), f.Line)
	}
	return out
}

// The forms of a JSON reply after its address, with keys in alphabetical order as LLVM has them.
// Package encoding/json would let through characters that control a terminal, such as U+009B and U+202E.
const (
	jsonError  = `"Error":{"Message":"%s"},"ModuleName":"%s"}`
	jsonData   = `"Data":{"Name":"%s","Size":"%#x","Start":"%#x"},"ModuleName":"%s"}`
	jsonLocals = `"Frame":[],"ModuleName":"%s"}`
	jsonCode   = `"ModuleName":"%s","Symbol":[`
	jsonFrame  = `{"Column":0,"Discriminator":0,"FileName":"%s","FunctionName":"%s","Line":%d,` +
		`"StartAddress":"","StartFileName":"","StartLine":0}`
)

func (t *llvmSymbolizer) appendJSON(out []byte, r *reply) []byte {
	out = append(out, '{')
	if r.hasAddress {
		out = fmt.Appendf(out, `"Address":"%#x",`, r.address)
	}
	moduleName := names.JSON(r.moduleName())
	switch {
	case r.err != nil:
		return fmt.Appendf(out, jsonError, names.JSON(r.err.Error()), moduleName)
	case r.command == commandData:
		v := r.variable
		return fmt.Appendf(out, jsonData, names.JSON(t.variableName(v)), v.End-v.Start, v.Start, moduleName)
	case r.command == commandFrame:
		return fmt.Appendf(out, jsonLocals, moduleName)
	}
	out = fmt.Appendf(out, jsonCode, moduleName)
	for i, f := range r.framesOrBlank() {
		if i > 0 {
			out = append(out, ',')
		}
		out = fmt.Appendf(out, jsonFrame, names.JSON(t.fileName(&f)), names.JSON(t.frameName(&f)), f.Line)
	}
	return append(out, "]}"...)
}

func (t *llvmSymbolizer) frameName(f *symbolizer.Frame) string {
	switch t.functions {
	case noNames:
		return ""
	case shortNames:
		return names.Short(f.Name)
	}
	return t.functionName(f)
}

func (t *llvmSymbolizer) variableName(v symbolizer.Symbol) string {
	if t.demangle {
		return names.Demangle(v.Name)
	}
	return v.Name
}

// moduleName spells a build ID as LLVM does: in capitals, without its prefix.
func (r *reply) moduleName() string {
	if id, byID := strings.CutPrefix(r.module, buildIDPrefix); byID {
		return strings.ToUpper(id)
	}
	return r.module
}

// framesOrBlank gives a miss the one blank frame that LLVM prints for it.
func (r *reply) framesOrBlank() []symbolizer.Frame {
	if len(r.frames) == 0 {
		return []symbolizer.Frame{{}}
	}
	return r.frames
}
