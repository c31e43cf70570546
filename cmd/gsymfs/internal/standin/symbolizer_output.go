package standin

import (
	"fmt"
	"strings"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func (t *llvmSymbolizer) nameOf(f *symbolizer.Frame) string {
	switch t.functions {
	case "none":
		return ""
	case "short":
		return names.Short(f.Name)
	}
	return t.functionOf(f)
}

func (t *llvmSymbolizer) variableName(r *reply) string {
	if t.demangle {
		return names.Demangle(r.variable.Name)
	}
	return r.variable.Name
}

// framesOrBlank gives a miss the one blank frame that LLVM prints for it.
func (r *reply) framesOrBlank() []symbolizer.Frame {
	if len(r.frames) == 0 {
		return []symbolizer.Frame{{}}
	}
	return r.frames
}

func (t *llvmSymbolizer) appendText(out []byte, r *reply) []byte {
	afterAddress, afterName := "\n", "\n"
	if t.pretty && !t.verbose {
		afterAddress, afterName = ": ", " at "
	}
	if t.addresses && r.known {
		out = fmt.Appendf(out, "%#x%s", r.address, afterAddress)
	}
	switch r.command {
	case "DATA":
		out = fmt.Appendf(out, "%s\n%d %d\n??:?\n", orUnknown(t.variableName(r)), r.variable.Start, r.variable.End-r.variable.Start)
	case "FRAME":
		out = append(out, "??\n"...)
	default:
		for i, f := range r.framesOrBlank() {
			if t.functions != "none" {
				if i > 0 && t.pretty {
					out = append(out, " (inlined by) "...)
				}
				out = append(append(out, orUnknown(t.nameOf(&f))...), afterName...)
			}
			layout := "%s:%d:0\n"
			if t.verbose {
				layout = "  Filename: %s\n  Line: %d\n  Column: 0\n"
			} else if t.style == "GNU" {
				layout = "%s:%d\n"
			}
			out = fmt.Appendf(out, layout, orUnknown(t.fileOf(&f)), f.Line)
		}
	}
	if t.style == "LLVM" {
		out = append(out, '\n')
	}
	return out
}

// appendJSON writes keys in alphabetical order, as LLVM does.
func (t *llvmSymbolizer) appendJSON(out []byte, r *reply) []byte {
	if out = append(out, '{'); r.known {
		out = fmt.Appendf(out, `"Address":"%#x",`, r.address)
	}
	name := r.module
	if id, byID := strings.CutPrefix(name, idPrefix); byID {
		name = strings.ToUpper(id)
	}
	moduleName := `"ModuleName":"` + names.JSON(name) + `"`
	switch {
	case r.err != nil:
		return fmt.Appendf(out, `"Error":{"Message":"%s"},%s}`, names.JSON(r.err.Error()), moduleName)
	case r.command == "DATA":
		return fmt.Appendf(out, `"Data":{"Name":"%s","Size":"%#x","Start":"%#x"},%s}`,
			names.JSON(t.variableName(r)), r.variable.End-r.variable.Start, r.variable.Start, moduleName)
	case r.command == "FRAME":
		return fmt.Appendf(out, `"Frame":[],%s}`, moduleName)
	}
	out = append(append(out, moduleName...), `,"Symbol":[`...)
	for i, f := range r.framesOrBlank() {
		if i > 0 {
			out = append(out, ',')
		}
		out = fmt.Appendf(out, `{"Column":0,"Discriminator":0,"FileName":"%s","FunctionName":"%s","Line":%d,"StartAddress":"","StartFileName":"","StartLine":0}`,
			names.JSON(t.fileOf(&f)), names.JSON(t.nameOf(&f)), f.Line)
	}
	return append(out, "]}"...)
}
