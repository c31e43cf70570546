package convert

import (
	"errors"
	"os"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A layout is where the linker put a program's code.
type layout struct {
	code span.Set
	// overlays is where several sections take turns in memory. Nothing says which
	// was there, so those addresses have no answer.
	overlays    span.Set
	relocatable bool // it is not linked yet, so address 0 is like any other
	icf         icfKind
	limits      []uint64 // where a symbol without a size must end, besides where a function starts
}

// readProgram reads what all sources rely on: the layout and the symbols. It
// keeps the symbols of variables only if asked.
func readProgram(f *files, withData bool, warnings *warnings) (*layout, *symbolTable, error) {
	program, err := readSymbols(f, warnings)
	if err != nil {
		return nil, nil, err
	}
	symbols, sections := program.Symbols, program.Code()
	l := &layout{overlays: program.Overlays(), relocatable: f.binary.Relocatable}
	for _, section := range sections {
		l.limits = append(l.limits, section.End)
	}
	l.code = span.NewSet(sections)
	if len(l.code) == 0 && f.binary.Format != object.Breakpad { // whose records say where its code is
		return nil, nil, errors.New("it has no code section")
	}

	var data []object.Symbol
	code := symbols[:0]
	for _, s := range symbols {
		inCode := l.code.Contains(s.Address)
		switch {
		case inCode && s.Kind == object.Data:
			l.limits = append(l.limits, s.Address)
		case inCode:
			code = append(code, s)
		}
		if withData && s.Kind == object.Data {
			data = append(data, s)
		}
	}
	table, err := l.placeSymbols(f, code, data, warnings)
	if err != nil {
		return nil, nil, err
	}
	l.icf, err = icfKindOf(f)
	return l, table, warnings.tolerate(err)
}

// placeSymbols returns a table that knows what each symbol covers. It takes over both slices.
func (l *layout) placeSymbols(f *files, code, data []object.Symbol, warnings *warnings) (*symbolTable, error) {
	table := newSymbolTable(code, data)
	var starts []uint64
	if table.hasUnsized() {
		var err error
		starts, err = readFunctionStarts(f, warnings)
		if err != nil {
			return nil, err
		}
	}
	table.claim(append(starts, l.limits...), l.code)
	return table, nil
}

// readSymbols returns the symbols of all inputs. It opens f.mini for its own.
func readSymbols(f *files, warnings *warnings) (*object.Program, error) {
	var err error
	f.mini, err = f.binary.MiniDebugInfo()
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	if err := warnings.tolerate(err); err != nil {
		return nil, err
	}
	program := object.NewProgram(f.binary)
	for _, file := range f.ofProgram() {
		if err := warnings.tolerate(program.ReadSymbols(file)); err != nil {
			return nil, err
		}
	}
	return program, nil
}

// readFunctionStarts returns where the unwind tables of all inputs start functions.
func readFunctionStarts(f *files, warnings *warnings) ([]uint64, error) {
	starts := f.binary.Starts()
	for _, file := range f.ofProgram() {
		more, err := file.DebugFrameStarts()
		if err := warnings.tolerate(err); err != nil {
			return nil, err
		}
		starts = append(starts, more...)
	}
	return starts, nil
}
