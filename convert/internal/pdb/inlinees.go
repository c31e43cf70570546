package pdb

import (
	"sync"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/convert/internal/codeview"
	"github.com/gsymfs/gsymfs/convert/internal/msf"
	"github.com/gsymfs/gsymfs/gsym"
)

// inlinees names the functions that were inlined. It reads each stream at the first need.
type inlinees struct {
	builder    *gsym.Builder
	ids, types func() *codeview.Types
	names      func() []atomic.Uint32 // each a StringID, for the record in ids at that place
}

func newInlinees(streams *msf.File, builder *gsym.Builder) *inlinees {
	n := &inlinees{builder: builder}
	n.ids = sync.OnceValue(func() *codeview.Types { return readTypes(streams.Stream(ipiStream)) })
	n.types = sync.OnceValue(func() *codeview.Types { return readTypes(streams.Stream(tpiStream)) })
	n.names = sync.OnceValue(func() []atomic.Uint32 { return make([]atomic.Uint32, n.ids().Len()) })
	return n
}

// readTypes returns no records from a stream that is damaged, which then costs only names.
func readTypes(stream msf.Stream) *codeview.Types {
	const fieldsAt, fieldsSize = 4, 16
	header := read(stream, fieldsAt, fieldsSize)
	headerSize, first := header.U32(), header.U32()
	header.Skip(4) // the index after the last
	records := read(stream, uint64(headerSize), uint64(header.U32()))
	if first != codeview.FirstIndex {
		return codeview.NewTypes(nil)
	}
	return codeview.NewTypes(records.Rest())
}

// name returns the name of the function with an ID in the IPI stream, or 0.
func (n *inlinees) name(id uint32) gsym.StringID {
	names := n.names()
	if uint64(id-codeview.FirstIndex) >= uint64(len(names)) {
		return 0
	}
	known := &names[id-codeview.FirstIndex]
	name := gsym.StringID(known.Load())
	if name == 0 {
		name = n.builder.String(n.ids().FunctionName(id, n.types))
		known.Store(uint32(name))
	}
	return name
}
