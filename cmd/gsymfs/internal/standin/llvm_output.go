package standin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func (t *llvmSymbolizer) appendReply(out []byte, r *reply) []byte {
	if t.style != styleJSON {
		return t.appendText(out, r)
	}
	out = t.appendJSON(out, r, "")
	return append(out, '\n')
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
		out = t.appendTextFrames(out, r.stack)
	}
	if t.style == styleLLVM {
		out = append(out, '\n')
	}
	return out
}

func (t *llvmSymbolizer) appendTextFrames(out []byte, s stack) []byte {
	beforeFile, beforeLine, column, approximate := "", ":", ":0", " (approximate)"
	switch {
	case t.verbose:
		beforeFile, beforeLine, column, approximate = "  Filename: ", "\n  Line: ", "\n  Column: 0", "\n  Approximate: true"
	case t.style == styleGNU:
		column = ""
	}
	frames := s.framesOrBlank()
	for i := range frames {
		f := &frames[i]
		if t.functions != noNames {
			if i > 0 && t.pretty {
				out = append(out, inlinedBy...)
			}
			out = append(out, s.text(t.frameName(f))...)
			out = t.appendSeparator(out, " at ")
		}
		out = append(out, beforeFile...)
		out = append(out, s.text(t.fileName(f))...)
		out = append(out, beforeLine...)
		out = strconv.AppendInt(out, int64(f.Line), 10)
		out = append(out, column...)
		if i == 0 && s.approximate {
			out = append(out, approximate...)
		}
		out = append(out, '\n')
		if t.contextLines > 0 && !t.verbose {
			out = t.appendContext(out, f)
		}
	}
	return out
}

// The forms of a JSON reply after its address, with keys in alphabetical order as LLVM has them.
// Package encoding/json would let through characters that control a terminal, such as U+009B and U+202E.
const (
	jsonError  = `"Error":{"Message":"%s"},"ModuleName":"%s"}`
	jsonData   = `"Data":{"Name":"%s","Size":"%#x","Start":"%#x"},"ModuleName":"%s"}`
	jsonLocals = `"Frame":[],"ModuleName":"%s"}`
)

const jsonIndent = "  "

// appendJSON appends one object. Under --pretty-print, each of its lines but the first starts with the margin.
func (t *llvmSymbolizer) appendJSON(out []byte, r *reply, margin string) []byte {
	if !t.pretty {
		return t.appendCompactJSON(out, r)
	}
	indented := bytes.NewBuffer(out)
	_ = json.Indent(indented, t.appendCompactJSON(nil, r), margin, jsonIndent) // the text is valid
	return indented.Bytes()
}

func (t *llvmSymbolizer) appendCompactJSON(out []byte, r *reply) []byte {
	out = append(out, '{')
	if r.hasAddress {
		out = append(out, `"Address":"`...)
		out = names.AppendHex(out, r.address)
		out = append(out, `",`...)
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
	out = append(out, `"ModuleName":"`...)
	out = append(out, moduleName...)
	out = append(out, `","Symbol":[`...)
	out = t.appendJSONFrames(out, r.stack)
	return append(out, "]}"...)
}

// appendJSONFrames does without package fmt, which would take longer than the lookup.
func (t *llvmSymbolizer) appendJSONFrames(out []byte, s stack) []byte {
	frames := s.framesOrBlank()
	for i := range frames {
		f := &frames[i]
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, '{')
		if i == 0 && s.approximate {
			out = append(out, `"Approximate":true,`...)
		}
		out = append(out, `"Column":0,"Discriminator":0,"FileName":"`...)
		out = append(out, s.json(t.fileName(f))...)
		out = append(out, `","FunctionName":"`...)
		out = append(out, s.json(t.frameName(f))...)
		out = append(out, `","Line":`...)
		out = strconv.AppendInt(out, int64(f.Line), 10)
		if t.contextLines > 0 {
			out = t.appendJSONContext(out, f)
		}
		out = append(out, `,"StartAddress":"","StartFileName":"","StartLine":0}`...)
	}
	return out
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
func (s stack) framesOrBlank() []symbolizer.Frame {
	if len(s.frames) == 0 {
		return []symbolizer.Frame{{}}
	}
	return s.frames
}
