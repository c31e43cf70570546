package convert

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/convert/internal/codeview"
	"github.com/gsymfs/gsymfs/convert/internal/pdb"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
)

// fromPDB is the source for CodeView: in a PDB, or in an object file that is not linked yet.
func fromPDB(ctx context.Context, c *conversion, known *collected) error {
	if c.files.binary.Format == object.COFF {
		return fromCodeViewSections(c, known)
	}
	file := c.files.inFormat(object.PDB)
	if file == nil {
		return nil
	}
	// The public symbols take one core, so they are read while the modules are.
	var publics publicSymbols
	var reading sync.WaitGroup
	reading.Add(1)
	defer reading.Wait() // even after a fault, which closes the file
	c.pool.Go(func() {
		defer reading.Done()
		publics = readPublics(c, file)
	})
	results, err := convertModules(ctx, c, file.PDB())
	if err != nil {
		return err
	}
	addModules(c, results, known)
	reading.Wait()
	return addPublics(c, publics, known)
}

// convertModules returns the result of each module, in order.
func convertModules(ctx context.Context, c *conversion, file *pdb.File) ([]moduleResult, error) {
	modules, err := file.Modules(c.builder, c.files.binary.ImageStart)
	if err != nil {
		c.warnings.addf("the PDB's modules are ignored: %v", err)
		return nil, nil
	}
	var total int64
	for i := range modules.Len() {
		total += modules.Size(i)
	}
	var done atomic.Int64
	results := make([]moduleResult, modules.Len())
	work := func(numbers iter.Seq[int]) error {
		decoder := modules.NewDecoder()
		for i := range numbers {
			result := &results[i]
			result.name = modules.Name(i)
			result.err = decoder.Decode(i, func(fn *codeview.Function) { result.add(c, i, fn) })
			if progress := c.options.Progress; progress != nil && total > 0 {
				progress(done.Add(modules.Size(i)), total)
			}
		}
		return nil
	}
	return results, c.pool.Deal(ctx, len(results), func(_ context.Context, numbers iter.Seq[int]) error {
		return mmap.Guard(func() error { return work(numbers) })
	})
}

// A moduleResult is what one module's CodeView yields.
type moduleResult struct {
	name     string
	records  []*gsym.Record
	loose    []looseRows
	nameless bool // an inlined function has no name
	err      error
}

// add takes a function of the module with an index.
func (m *moduleResult) add(c *conversion, index int, fn *codeview.Function) {
	if !c.layout.code.Covers(fn.Range) {
		return
	}
	if fn.Name == 0 {
		m.loose = append(m.loose, looseRows{
			Range:  fn.Range,
			rows:   slices.Clone(fn.Rows),
			usable: []gsym.Range{fn.Range},
			origin: origin{m.name, fn.Rows[0].Line},
		})
		return
	}
	record, err := c.builder.Encode(&fn.Function)
	if err != nil {
		m.err = err
		return
	}
	// Of folded functions, each of which comes with its own lines, the first that has any wins.
	record.Rank = uint64(index)<<32 | uint64(len(m.records))
	if !fn.HasLines {
		record.Rank |= 1 << 63
	}
	m.records = append(m.records, record)
	m.nameless = m.nameless || slices.ContainsFunc(fn.Inlines, func(call gsym.Inline) bool { return call.Name == 0 })
}

func addModules(c *conversion, modules []moduleResult, known *collected) {
	var loose []looseRows
	for _, m := range modules {
		if m.err != nil {
			c.warnings.addf("the CodeView of %s is ignored: %v", m.name, m.err)
			continue
		}
		if m.nameless {
			c.warnings.addf("some inlined functions have no name: their type records are missing or damaged")
		}
		known.records = append(known.records, m.records...)
		loose = append(loose, m.loose...)
	}
	known.loose = indexLooseRows(loose)
}

// markFoldedSymbols keeps lines without a procedure from symbols that may be those of folded functions.
func markFoldedSymbols(symbols *symbolTable, lines *looseIndex) {
	for _, rows := range lines.loose {
		for _, claim := range symbols.claimsIn(rows.Range) {
			start := symbols.addresses[claim.Owner]
			if !areAliases(symbols.at(start)) {
				lines.foldedSymbols[start] = true
			}
		}
	}
}
