package gsym

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/gsymfs/gsymfs/internal/radix"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A Builder collects functions for one file. Until Finish, its methods may be
// called from many goroutines. The zero value is ready to use.
type Builder struct {
	// Jobs is the most cores that Finish uses. Zero means all.
	Jobs int

	strings  interner
	paths    interner
	encoders sync.Pool

	mu      sync.Mutex
	records []*Record
}

// NewBuilder returns an empty Builder.
func NewBuilder() *Builder { return &Builder{} }

// nameless returns the name of a function that has none.
func (b *Builder) nameless() StringID { return b.String([]byte("??")) }

// String stores a copy of a name, once however often it is given. A NUL ends
// it, and bytes that are not UTF-8, which blazesym rejects, are replaced.
func (b *Builder) String(name []byte) StringID {
	name, _, _ = bytes.Cut(name, []byte{0})
	if !utf8.Valid(name) {
		name = bytes.ToValidUTF8(name, []byte(string(utf8.RuneError)))
	}
	return StringID(b.strings.intern(name))
}

// File stores a copy of a path, once however often it is given. A NUL ends it.
func (b *Builder) File(path []byte) FileID {
	path, _, _ = bytes.Cut(path, []byte{0})
	return FileID(b.paths.intern(path))
}

// A Record is a function in encoded form, a tenth the size of its rows and
// calls. A converter can hold a whole program this way until it knows the names.
type Record struct {
	Name StringID
	// Rank decides between records with the same range: the lowest wins.
	// At equal rank, the one with more debug data does.
	Rank uint64

	extent Range
	body   body
}

// Range returns the addresses that the record covers.
func (r *Record) Range() Range { return r.extent }

// Encode turns fn into a Record and keeps no reference to it. It leaves out
// what no lookup can see, and mends what readers would misread: rows and calls
// are cut to the function, each call to its caller, and calls that overlap to
// one another. A missing name or file becomes "??".
func (b *Builder) Encode(fn *Function) (*Record, error) {
	switch {
	case fn.Empty():
		return nil, fmt.Errorf("the function at %#x has no size", fn.Start)
	case fn.Size() > math.MaxUint32:
		return nil, fmt.Errorf("the function at %#x is %w", fn.Start, ErrTooLarge)
	case !slices.IsSortedFunc(fn.Rows, func(a, b Row) int { return cmp.Compare(a.Address, b.Address) }):
		return nil, fmt.Errorf("the rows of the function at %#x are not in order", fn.Start)
	}
	e, ok := b.encoders.Get().(*encoder)
	if !ok {
		e = &encoder{unknown: b.File([]byte(UnknownPath)), nameless: b.nameless()}
	}
	defer b.encoders.Put(e)
	return &Record{Name: fn.Name, extent: fn.Range, body: e.encode(fn)}, nil
}

// Add encodes fn and adds it with rank 0.
func (b *Builder) Add(fn *Function) error {
	rec, err := b.Encode(fn)
	if err == nil {
		b.AddRecords(rec)
	}
	return err
}

// AddRecords adds records that this Builder encoded, and takes them over.
func (b *Builder) AddRecords(records ...*Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.records = append(b.records, records...)
}

// Finish sorts the functions, drops duplicates, resolves overlaps and encodes
// the file. A function inside another splits it, and of two that overlap partly
// the earlier is trimmed. The Builder cannot be used afterwards.
//
// The zero Header is valid: the order defaults to little-endian, the base to
// the first function's start, and the width to the least that fits.
func (b *Builder) Finish(h Header) (*Image, error) {
	records, err := b.disjoint()
	b.records = nil
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, ErrEmpty
	}
	if h.Order == nil {
		h.Order = binary.LittleEndian
	}
	if first := records[0].extent.Start; h.Base == 0 || h.Base > first {
		h.Base = first
	}
	least := 1
	for last := records[len(records)-1].extent.Start - h.Base; least < 8 && last>>(8*least) != 0; {
		least *= 2
	}
	h.AddressWidth = cmp.Or(h.AddressWidth, least)
	if !validWidth(h.AddressWidth) || h.AddressWidth < least {
		return nil, fmt.Errorf("an address width of %d cannot hold these functions", h.AddressWidth)
	}
	h.UUID = h.UUID[:min(len(h.UUID), MaxUUID)]
	return b.layOut(h, records)
}

