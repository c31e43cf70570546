package codeview

import (
	"bytes"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// The kinds of type record that a function's name is made from.
const (
	lfClass      = 0x1504
	lfStructure  = 0x1505
	lfUnion      = 0x1506
	lfEnum       = 0x1507
	lfPrecomp    = 0x1509
	lfInterface  = 0x1519
	lfFuncID     = 0x1601
	lfMFuncID    = 0x1602
	lfSubstrList = 0x1604
	lfStringID   = 0x1605
	lfClass2     = 0x1608
	lfStructure2 = 0x1609
	lfUnion2     = 0x160a
	lfInterface2 = 0x160b
)

// FirstIndex is the number of the first type record. Those below stand for built-in types.
const FirstIndex = 0x1000

// Types is a sequence of type records, which refer to one another by number. A PDB
// has one of types and one of IDs, and an object file has both in one.
type Types struct {
	data    []byte
	offsets []uint32
}

// NewTypes indexes the records up to the first that is damaged.
func NewTypes(data []byte) *Types {
	t := &Types{data: data}
	for rest := data; ; {
		record, after, ok := CutRecord(rest)
		// The records of a precompiled header are in another file, and take up numbers here.
		if !ok || record.Kind == lfPrecomp {
			return t
		}
		t.offsets = append(t.offsets, uint32(len(data)-len(rest)))
		rest = after
	}
}

// Len returns the number of records.
func (t *Types) Len() int { return len(t.offsets) }

// record returns the zero Record for a number that has none.
func (t *Types) record(index uint32) Record {
	if uint64(index-FirstIndex) >= uint64(len(t.offsets)) {
		return Record{}
	}
	record, _, _ := CutRecord(t.data[t.offsets[index-FirstIndex]:])
	return record
}

// FunctionName returns the qualified name of the function with an ID, or nil if any part
// of it is missing. Only a method needs the types, which are far larger than the IDs.
func (t *Types) FunctionName(id uint32, types func() *Types) []byte {
	record := t.record(id)
	c := record.At(0)
	parent := c.U32()
	c.Skip(4) // the function's type
	name := c.CString()

	var scope []byte
	switch {
	case record.Kind == lfFuncID && parent == 0:
		return name
	case record.Kind == lfFuncID:
		scope = t.text(parent)
	case record.Kind == lfMFuncID:
		scope = className(types().record(parent))
	}
	if len(scope) == 0 || len(name) == 0 {
		return nil
	}
	// MSVC spells these out only where the function is not inlined.
	switch string(name) {
	case "{ctor}":
		name = unqualified(scope)
	case "{dtor}":
		name = append([]byte("~"), unqualified(scope)...)
	}
	return bytes.Join([][]byte{scope, name}, []byte("::"))
}

// text returns a string, which if it is long starts with a list of others.
func (t *Types) text(id uint32) []byte {
	const longest = 1 << 20
	list, last := t.substring(id)
	if list == 0 {
		return last
	}
	record := t.record(list)
	if record.Kind != lfSubstrList {
		return nil
	}
	var text []byte
	c := record.At(0)
	for range c.Count(uint64(c.U32()), 4) {
		nested, part := t.substring(c.U32())
		if nested != 0 || part == nil || len(text) > longest {
			return nil
		}
		text = append(text, part...)
	}
	if c.Err() != nil {
		return nil
	}
	return append(text, last...)
}

func (t *Types) substring(id uint32) (list uint32, text []byte) {
	record := t.record(id)
	if record.Kind != lfStringID {
		return 0, nil
	}
	c := record.At(0)
	return c.U32(), c.CString()
}

// className returns the qualified name of a type that can have methods, or nil.
func className(record Record) []byte {
	var fixed uint64 // the bytes before the numbers that come before the name
	var numbers int
	switch record.Kind {
	case lfClass, lfStructure, lfInterface:
		fixed, numbers = 16, 1
	case lfUnion:
		fixed, numbers = 8, 1
	case lfEnum:
		fixed, numbers = 12, 0
	case lfClass2, lfStructure2, lfInterface2:
		fixed, numbers = 16, 2
	case lfUnion2:
		fixed, numbers = 8, 2
	default:
		return nil
	}
	c := record.At(fixed)
	for range numbers {
		skipNumber(&c)
	}
	return c.CString()
}

// skipNumber passes over a numeric leaf: a small number, or the kind of one that follows.
func skipNumber(c *cursor.Cursor) {
	const char, short, ushort, long, ulong, quad, uquad = 0x8000, 0x8001, 0x8002, 0x8003, 0x8004, 0x8009, 0x800a
	switch kind := c.U16(); {
	case kind < char:
	case kind == char:
		c.Skip(1)
	case kind == short, kind == ushort:
		c.Skip(2)
	case kind == long, kind == ulong:
		c.Skip(4)
	case kind == quad, kind == uquad:
		c.Skip(8)
	default:
		c.Failf("numeric leaf %#x is not an integer", kind)
	}
}

// unqualified returns what follows the last :: outside template arguments.
func unqualified(name []byte) []byte {
	depth := 0
	for i := len(name) - 1; i > 0; i-- {
		switch {
		case name[i] == '>':
			depth++
		case name[i] == '<':
			depth--
		case depth == 0 && name[i] == ':' && name[i-1] == ':':
			return name[i+1:]
		}
	}
	return name
}
