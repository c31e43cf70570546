package object

import (
	"bytes"
	"encoding/binary"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A coffEntry is an entry of an object file's symbol table.
type coffEntry struct {
	name      []byte // the field, which may point to the name
	value     uint64
	section   *coffSection // nil if it is not defined in one
	kind      uint16
	class     uint8
	auxiliary uint64 // how many entries after it belong to it
}

func (o *coffFile) entry(index uint64) coffEntry {
	c := cursor.At(o.table, index*o.symbolSize(), o.Order)
	e := coffEntry{name: c.Bytes(8), value: uint64(c.U32())}
	if number := c.Uint(o.sectionNumberSize); number-1 < uint64(len(o.headers)) {
		e.section = &o.headers[number-1]
	}
	e.kind, e.class, e.auxiliary = c.U16(), c.U8(), uint64(c.U8())
	return e
}

func (o *coffFile) nameOf(e *coffEntry) []byte {
	if binary.LittleEndian.Uint32(e.name) == 0 {
		return cString(o.strings, uint64(binary.LittleEndian.Uint32(e.name[4:])))
	}
	return cString(e.name, 0)
}

// symbols returns only those of code, since nothing else has been given an address.
func (o *coffFile) symbols(*Program) (symbols []Symbol, err error) {
	for i := uint64(0); i < o.symbolCount; i++ {
		e := o.entry(i)
		i += e.auxiliary
		if e.section == nil || !e.section.isCode() || e.value >= e.section.size {
			continue
		}
		s, ok := o.coffSymbol(o.nameOf(&e), e.section.base+e.value, e.kind, e.class, true)
		// MSVC's labels inside a function, such as $LN3, would cut it short.
		if ok && (s.Kind == Function || s.Name[0] != '$') {
			symbols = append(symbols, s)
		}
	}
	return symbols, nil
}

// coffSymbol interprets a symbol of an object file or a PE file. It reports false for one that names no code or data.
func (f *File) coffSymbol(name []byte, address uint64, kind uint16, class uint8, inCode bool) (Symbol, bool) {
	const classExternal, classStatic, typeFunction = 2, 3, 0x20
	s := Symbol{Name: f.withoutPrefix(name), Address: address, Kind: Data}
	switch {
	case kind == typeFunction:
		s.Kind = Function
		s.Address &^= f.ModeBit()
	case inCode:
		s.Kind = Label
	}
	if class == classStatic {
		s.Binding = Local
	}
	namesSection := len(s.Name) == 0 || s.Name[0] == '.'
	return s, !namesSection && (class == classExternal || class == classStatic)
}

// withoutPrefix drops the underscore that 32-bit x86 puts before the name of a symbol.
func (f *File) withoutPrefix(name []byte) []byte {
	if f.Arch != "i386" {
		return name
	}
	return bytes.TrimPrefix(name, []byte("_"))
}
