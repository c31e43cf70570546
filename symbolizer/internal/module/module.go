// Package module answers questions about one converted binary, from its GSYM and
// the symbols that are stored beside it. It builds each index at its first use.
//
// A Module is safe for concurrent use until it is closed. Everything that it
// returns is a copy, except where a comment says that it is a view.
package module

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/gsym"
)

// A Module is a conversion in memory, and its indexes.
type Module struct {
	storage
	entry  entry
	reader *gsym.Reader

	index *gsym.Index
	names *memo[gsym.StringID, Name]
	paths *memo[gsym.FileID, Path]

	symbols        *deferred[*symbolIndex]
	functions      *deferred[*functionIndex]
	inlined        func() (*inlinedIndex, error)
	sources        func() (*sourceIndex, error)
	variables      func() []Symbol
	starts         func() symbolStarts
	functionSizes  *deferred[tableSizes]
	inlinedSizes   *deferred[tableSizes]
	symbolTable    func() ([]byte, error)
	hasSymbolTable atomic.Bool
}

// Options tune a Module. The zero value suits a server.
type Options struct {
	// Batch lifts the bounds on the memory that speeds up lookups.
	Batch bool
}

// How many single answers come before a deferred index: about as many as cost what it does, or fewer.
const (
	patience       = 16
	symbolPatience = 4 // since that index demangles nothing
)

func newModule(s storage, e entry, reader *gsym.Reader, options Options) *Module {
	m := &Module{storage: s, entry: e, reader: reader}
	m.makeCaches(options)
	m.symbols = newDeferred(symbolPatience, m.indexSymbols)
	m.functions = newDeferred(patience, func() (*functionIndex, error) { return m.indexFunctions("") })
	m.inlined = sync.OnceValues(m.indexInlined)
	m.sources = sync.OnceValues(m.indexSources)
	m.variables = sync.OnceValue(func() []Symbol { return decodeSymbols(e.variables) })
	m.starts = sync.OnceValue(m.sortStarts)
	m.functionSizes = newDeferred(patience, m.measureFunctions)
	m.inlinedSizes = newDeferred(patience, m.measureInlined)
	m.symbolTable = sync.OnceValues(m.formatSymbolTable)
	return m
}

var unlimited = memoLimits{slots: math.MaxInt, bytes: math.MaxInt64}

func (m *Module) makeCaches(options Options) {
	// These keep what lookups add to a server's heap under about 16 MB for a large binary.
	indexSize := int64(8 << 20)
	texts := memoLimits{slots: 1 << 15, bytes: 6 << 20}
	if options.Batch {
		indexSize = math.MaxInt64
		texts = unlimited
	}
	m.index = gsym.NewIndex(m.reader, indexSize)
	m.names = newMemo(m.readName, texts)
	m.paths = newMemo(m.readPath, texts)
}

// GSYM returns a view of the GSYM.
func (m *Module) GSYM() []byte { return m.entry.gsym }

// Reader returns the reader of that view.
func (m *Module) Reader() *gsym.Reader { return m.reader }

// Len returns the number of functions.
func (m *Module) Len() int { return m.reader.Len() }

// Warnings returns those of the conversion.
func (m *Module) Warnings() []string { return m.entry.warnings }

// Lookup is [gsym.Index.Lookup].
func (m *Module) Lookup(address uint64, buf []gsym.Frame) (gsym.Location, error) {
	return m.index.Lookup(address, buf)
}
