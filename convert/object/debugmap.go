package object

import (
	"debug/macho"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A MapEntry is what a Mach-O binary's debug map says of one object file. The
// linkers of Mach-O leave DWARF in those files, and only note where their functions went.
type MapEntry struct {
	Path      string // as the linker saw it
	Member    string // if Path is an archive
	Time      int64  // of the object's last change, in Unix seconds; 0 in a reproducible build
	Functions []LinkedFunction
}

// A LinkedFunction is a symbol of an object file, and its code in the binary.
type LinkedFunction struct {
	Name string // as it is stored
	gsym.Range
}

// String names the object as a linker does.
func (e *MapEntry) String() string {
	if e.Member == "" {
		return e.Path
	}
	return e.Path + "(" + e.Member + ")"
}

// DebugMap returns the entries that have code. There are none unless f is a Mach-O binary that was not stripped of them.
func (f *File) DebugMap() []MapEntry {
	const stabFunction, stabSource, stabObject = 0x24, 0x64, 0x66 // N_FUN, N_SO and N_OSO
	m, isMachO := f.container.(*machoFile)
	if !isMachO || f.Relocatable || f.DebugOnly {
		return nil
	}
	var (
		entries []MapEntry
		entry   MapEntry
		fn      LinkedFunction
	)
	endEntry := func() {
		if entry.Path != "" && len(entry.Functions) > 0 {
			entries = append(entries, entry)
		}
		entry, fn = MapEntry{}, LinkedFunction{}
	}
	nameOf := m.storedNames()
	for i, stab := range m.rawSymbols() {
		switch {
		case stab.Type == stabSource:
			endEntry()
		case stab.Type == stabObject:
			endEntry()
			entry.Path, entry.Member = splitMember(nameOf(i))
			entry.Time = int64(stab.Value)
		case stab.Type == stabFunction && stab.Name != "":
			fn = LinkedFunction{Name: nameOf(i), Range: gsym.Range{Start: stab.Value &^ f.ModeBit()}}
		case stab.Type == stabFunction: // the second of a pair has the size
			fn.End = fn.Start + stab.Value
			if fn.Name != "" && !fn.Empty() {
				entry.Functions = append(entry.Functions, fn)
			}
			fn = LinkedFunction{}
		}
	}
	endEntry()
	return entries
}

// splitMember takes "lib.a(x.o)" apart. Either name may have parentheses of its own.
func splitMember(name string) (path, member string) {
	if !strings.HasSuffix(name, ")") {
		return name, ""
	}
	depth := 0
	for i := len(name) - 1; i > 0; i-- {
		switch name[i] {
		case ')':
			depth++
		case '(':
			depth--
		}
		if depth == 0 {
			return name[:i], name[i+1 : len(name)-1]
		}
	}
	return name, ""
}

func (m *machoFile) rawSymbols() []macho.Symbol {
	if m.headers.Symtab == nil {
		return nil
	}
	return m.headers.Symtab.Syms
}

// storedNames returns a function that gives the name of each of the rawSymbols.
// debug/macho takes an underscore off any name with a dot, such as the path _build/main.o.
func (m *machoFile) storedNames() func(i int) string {
	var command []byte
	if m.headers.Symtab != nil {
		command = m.headers.Symtab.Raw()
	}
	c := cursor.At(command, 8, m.Order)
	symbolsAt, _, namesAt, namesSize := c.U32(), c.U32(), c.U32(), c.U32()
	names, _ := m.slice("", uint64(namesAt), uint64(namesSize)) // debug/macho has read them
	return func(i int) string {
		entry := cursor.At(m.data, uint64(symbolsAt)+uint64(i*(8+m.AddressSize)), m.Order)
		return string(cString(names, uint64(entry.U32())))
	}
}
