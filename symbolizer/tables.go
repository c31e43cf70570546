package symbolizer

// SymbolTable returns a line for each function, by address: its start, its size in decimal, its stored
// name and its demangled one, with tabs between. The caller must not change the text.
// It is kept with the conversion, since to demangle every name of a large program takes a second.
func (b *Binary) SymbolTable() ([]byte, error) {
	m, err := b.use()
	if err != nil {
		return nil, err
	}
	return m.SymbolTable()
}

// HasSymbolTable reports whether [Binary.SymbolTable] has been made, and so would return at once. It never waits.
func (b *Binary) HasSymbolTable() bool {
	if e := b.early.Load(); e != nil && !e.isOver() {
		return false
	}
	m, err := b.useLazily()
	return err == nil && m.HasSymbolTable()
}

// FunctionTable returns [Binary.Function] as the text of the mount's file in functions/.
func (b *Binary) FunctionTable(i int) ([]byte, error) {
	m, err := b.use()
	if err != nil {
		return nil, err
	}
	return m.FunctionTable(i)
}

// InlinedTable returns [Binary.InlinedCalls] as the text of the mount's file in inlined/.
func (b *Binary) InlinedTable(i int) ([]byte, error) {
	m, err := b.use()
	if err != nil {
		return nil, err
	}
	return m.InlinedTable(i)
}

// SourceTable returns [Binary.LineRanges] as the text of the mount's file in files/.
func (b *Binary) SourceTable(i int) ([]byte, error) {
	m, err := b.use()
	if err != nil {
		return nil, err
	}
	return m.SourceTable(i)
}

// SourceTableSize returns the length of [Binary.SourceTable] without making it.
func (b *Binary) SourceTableSize(i int) (int64, error) {
	m, err := b.use()
	if err != nil {
		return 0, err
	}
	return m.SourceTableSize(i)
}

// FunctionTableSize returns the length of [Binary.FunctionTable], unless the caller had better make
// the table. Once several have been wanted it measures them all, which is many times faster than making them.
func (b *Binary) FunctionTableSize(i int) (size int64, known bool) {
	m, err := b.use()
	if err != nil {
		return 0, false
	}
	return m.FunctionTableSize(i)
}

// InlinedTableSize is [Binary.FunctionTableSize] for [Binary.InlinedTable].
func (b *Binary) InlinedTableSize(i int) (size int64, known bool) {
	m, err := b.use()
	if err != nil {
		return 0, false
	}
	return m.InlinedTableSize(i)
}
