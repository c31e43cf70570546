package pdb

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/gsymfs/gsymfs/convert/internal/codeview"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// With link-time code generation, MSVC inlines functions of other modules. A site then has
// an index into its module's imports, which gives another module and an ID that is local to
// that. The other module's exports give the ID in the IPI stream.

// An importList is the local IDs that a module takes from one other.
type importList struct {
	module uint32 // the offset of its name in the strings
	ids    []byte // of four bytes each
}

func readImports(subsections []byte) (imports []importList, err error) {
	err = codeview.EachSubsection(subsections, func(kind codeview.SubsectionKind, c *cursor.Cursor) {
		for kind == codeview.ImportsSubsection && c.Len() > 0 {
			imports = append(imports, importList{module: c.U32(), ids: c.Bytes(4 * uint64(c.U32()))})
		}
	})
	return imports, err
}

// exports holds what all modules export, and reads each one's at the first need.
type exports struct {
	strings []byte
	byName  func() map[string][]exportTable // in lower case, since imports spell a name in another
	byPlace sync.Map                        // the same, by the offset of a name in the strings
}

// An exportTable returns the IDs in the IPI stream by a module's local ones.
type exportTable func() map[uint32]uint32

func newExports(modules []module, strings []byte) *exports {
	byName := func() map[string][]exportTable {
		tables := make(map[string][]exportTable, len(modules))
		for i := range modules {
			name := string(bytes.ToLower(modules[i].name))
			tables[name] = append(tables[name], sync.OnceValue(modules[i].readExports))
		}
		return tables
	}
	return &exports{strings: strings, byName: sync.OnceValue(byName)}
}

// readExports returns none if the module is damaged, which its own conversion reports.
func (m *module) readExports() map[uint32]uint32 {
	ids := map[uint32]uint32{}
	subsections := read(m.stream, m.subsections.offset, m.subsections.size)
	err := codeview.EachSubsection(subsections.Rest(), func(kind codeview.SubsectionKind, c *cursor.Cursor) {
		for kind == codeview.ExportsSubsection && c.Len() > 0 {
			local := c.U32()
			ids[local] = c.U32()
		}
	})
	if err != nil {
		return nil
	}
	return ids
}

// translate returns the ID in the IPI stream for that in a module's site, or 0.
func (e *exports) translate(id uint32, imports []importList) uint32 {
	const isImported, indexBits = 1 << 31, 20
	if id&isImported == 0 {
		return id
	}
	list, index := int(id&^isImported>>indexBits), int(id&(1<<indexBits-1))
	if list >= len(imports) || 4*index >= len(imports[list].ids) {
		return 0
	}
	local := binary.LittleEndian.Uint32(imports[list].ids[4*index:])
	// Two libraries can each have a module of that name.
	var found uint32
	for _, table := range e.named(imports[list].module) {
		global, ok := table()[local]
		if ok && found != 0 && global != found {
			return 0
		}
		if ok {
			found = global
		}
	}
	return found
}

// named returns the tables of the modules whose name is at an offset into the strings.
func (e *exports) named(offset uint32) []exportTable {
	if tables, ok := e.byPlace.Load(offset); ok {
		return tables.([]exportTable)
	}
	tables := e.byName()[string(bytes.ToLower(codeview.StringAt(e.strings, offset)))]
	e.byPlace.Store(offset, tables)
	return tables
}
