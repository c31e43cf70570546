// Package breakpad reads the symbol files of Google's Breakpad, which have a record on each line:
//
//	MODULE system processor debug-ID name
//	INFO CODE_ID code-ID
//	FILE number path
//	INLINE_ORIGIN number name
//	FUNC [m] address size parameter-size name
//	INLINE depth call-line call-file origin address size...    of the last FUNC
//	address size line file                                     a row of the last FUNC
//	PUBLIC [m] address parameter-size name
//	STACK ...
//
// A record may use a number that a later one defines, so [Read] makes two passes: one for
// FILE and INLINE_ORIGIN, and one for the rest. Both share the file among the cores
// in parts that depend only on its content, so the result does not depend on the cores.
//
// A damaged line costs what it described and whatever would be wrong without it, and gives a warning.
package breakpad

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

// Contents is what a symbol file says of code, in the file's order.
type Contents struct {
	Functions []Function
	Publics   []Public
	// Limits are addresses that no Public reaches past, such as where unwind rules start and end.
	Limits   []uint64
	Warnings []string
}

// A Function is a FUNC record, with its rows and inlined calls. Its Name is 0 if it has none.
type Function struct {
	*gsym.Record
	Multiple bool // several symbols have its address, as aliases and folded functions do
}

// A Public is a symbol with no size.
type Public struct {
	Name    []byte // a view of the file
	Address uint64
}

// A file is what all parts of the reading share.
type file struct {
	data    []byte
	base    uint64
	builder *gsym.Builder
	paths   table
	origins table
}

// partSize is about how many bytes a core takes at a time.
const partSize = 256 << 10

// Read encodes the functions of a file that [ReadModule] accepts, but does not add them to the
// builder. It adds base to every address. Call it inside [mmap.Guard] if the file is mapped.
func Read(ctx context.Context, data []byte, base uint64, builder *gsym.Builder, pool *parallel.Pool) (*Contents, error) {
	f := &file{data: data, base: base, builder: builder}
	return f.read(ctx, pool, partSize)
}

func (f *file) read(ctx context.Context, pool *parallel.Pool, partSize int) (*Contents, error) {
	f.data = bytes.TrimPrefix(f.data, []byte(byteOrderMark))
	surveys, err := inParts(ctx, pool, f, lineStarts(f.data, partSize), (*parser).survey)
	if err != nil {
		return nil, err
	}
	var damage damage
	bounds := f.join(surveys, &damage)
	parts, err := inParts(ctx, pool, f, bounds, (*parser).parse)
	if err != nil {
		return nil, err
	}
	contents := &Contents{}
	for _, p := range parts {
		contents.Functions = append(contents.Functions, p.Functions...)
		contents.Publics = append(contents.Publics, p.Publics...)
		contents.Limits = append(contents.Limits, p.Limits...)
		damage.add(p.damage)
	}
	contents.Warnings = slices.Concat(cutOffWarning(f.data), damage.warnings(f.data))
	return contents, nil
}

// lineStarts returns the offsets of lines that are about size apart, from 0 to the file's end.
func lineStarts(data []byte, size int) []int {
	starts := []int{0}
	for at := size; at < len(data); at += size {
		n := bytes.IndexByte(data[at:], '\n')
		if n < 0 {
			break
		}
		at += n + 1
		starts = append(starts, at)
	}
	return append(starts, len(data))
}

// inParts calls work for the bytes between each two bounds, and returns the results in order.
// Each goroutine has a parser of its own.
func inParts[R any](ctx context.Context, pool *parallel.Pool, f *file, bounds []int, work func(p *parser, from, to int) R) ([]R, error) {
	results := make([]R, len(bounds)-1)
	err := pool.Deal(ctx, len(results), func(_ context.Context, parts iter.Seq[int]) error {
		p := &parser{file: f}
		return mmap.Guard(func() error {
			for i := range parts {
				results[i] = work(p, bounds[i], bounds[i+1])
			}
			return nil
		})
	})
	return results, err
}
