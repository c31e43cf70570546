package gsym

import (
	"encoding/binary"
	"iter"
)

// A draft is a chunk's payload with the Builder's own string and file numbers,
// and marks that say where they are. Final numbers exist only after the sort,
// and with the marks they can be put in without decoding the chunk.
type draft struct {
	data  []byte
	marks []byte // the distance from each marked position to the next, as uvarints
	last  int    // the last marked position
}

func (d *draft) reset() { d.data, d.marks, d.last = d.data[:0], d.marks[:0], 0 }

// mark notes that a number is about to be appended.
func (d *draft) mark() {
	d.marks = binary.AppendUvarint(d.marks, uint64(len(d.data)-d.last))
	d.last = len(d.data)
}

func (d *draft) uleb(v uint64) { d.data = binary.AppendUvarint(d.data, v) }

// positions yields the marked positions.
func (d draft) positions() iter.Seq[int] {
	return func(yield func(int) bool) {
		at := 0
		for pos := 0; pos < len(d.marks); {
			var step uint64
			step, pos = uleb(d.marks, pos)
			at += int(step)
			if !yield(at) {
				return
			}
		}
	}
}

// A body packs a function's two drafts into one allocation. A mark in the lines
// is at a file number; one in the inlines is at a name, which a file follows.
type body struct {
	bytes []byte
	ends  [3]uint32
}

func newBody(lines, inlines *draft) body {
	var b body
	b.bytes = make([]byte, 0, len(lines.data)+len(lines.marks)+len(inlines.data)+len(inlines.marks))
	for i, part := range [...][]byte{lines.data, lines.marks, inlines.data} {
		b.bytes = append(b.bytes, part...)
		b.ends[i] = uint32(len(b.bytes))
	}
	b.bytes = append(b.bytes, inlines.marks...)
	return b
}

func (b *body) lines() draft {
	return draft{data: b.bytes[:b.ends[0]], marks: b.bytes[b.ends[0]:b.ends[1]]}
}

func (b *body) inlines() draft {
	return draft{data: b.bytes[b.ends[1]:b.ends[2]], marks: b.bytes[b.ends[2]:]}
}
