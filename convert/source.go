package convert

import (
	"context"
	"errors"
	"fmt"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A source is one kind of data that describes functions. It adds to known the
// functions whose code known lacks, and nothing if the inputs have no such data.
// It turns damage into warnings, and returns an error only to fail the conversion.
type source func(ctx context.Context, c *conversion, known *collected) error

// sources are in order of how much they say about a function.
var sources = []source{fromDWARF, fromDebugMap, fromPDB, fromPclntab, fromBreakpad, fromSymbols}

// A conversion is what every source works with.
type conversion struct {
	options  Options
	files    *files
	layout   *layout
	symbols  *symbolTable
	builder  *gsym.Builder
	pool     *parallel.Pool
	warnings warnings
}

// collected is what the sources have yielded so far.
type collected struct {
	records []*gsym.Record
	loose   looseIndex // lines for code that has no function yet
	hasGo   bool       // the records include the program's Go code
}

// covered returns the code that the records describe.
func (c *collected) covered() span.Set {
	ranges := make([]span.Range, len(c.records))
	for i, record := range c.records {
		ranges[i] = record.Range()
	}
	return span.NewSet(ranges)
}

// newConversion opens the inputs. Close its files after use.
func newConversion(ctx context.Context, inputs []locate.Input, options Options) (*conversion, error) {
	c := &conversion{options: options, builder: &gsym.Builder{Jobs: options.Jobs}, pool: parallel.NewPool(options.Jobs)}
	var err error
	c.files, err = openFiles(ctx, inputs, options.Arch, c.pool)
	if err != nil {
		return nil, err
	}
	c.files.withDWARF().Section(".debug_info") // inflate it while the symbols are read
	return c, nil
}

// run reads mapped files, so call it inside [mmap.Guard].
func run(ctx context.Context, inputs []locate.Input, options Options) (*Result, error) {
	c, err := newConversion(ctx, inputs, options)
	if err != nil {
		return nil, err
	}
	defer c.files.close()
	c.layout, c.symbols, err = readProgram(c.files, options.Symbols, &c.warnings)
	if err != nil {
		return nil, err
	}
	var known collected
	for _, add := range sources {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := add(ctx, c, &known); err != nil {
			return nil, err
		}
	}
	return c.finish(ctx, known.records)
}

func (c *conversion) finish(ctx context.Context, records []*gsym.Record) (*Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.builder.AddRecords(records...)
	image, err := c.builder.Finish(gsym.Header{UUID: []byte(c.files.binary.ID)})
	warnings := c.warnings.list()
	switch {
	case errors.Is(err, gsym.ErrEmpty) && len(warnings) > 0:
		return nil, fmt.Errorf("it has %w that can be read: %s", err, warnings[0])
	case errors.Is(err, gsym.ErrEmpty):
		return nil, fmt.Errorf("it has %w: neither symbols nor debug data describe its code", err)
	case err != nil:
		return nil, err
	}
	result := &Result{Image: image, Warnings: warnings}
	if c.options.Symbols && ctx.Err() == nil { // Convert drops the result otherwise
		result.Aliases = c.symbols.aliases(records, c.builder)
		result.Data = c.symbols.variables()
	}
	return result, nil
}
