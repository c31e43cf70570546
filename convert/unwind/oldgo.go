package unwind

import (
	"strings"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/internal/pclntab"
)

// isOldGo reports whether the binary has Go's code and a table that cannot be read, as that of Go before 1.18 cannot.
func (t *Table) isOldGo() bool {
	return t.goTable() == nil && (t.binary.Has(".gopclntab") || t.binary.Has(".note.go.buildid"))
}

// oldGoRow adds what Go's .debug_frame leaves out, which is known by a function's name. With no name, no step is safe.
func (t *Table) oldGoRow(arch *Arch, rules *dwarf.FrameRow, address uint64) (row, error) {
	for _, symbol := range t.symbols() {
		if address-symbol.Address >= symbol.Size {
			continue
		}
		frame := pclntab.FrameNamed(strings.TrimSuffix(string(symbol.Name), ".abi0"))
		if frame == (pclntab.Frame{}) {
			return row{FrameRow: rules}, nil
		}
		frame.Size = rules.CFA.Offset - arch.entryRow().CFA.Offset
		return arch.goRow(frame), nil
	}
	return row{}, ErrNoTable
}
