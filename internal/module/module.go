// Package module answers questions about one converted binary. The mount, the
// commands and the stand-ins all get their frames, names and listings here.
//
// A Module is safe for concurrent use, by those who hold it. Everything that it
// returns is a copy, except where a comment says otherwise.
package module

import (
	"sync"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/gsym"
)

// A Module is a GSYM in sealed memory, with the facts stored beside it. It
// counts its holders, and after the last one is gone it is an empty shell.
type Module struct {
	holders atomic.Int32
	*contents
}

type contents struct {
	reader *gsym.Reader
	data   *Sealed
	bytes  []byte
	facts  facts

	index     *gsym.Index
	nameTexts memo[gsym.StringID, name]
	pathTexts memo[gsym.FileID, path]

	symbols   func() (symbolIndex, error)
	functions func() (*functionIndex, error)
	inlined   func() (*inlinedIndex, error)
	listing   func() ([]byte, error)
	variables func() []Symbol
	starts    func() symbolStarts
	listed    atomic.Bool
}

// FromEntry reads what [WriteEntry] wrote. It takes over the caller's hold on
// data, and makes the caller the Module's one holder.
func FromEntry(data *Sealed) (*Module, error) {
	bytes, facts, err := readEntry(data.Bytes())
	if err != nil {
		data.Release()
		return nil, err
	}
	return newModule(data, bytes, facts)
}

// FromGSYM is [FromEntry] for a bare GSYM file.
func FromGSYM(data *Sealed) (*Module, error) { return newModule(data, data.Bytes(), facts{}) }

func newModule(data *Sealed, bytes []byte, facts facts) (*Module, error) {
	reader, err := gsym.NewReader(bytes)
	if err == nil && reader.Len() == 0 {
		err = gsym.ErrEmpty
	}
	if err != nil {
		data.Release()
		return nil, err
	}
	c := &contents{reader: reader, data: data, bytes: bytes, facts: facts}
	// These keep what lookups add to a server's heap under about 16 MB for a large binary.
	const indexSize, slots, largest = 8 << 20, 1 << 15, 512
	c.index = gsym.NewIndex(reader, indexSize)
	c.nameTexts = newMemo(c.readName, min(slots, 4*reader.Len()), largest)
	c.pathTexts = newMemo(c.readPath, min(slots, 2*reader.NumFiles()), largest)
	c.symbols, c.functions = sync.OnceValues(c.indexSymbols), sync.OnceValues(c.indexFunctions)
	c.inlined, c.listing = sync.OnceValues(c.indexInlined), sync.OnceValues(c.listSymbols)
	c.variables = sync.OnceValue(func() []Symbol { return readSymbols(facts.variables) })
	c.starts = sync.OnceValue(c.sortStarts)
	m := &Module{contents: c}
	m.holders.Store(1)
	return m, nil
}

// Hold adds a holder and returns true, unless the last one has already gone.
func (m *Module) Hold() bool {
	for {
		n := m.holders.Load()
		if n == 0 || m.holders.CompareAndSwap(n, n+1) {
			return n > 0
		}
	}
}

// Release removes a holder.
func (m *Module) Release() {
	if m.holders.Add(-1) == 0 {
		m.data.Release()
		m.contents = nil
	}
}

// GSYM returns the file's bytes, as a view that lasts while the caller holds the Module.
func (c *contents) GSYM() []byte { return c.bytes }

// Entry returns the memory that the Module was made from.
func (c *contents) Entry() *Sealed { return c.data }

// ID returns the build ID in the header, which is cut to [gsym.MaxUUID] bytes.
func (c *contents) ID() string { return string(c.reader.Header().UUID) }

// Len returns the number of functions.
func (c *contents) Len() int { return c.reader.Len() }

// Warnings returns those of the conversion.
func (c *contents) Warnings() []string { return c.facts.warnings }
