// Package convert makes a GSYM from a binary and its debug files.
//
// Three sources fill the address space, each taking what those before it left:
// DWARF functions, Go's pclntab, and symbols with any line rows that cover
// them. DWARF units are converted in parallel, and each function is encoded as
// soon as it is read. The same inputs give the same bytes on any machine and
// with any number of jobs.
//
// Damage costs as little as it can: a unit or a function is left to the symbols,
// with a warning. A failure of the machine is never taken for damage, and fails
// the conversion; see [locate.IsTransient]. Package locate finds the inputs.
package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/radix"
	"github.com/gsymfs/gsymfs/internal/span"
)

// Version changes whenever the same inputs can give another Result, and so
// belongs in the key of anything cached.
const Version = 2

// Options tune a conversion. The zero value is ready to use.
type Options struct {
	Arch string // the slice of a fat Mach-O file
	// DebugDirs are the folders in which [File] looks for debug files, besides the
	// binary's own. Nil means [locate.DefaultRoot], and an empty slice means none.
	DebugDirs []string
	Jobs      int // 0 for all cores
	// Progress, if set, is called from any goroutine with the bytes of DWARF done.
	Progress func(done, total int64)
	// Symbols asks for the Result's Aliases and Data.
	Symbols bool
}

// A Result is a GSYM, and what follows from the inputs but has no room in one.
type Result struct {
	Image    *gsym.Image
	Warnings []string
	Aliases  []Symbol // code symbols other than the names in Image, by address
	Data     []Symbol // variables, by address
}

// A Symbol is a name from the symbol table.
type Symbol struct {
	Name          string
	Address, Size uint64
}

// A conversion is the state that all stages share.
type conversion struct {
	Options
	files   *files
	builder *gsym.Builder
	code    span.Set
	// overlays is where several sections take turns in memory. Nothing says which
	// was there, so those addresses have no answer.
	overlays span.Set
	folding  folding
	symbols  *symbolTable
	warnings warnings
}

// File converts the binary at path, with the debug files that [locate.Find] finds for it.
func File(ctx context.Context, path string, options Options) (*Result, error) {
	binary, err := locate.Open(path)
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	found, err := locate.Find(binary, locate.Options{Arch: options.Arch, Roots: options.DebugDirs})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	defer found.Close()
	options.Arch = found.Arch
	result, err := Convert(ctx, found.Inputs, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	result.Warnings = slices.Concat(found.Warnings, result.Warnings)
	return result, nil
}

// Convert converts the inputs, and closes none that is open. If ctx ends, it
// soon stops, and returns the context's cause.
func Convert(ctx context.Context, inputs []locate.Input, options Options) (result *Result, err error) {
	options.Jobs = cmp.Or(max(options.Jobs, 0), runtime.GOMAXPROCS(0))
	files, err := openFiles(inputs, options.Arch)
	if err != nil {
		return nil, err
	}
	defer files.close()
	err = mmap.Guard(func() error {
		result, err = run(ctx, files, options)
		return err
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return result, err
}

func run(ctx context.Context, files *files, options Options) (*Result, error) {
	c := &conversion{Options: options, files: files, builder: gsym.NewBuilder(), overlays: files.binary.Overlays()}
	files.withDWARF().Section(".debug_info") // inflate it while the symbols are read
	if err := c.readSymbols(); err != nil {
		return nil, err
	}
	var err error
	c.folding, err = foldingOf(files)
	if err := c.warnings.tolerate(err); err != nil {
		return nil, err
	}

	found, err := c.fromDWARF(ctx)
	if err != nil {
		return nil, err
	}
	records, covered := found.records, coverage(found.records)
	if !found.hasGo {
		if more := c.fromPclntab(covered); len(more) > 0 {
			records = append(records, more...)
			covered = coverage(records)
		}
	}
	rest, err := c.fromSymbols(span.NewSet(append(covered, c.overlays...)), found.loose)
	if err != nil {
		return nil, err
	}
	records = append(records, rest...)
	c.builder.AddRecords(records...)

	image, err := c.builder.Finish(gsym.Header{UUID: []byte(files.binary.ID)})
	switch {
	case errors.Is(err, gsym.ErrEmpty) && len(c.warnings.lines) > 0:
		return nil, fmt.Errorf("it has %w that can be read: %s", err, c.warnings.lines[0])
	case errors.Is(err, gsym.ErrEmpty):
		return nil, fmt.Errorf("it has %w: neither symbols nor debug data describe its code", err)
	case err != nil:
		return nil, err
	}
	result := &Result{Image: image, Warnings: c.warnings.list()}
	if c.Symbols {
		result.Aliases, result.Data = c.aliases(records), c.symbols.variables()
	}
	return result, nil
}

func coverage(records []*gsym.Record) span.Set {
	ranges := make([]span.Range, len(records))
	for i := range records {
		ranges[i] = records[i].Range()
	}
	radix.Sort(ranges, func(r *span.Range) uint64 { return r.Start }, nil)
	return span.NewSet(ranges)
}

// warnings keeps the first few, since one fault can repeat in every unit.
type warnings struct {
	lines   []string
	dropped int
}

func (w *warnings) addf(format string, args ...any) {
	const most = 20
	switch text := fmt.Sprintf(format, args...); {
	case slices.Contains(w.lines, text):
	case len(w.lines) == most:
		w.dropped++
	default:
		w.lines = append(w.lines, text)
	}
}

// tolerate turns damage into a warning, and returns any other error.
func (w *warnings) tolerate(err error) error {
	if err == nil || locate.IsTransient(err) {
		return err
	}
	w.addf("%v", err)
	return nil
}

func (w *warnings) list() []string {
	if w.dropped > 0 {
		return append(w.lines, fmt.Sprintf("and %d more warnings", w.dropped))
	}
	return w.lines
}
