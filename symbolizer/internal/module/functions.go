package module

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A functionIndex gives each of some functions a short name that is its alone, and fit for a file.
type functionIndex struct {
	functions []int            // their numbers, in order
	names     []string         // for each of those
	numbers   map[string]int   // by those names
	shared    map[string][]int // by short name, where several functions have it
}

// functionsLike returns an index that is right about a name, be it short or listed.
func (m *Module) functionsLike(name string) (*functionIndex, error) {
	stem := names.Stem(name)
	if stem == "" || m.functions.isDue() {
		return m.functions.get()
	}
	return m.indexFunctions(stem)
}

// indexFunctions indexes the functions whose stored names hold a stem, which all do if it is empty.
func (m *Module) indexFunctions(stem string) (*functionIndex, error) {
	functions, err := m.functionsWith([]byte(stem))
	if err != nil {
		return nil, err
	}
	x := &functionIndex{
		functions: functions,
		names:     make([]string, len(functions)),
		numbers:   make(map[string]int, len(functions)),
		shared:    map[string][]int{},
	}
	_ = parallel.Each(len(functions), func(at int) error {
		_, id, _ := m.reader.Symbol(functions[at]) // functionsWith has read it
		x.names[at] = m.shortName(id)
		return nil
	})
	uses := make(map[string]int, len(functions))
	for _, short := range x.names {
		uses[short]++
	}
	for at, i := range functions {
		short := x.names[at]
		if uses[short] > 1 || strings.Contains(short, "@0x") {
			x.shared[short] = append(x.shared[short], i)
			short = fmt.Sprintf("%s@%#x", short, m.reader.Start(i))
		}
		// llvm-gsymutil can write two records with one name and start.
		name := names.FileName(short)
		if _, taken := x.numbers[name]; taken {
			name = names.FileName(fmt.Sprintf("%s.%d", short, i))
		}
		x.names[at] = name
		x.numbers[name] = i
	}
	return x, nil
}

func (m *Module) functionsWith(stem []byte) (functions []int, err error) {
	for i := range m.Len() {
		_, id, err := m.reader.Symbol(i)
		if err != nil {
			return nil, err
		}
		if bytes.Contains(m.reader.Bytes(id), stem) {
			functions = append(functions, i)
		}
	}
	return functions, nil
}

func (m *Module) shortName(id gsym.StringID) string {
	return cmp.Or(names.Short(m.reader.String(id)), "??")
}

// FunctionNames returns a view of the listed name of every function, by address.
func (m *Module) FunctionNames() ([]string, error) {
	x, err := m.functions.get()
	if err != nil {
		return nil, err
	}
	return x.names, nil
}

// ListedName returns name i of FunctionNames.
func (m *Module) ListedName(i int) (string, error) {
	_, id, err := m.reader.Symbol(i)
	if err != nil {
		return "", err
	}
	x, err := m.functionsLike(m.shortName(id))
	if err != nil {
		return "", err
	}
	at, found := slices.BinarySearch(x.functions, i)
	if !found { // its short name joins what an argument list parted
		return m.shortName(id), nil
	}
	return x.names[at], nil
}

// FindListed returns the number of the function with a listed name, or [gsym.ErrNotFound].
func (m *Module) FindListed(name string) (int, error) {
	x, err := m.functionsLike(name)
	if err != nil {
		return 0, err
	}
	for _, spelling := range names.Spellings(name) {
		if i, ok := x.numbers[spelling]; ok {
			return i, nil
		}
	}
	return 0, gsym.ErrNotFound
}

// Function decodes function i. Its source is the frame of its first instruction that was not inlined.
func (m *Module) Function(i int) (fn *gsym.Function, source gsym.Frame, err error) {
	if i < 0 || i >= m.Len() {
		return nil, source, gsym.ErrNotFound
	}
	fn, err = m.reader.Function(i)
	if err != nil {
		return nil, source, err
	}
	source, err = m.OuterFrame(fn.Start)
	if err != nil && !errors.Is(err, gsym.ErrNotFound) {
		return nil, source, err
	}
	source.Name = fn.Name
	return fn, source, nil
}

// OuterFrame returns the frame at an address that was not inlined.
func (m *Module) OuterFrame(address uint64) (gsym.Frame, error) {
	location, err := m.reader.Lookup(address, nil)
	if err != nil {
		return gsym.Frame{}, err
	}
	return location.Frames[len(location.Frames)-1], nil
}

// A Row is the innermost frame from an address up to the next row's.
type Row struct {
	Address uint64
	gsym.Frame
}

// InnermostFrames returns a row for each address in fn at which the innermost frame changes.
func InnermostFrames(fn *gsym.Function) (rows []Row) {
	if len(fn.Rows) == 0 {
		return nil
	}
	// Of two claims to one range, the lower owner wins. A call comes after its
	// caller, so the owners count down from the function's to the last call's.
	function := len(fn.Inlines)
	claims := []span.Claim{{Range: fn.Range, Owner: function}}
	for i, call := range fn.Inlines {
		for _, r := range call.Ranges {
			claims = append(claims, span.Claim{Range: r.Intersect(fn.Range), Owner: function - 1 - i})
		}
	}
	lines := fn.Rows
	for _, claim := range span.Flatten(nil, claims) {
		name := fn.Name
		if claim.Owner != function {
			name = fn.Inlines[function-1-claim.Owner].Name
		}
		for len(lines) > 1 && lines[1].Address <= claim.Start {
			lines = lines[1:]
		}
		for _, line := range lines {
			if line.Address >= claim.End {
				break
			}
			frame := gsym.Frame{Name: name, File: line.File, Line: line.Line}
			if len(rows) == 0 || rows[len(rows)-1].Frame != frame {
				rows = append(rows, Row{Address: max(line.Address, claim.Start), Frame: frame})
			}
		}
	}
	return rows
}
