package gsym

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"math"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A Reader answers questions from the bytes of a GSYM file.
type Reader struct {
	header   Header
	version  int
	width    offsetWidth
	count    int // of functions
	numFiles int

	addresses []byte
	offsets   []byte
	files     []byte
	strings   []byte
	records   []byte // what the offsets count from
}

// Header returns the file's header. Its UUID may be a view of the file.
func (r *Reader) Header() Header { return r.header }

// Version returns the version of the format that the file is in: 1 or 2.
func (r *Reader) Version() int { return r.version }

// Len returns the number of functions. They are numbered from 0 by address.
func (r *Reader) Len() int { return r.count }

// NumFiles returns one more than the highest [FileID].
func (r *Reader) NumFiles() int { return r.numFiles }

// Start returns the first address of function i.
func (r *Reader) Start(i int) uint64 {
	h := &r.header
	switch h.AddressWidth {
	case 1:
		return h.Base + uint64(r.addresses[i])
	case 2:
		return h.Base + uint64(h.Order.Uint16(r.addresses[2*i:]))
	case 4:
		return h.Base + uint64(h.Order.Uint32(r.addresses[4*i:]))
	default:
		return h.Base + h.Order.Uint64(r.addresses[8*i:])
	}
}

// Bytes returns a string as a view of the file. It is empty for an unknown ID.
func (r *Reader) Bytes(id StringID) []byte {
	if uint64(id) >= uint64(len(r.strings)) {
		return nil
	}
	s, _, _ := bytes.Cut(r.strings[id:], []byte{0})
	return s[:len(s):len(s)]
}

// String returns a copy of a string.
func (r *Reader) String(id StringID) string { return string(r.Bytes(id)) }

// Path returns a file's path. It is empty for a file that is not known.
func (r *Reader) Path(id FileID) string {
	if uint64(id) >= uint64(r.NumFiles()) {
		return ""
	}
	dir := r.Bytes(stringAt(r.offset(r.files, 2*int(id))))
	base := r.Bytes(stringAt(r.offset(r.files, 2*int(id)+1)))
	switch {
	case len(dir) > 0:
		return string(dir) + "/" + string(base)
	case string(base) == UnknownPath:
		return ""
	}
	return string(base)
}

// Symbol returns the range and name of function i without decoding the rest.
func (r *Reader) Symbol(i int) (Range, StringID, error) {
	// A search by name reads every function's, so this does without a cursor.
	rec := r.records[min(r.offset(r.offsets, i), uint64(len(r.records))):]
	if len(rec) >= 4+int(r.width) {
		if name := stringAt(r.offset(rec[4:], 0)); r.hasString(name) {
			return rangeOf(r.Start(i), r.header.Order.Uint32(rec)), name, nil
		}
	}
	_, err := r.record(i) // which says what is wrong
	return Range{}, 0, err
}

// Function decodes all of function i.
func (r *Reader) Function(i int) (*Function, error) {
	rec, err := r.record(i)
	if err != nil {
		return nil, err
	}
	fn, err := rec.decode(true)
	if err != nil {
		return nil, rec.damaged(err)
	}
	return &fn, nil
}

// Functions decodes every function in address order. It goes on after an
// error, which concerns one function only.
func (r *Reader) Functions() iter.Seq2[*Function, error] {
	return func(yield func(*Function, error) bool) {
		for i := range r.Len() {
			if !yield(r.Function(i)) {
				return
			}
		}
	}
}

// EachInline calls visit for each inlined call that a lookup in function i can give, in the order
// of [Function.Inlines]. It decodes nothing else, and reuses the memory of the call's Ranges.
func (r *Reader) EachInline(i int, visit func(Inline)) error {
	rec, err := r.record(i)
	if err != nil || rec.chunks[chunkLines] == nil || rec.chunks[chunkInlines] == nil {
		return err
	}
	c := cursor.New(rec.chunks[chunkInlines], rec.order)
	if err := rec.walkInlines(&c, visit); err != nil {
		return rec.damaged(err)
	}
	return nil
}

func (r *Reader) record(i int) (record, error) {
	order := r.header.Order
	c := cursor.At(r.records, r.offset(r.offsets, i), order)
	rec := readRecord(&c, r.Start(i), order, r.width)
	switch {
	case c.Err() != nil:
		return record{}, rec.damaged(c.Err())
	case !r.hasString(rec.name):
		return record{}, rec.damaged(errBadID)
	}
	return rec, nil
}

// offset returns entry i of a table of offsets.
func (r *Reader) offset(table []byte, i int) uint64 {
	switch {
	case r.width == wide:
		return r.header.Order.Uint64(table[8*i:])
	case r.header.Order == binary.LittleEndian: // which spares most files a call
		return uint64(binary.LittleEndian.Uint32(table[4*i:]))
	}
	return uint64(binary.BigEndian.Uint32(table[4*i:]))
}

// stringAt returns the ID for a string's offset. No table reaches the highest ID,
// so an offset that is too large for one cannot wrap around to another string.
func stringAt(offset uint64) StringID { return StringID(min(offset, math.MaxUint32)) }

func (r *Reader) hasString(id StringID) bool { return uint64(id) < uint64(len(r.strings)) }

func (r *Reader) hasFrame(f Frame) bool {
	return r.hasString(f.Name) && (f.File == 0 || uint64(f.File) < uint64(r.numFiles))
}

// A record is a function whose chunks are found but not decoded.
type record struct {
	Range
	name   StringID
	width  offsetWidth
	order  ByteOrder
	chunks [chunkCallSites + 1][]byte // by type; nil where absent
}

func rangeOf(start uint64, size uint32) Range {
	return Range{Start: start, End: start + min(uint64(size), math.MaxUint64-start)}
}

func readRecord(c *cursor.Cursor, start uint64, order ByteOrder, width offsetWidth) record {
	rec := record{Range: rangeOf(start, c.U32()), width: width, order: order}
	if width == narrow {
		rec.name = StringID(c.U32())
	} else {
		rec.name = stringAt(c.U64())
	}
	for {
		kind, payload := chunkType(c.U32()), c.Bytes(uint64(c.U32()))
		if kind == chunkEnd {
			return rec
		}
		if kind <= chunkCallSites {
			rec.chunks[kind] = payload
		}
	}
}

func (rec *record) damaged(err error) error {
	return fmt.Errorf("%w: function at %#x: %w", ErrFormat, rec.Start, err)
}
