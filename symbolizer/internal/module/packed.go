package module

import (
	"encoding/binary"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// packedExtents are some extents of one source file, by address, in about ten bytes each.
// Each is five uvarints: the steps in function and start from the last, size, line and name.
type packedExtents struct {
	data  []byte
	count int
}

// each visits the extents, which have no File, with the numbers of their functions.
func (p packedExtents) each(visit func(function int, e gsym.Extent)) {
	var function int
	var e gsym.Extent
	c := cursor.New(p.data, binary.LittleEndian)
	for range p.count {
		function += int(c.ULEB())
		e.Start += c.ULEB()
		e.End = e.Start + c.ULEB()
		e.Line = uint32(c.ULEB())
		e.Name = gsym.StringID(c.ULEB())
		visit(function, e)
	}
}

// An extentPacker packs extents in parts, so that a large file's are never copied to make room.
type extentPacker struct {
	full     []packedExtents
	last     packedExtents
	function int    // of the last extent in last
	start    uint64 // the same
}

func (p *extentPacker) add(function int, e *gsym.Extent) {
	const partSize, longest = 4 << 10, 5 * binary.MaxVarintLen64
	if len(p.last.data) > partSize-longest {
		*p = extentPacker{full: p.parts(), last: packedExtents{data: make([]byte, 0, partSize)}}
	}
	data := binary.AppendUvarint(p.last.data, uint64(function-p.function))
	data = binary.AppendUvarint(data, e.Start-p.start)
	data = binary.AppendUvarint(data, e.Size())
	data = binary.AppendUvarint(data, uint64(e.Line))
	p.last.data = binary.AppendUvarint(data, uint64(e.Name))
	p.last.count++
	p.function = function
	p.start = e.Start
}

func (p *extentPacker) parts() []packedExtents {
	if p.last.count == 0 {
		return p.full
	}
	return append(p.full, p.last)
}