// disjoint returns the winning records, or parts of them, by address.
func (b *Builder) disjoint() ([]*Record, error) {
	claims := make([]span.Claim, len(b.records))
	nameless := b.nameless()
	for i, rec := range b.records {
		rec.Name = cmp.Or(rec.Name, nameless)
		claims[i] = span.Claim{Range: rec.extent, Owner: i}
	}
	radix.Sort(claims, func(c *span.Claim) uint64 { return c.Start }, func(x, y span.Claim) int {
		if x.End != y.End {
			return cmp.Compare(y.End, x.End)
		}
		return b.compare(b.records[x.Owner], b.records[y.Owner])
	})
	claims = slices.CompactFunc(claims, func(x, y span.Claim) bool { return x.Range == y.Range })

	records := make([]*Record, 0, len(claims))
	split := map[int]*Function{}
	for _, claim := range span.Flatten(make([]span.Claim, 0, len(claims)), claims) {
		rec := b.records[claim.Owner]
		if claim.Range != rec.extent {
			if split[claim.Owner] == nil {
				split[claim.Owner] = rec.decode()
			}
			part := *split[claim.Owner]
			part.Range = claim.Range
			cut, err := b.Encode(&part)
			if err != nil {
				return nil, err
			}
			rec = cut
		}
		records = append(records, rec)
	}
	return records, nil
}

// compare orders two records of one range, the winner first. Equal ranks are
// told apart by content, since the order of arrival must not show.
func (b *Builder) compare(x, y *Record) int {
	if x.Rank != y.Rank {
		return cmp.Compare(x.Rank, y.Rank)
	}
	f, g := x.decode(), y.decode()
	name := func(s, t StringID) int { return bytes.Compare(b.strings.get(uint32(s)), b.strings.get(uint32(t))) }
	path := func(s, t FileID) int { return bytes.Compare(b.paths.get(uint32(s)), b.paths.get(uint32(t))) }
	return cmp.Or(
		cmp.Compare(len(g.Inlines), len(f.Inlines)),
		cmp.Compare(len(g.Rows), len(f.Rows)),
		name(f.Name, g.Name),
		slices.CompareFunc(f.Rows, g.Rows, func(s, t Row) int {
			return cmp.Or(cmp.Compare(s.Address, t.Address), cmp.Compare(s.Line, t.Line), path(s.File, t.File))
		}),
		slices.CompareFunc(f.Inlines, g.Inlines, func(s, t Inline) int {
			return cmp.Or(cmp.Compare(s.Depth, t.Depth), name(s.Name, t.Name), cmp.Compare(s.CallLine, t.CallLine),
				path(s.CallFile, t.CallFile), slices.CompareFunc(s.Ranges, t.Ranges, func(u, v Range) int {
					return cmp.Or(cmp.Compare(u.Start, v.Start), cmp.Compare(u.End, v.End))
				}))
		}),
	)
}

func (r *Record) decode() *Function {
	rec := record{Range: r.extent, name: r.Name, width: narrow, order: binary.LittleEndian}
	if lines := r.body.lines(); len(lines.data) > 0 {
		rec.chunks[chunkLines] = lines.data
	}
	if inlines := r.body.inlines(); len(inlines.data) > 0 {
		rec.chunks[chunkInlines] = inlines.data
	}
	fn, err := rec.decode(false)
	if err != nil {
		panic(errors.Join(errors.New("gsym: the encoder wrote what the decoder cannot read"), err))
	}
	return &fn
}
