package object

import (
	"bytes"
	"debug/macho"
	"fmt"

	"github.com/gsymfs/gsymfs/internal/cursor"
	"github.com/gsymfs/gsymfs/internal/span"
)

// An object file has no ID, so this file compares its code with the binary's.

// findFunctions returns where an object file has some functions of a binary. It fails if any differs in size or code.
func (m *machoFile) findFunctions(binary *File, functions []LinkedFunction) ([]uint64, error) {
	symbols, bounds := m.codeSymbols()
	rewritable := m.rewritable()
	addresses := make([]uint64, len(functions))
	for i, fn := range functions {
		start, defined := symbols[fn.Name]
		own := span.Range{Start: start, End: start + fn.Size()}
		switch {
		case !defined:
			return nil, fmt.Errorf("it lacks %s", fn.Name)
		case !bounds[own.End] || own.Empty():
			return nil, fmt.Errorf("its %s has another size", fn.Name)
		case !sameCode(m.CodeAt(start), binary.CodeAt(fn.Start), own, rewritable):
			return nil, fmt.Errorf("its %s has other code", fn.Name)
		}
		addresses[i] = start
	}
	return addresses, nil
}

// codeSymbols returns the addresses of symbols by name, and those at which a linker may end a function.
func (m *machoFile) codeSymbols() (symbols map[string]uint64, bounds map[uint64]bool) {
	symbols, bounds = map[string]uint64{}, map[uint64]bool{}
	code := span.Set(m.CodeRanges())
	nameOf := m.storedNames()
	for i, s := range m.rawSymbols() {
		if s.Type&symbolStab == 0 && s.Type&symbolType == symbolInSection && code.Contains(s.Value) {
			symbols[nameOf(i)] = s.Value
			bounds[s.Value] = true
		}
	}
	for _, section := range m.Code {
		bounds[section.End] = true
	}
	return symbols, bounds
}

// sameCode compares the code of a function before and after linking. Its range in the object is own.
func sameCode(before, after []byte, own span.Range, rewritable span.Set) bool {
	if uint64(min(len(before), len(after))) < own.Size() {
		return false
	}
	for fixed := range rewritable.Gaps(own) {
		from, to := fixed.Start-own.Start, fixed.End-own.Start
		if !bytes.Equal(before[from:to], after[from:to]) {
			return false
		}
	}
	return true
}

// rewritable returns the code of an object file that a linker may change.
func (m *machoFile) rewritable() span.Set {
	// On x86 it may also change the opcode before a field, as when a load from the GOT becomes lea.
	var opcodeSize uint64
	if m.headers.Cpu == macho.CpuAmd64 || m.headers.Cpu == macho.Cpu386 {
		opcodeSize = 2
	}
	fields := m.hintedInstructions()
	for _, section := range m.Code {
		for _, r := range m.headers.Sections[section.Index].Relocs {
			field := section.Start + uint64(r.Addr)
			fields = append(fields, span.Range{Start: field - min(field, opcodeSize), End: field + max(4, uint64(1)<<r.Len)})
		}
	}
	return span.NewSet(fields)
}

// hintedInstructions returns those that arm64's optimization hints let a linker replace. Some have no relocation.
func (m *machoFile) hintedInstructions() (instructions []span.Range) {
	for c := cursor.New(m.hints, m.Order); c.Len() > 0; {
		_, count := c.ULEBPair() // after the kind of hint
		for range c.Count(count, 1) {
			address := c.ULEB()
			instructions = append(instructions, span.Range{Start: address, End: address + 4})
		}
	}
	return instructions
}
