package testbin

import (
	"encoding/binary"
	"slices"
)

// goSections says where the sections of [Model.Pclntab] are loaded.
var goSections = map[string]uint64{".gopclntab": 0x1000000, ".go.func": 0x2000000, ".go.module": 0x3000000}

type pclntabWriter struct {
	names, values, trees *section
}

// Pclntab returns the Model as the tables of Go's runtime, for [Model.ELF]. Go
// takes the line of a call from an instruction of the caller, so those lines
// differ from the Model's, and a caller with no code of its own loses its calls.
func (m *Model) Pclntab() []NamedSection {
	blank := func() *section { return &section{Encoding: m.Encoding} }
	w := pclntabWriter{names: blank().text(""), values: blank().bytes(0), trees: blank()}
	units, paths := blank(), blank()
	for _, path := range modelFiles {
		units.uint(4, paths.len())
		paths.text(path)
	}
	functions := m.live()
	index, records := blank(), blank()
	for _, fn := range functions {
		index.uint(4, fn.Ranges[0][0]-ModelBase).uint(4, uint64(8*len(functions)+4)+records.len())
		w.function(records, fn)
	}
	index.uint(4, m.End()-ModelBase).bytes(records.data...)

	table := blank().uint(4, 0xfffffff1).bytes(0, 0, 1, byte(m.AddressSize)).address(uint64(len(functions))).address(0).address(0)
	parts, namesAt := blank(), uint64(8+8*m.AddressSize)
	for _, part := range []*section{w.names, units, paths, w.values, index} {
		table.address(namesAt + parts.len())
		parts.bytes(part.data...)
	}
	module := blank()
	for _, word := range [...]uint64{
		0: goSections[".gopclntab"], 1: goSections[".gopclntab"] + namesAt, 21: m.End(), 22: ModelBase, 40: goSections[".go.func"],
	} {
		module.address(word)
	}
	return []NamedSection{{".gopclntab", table.bytes(parts.data...).data}, {".go.func", w.trees.data}, {".go.module", module.data}}
}

func (w *pclntabWriter) name(callee int) uint64 {
	at := w.names.len()
	w.names.text("main." + plainName(callee))
	return at
}

// function writes a runtime._func.
func (w *pclntabWriter) function(out *section, fn *Call) {
	start, size := fn.Ranges[0][0], fn.Ranges[0][1]-fn.Ranges[0][0]
	files, lines, calls := make([]int, size), make([]int, size), make([]int, size)
	for i := range size {
		file, line := lineAt(fn, start+i)
		files[i], lines[i], calls[i] = file, int(line), -1
	}
	tree, count := w.trees.len(), 0
	var inline func(caller *Call, index int)
	inline = func(caller *Call, index int) {
		// The caller keeps its first byte, as the site of its calls.
		site := slices.Index(calls, index)
		for _, call := range caller.Inner {
			for _, r := range call.Ranges {
				for i := max(int(r[0]-start), site+1); i < int(r[1]-start); i++ {
					calls[i] = count
				}
			}
			w.trees.uint(4, 0).uint(4, w.name(call.Callee)).uint(4, uint64(site)).uint(4, 0)
			count++
			if slices.Contains(calls, count-1) {
				inline(call, count-1)
			}
		}
	}
	inline(fn, -1)

	const tables, data = 3, 4 // the last of each is for inlining
	out.uint(4, start-ModelBase).uint(4, w.name(fn.Callee)).bytes(make([]byte, 12)...)
	out.uint(4, w.table(files)).uint(4, w.table(lines)).uint(4, tables).bytes(make([]byte, 11)...).bytes(data)
	out.uint(8, 0).uint(4, w.table(calls)).bytes(make([]byte, 12)...).uint(4, tree)
}

// table writes a value for each byte of code, as runs, and returns its offset.
func (w *pclntabWriter) table(values []int) uint64 {
	at, previous := w.values.len(), -1
	for len(values) > 0 {
		run := 1
		for run < len(values) && values[run] == values[0] {
			run++
		}
		w.values.bytes(binary.AppendVarint(nil, int64(values[0]-previous))...).uleb(uint64(run))
		previous, values = values[0], values[run:]
	}
	w.values.bytes(0)
	return at
}
