package fs

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// The layouts in this file are an interface, which docs/tree.md states.

func renderAnswer(b *symbolizer.Binary, f form, subject uint64) ([]byte, error) {
	switch f {
	case functionForm:
		return b.FunctionTable(int(subject))
	case inlinedForm:
		return b.InlinedTable(int(subject))
	case sourceForm:
		return b.SourceTable(int(subject))
	}
	var a symbolizer.Answer
	if err := b.LookupInto(&a, subject); err != nil {
		return nil, err
	}
	const usualLine = 160
	if f == jsonForm {
		return a.AppendJSON(make([]byte, 0, 2*usualLine*len(a.Frames))), nil
	}
	return a.AppendLines(make([]byte, 0, usualLine*len(a.Frames)), nil), nil
}

// knownSize returns the length of what renderAnswer would, if that is known without it.
func knownSize(b *symbolizer.Binary, f form, subject uint64) (int64, bool) {
	switch f {
	case functionForm:
		return b.FunctionTableSize(int(subject))
	case inlinedForm:
		return b.InlinedTableSize(int(subject))
	case sourceForm:
		size, err := b.SourceTableSize(int(subject))
		return size, err == nil // to render it meets the same error
	}
	return 0, false
}

func renderInfo(b *symbolizer.Binary) []byte {
	info := b.Info()
	out := appendInfo(nil, info)
	for _, kind := range []symbolizer.Address{{FileOffset: true}, {Relative: true}} {
		_, err := kind.In(&info.Description)
		switch {
		case errors.Is(err, symbolizer.ErrNoSegments) && info.SeeksLoadable():
			out = appendField(out, "warning", "offsets into the file can be looked up only if the source has the loadable binary too")
		case errors.Is(err, symbolizer.ErrNoSegments) || errors.Is(err, symbolizer.ErrNoImageStart):
			out = appendField(out, "warning", err.Error())
		}
	}
	if info.Format.IsSymbolFile() {
		out = appendField(out, "warning", "its addresses count from 0, because a symbol file does not say where its binary's image starts")
	}
	return out
}

func renderFailure(failure *symbolizer.Error) []byte {
	return appendField(appendInfo(nil, failure.Info), "error", failure.Err.Error())
}

func renderArchiveFault(fault *symbolizer.ArchiveError) []byte {
	return appendField(appendField(nil, "path", fault.Path), "error", fault.Reason)
}

func appendInfo(out []byte, info *symbolizer.Info) []byte {
	out = appendField(out, "path", info.Target.Path)
	out = appendField(out, "build-id", info.ID.String())
	out = appendField(out, "arch", info.Arch)
	if info.HasImageStart {
		out = appendField(out, "image-start", fmt.Sprintf("%#x", info.ImageStart))
	}
	if info.Functions > 0 {
		out = appendField(out, "functions", strconv.Itoa(info.Functions))
	}
	out = appendField(out, "debug", info.DebugFiles...)
	out = appendField(out, "missing", info.Missing...)
	if info.Relocatable {
		for _, section := range info.Code {
			out = fmt.Appendf(out, "section\t%s\t%#x\n", names.Text(section.Name), section.Start)
		}
	}
	return appendField(out, "warning", info.Warnings...)
}

func renderCoreInfo(info symbolizer.CoreInfo, modules []symbolizer.ModuleFiles, warnings []string) []byte {
	out := appendField(nil, "path", info.Path)
	out = appendField(out, "arch", info.Arch)
	out = appendField(out, "pid", strconv.Itoa(info.PID))
	out = appendField(out, "signal", info.Signal)
	out = appendField(out, "threads", strconv.Itoa(info.Threads))
	for _, m := range modules {
		out = fmt.Appendf(out, "module\t%#x\t%s\t%s\t%s\n",
			m.Start, cmp.Or(m.ID.String(), "-"), names.Text(cmp.Or(m.Path, "??")), names.Text(cmp.Or(m.Binary, "missing")))
		out = appendField(out, "debug", m.DebugFiles...)
	}
	return appendField(out, "warning", warnings...)
}

// appendField appends a line for each value that is not empty.
func appendField(out []byte, key string, values ...string) []byte {
	for _, value := range values {
		if value != "" {
			out = fmt.Appendf(out, "%s\t%s\n", key, names.Text(value))
		}
	}
	return out
}
