package module

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A functionIndex gives each function a short name that is its alone, and fit for a file.
type functionIndex struct {
	names   []string         // by function number
	numbers map[string]int   // by those names
	shared  map[string][]int // by short name, where several functions have it
}

func (m *Module) indexFunctions() (*functionIndex, error) {
	x := &functionIndex{names: make([]string, m.Len()), numbers: make(map[string]int, m.Len()), shared: map[string][]int{}}
	err := parallel.Each(m.Len(), func(i int) error {
		_, id, err := m.reader.Symbol(i)
		x.names[i] = m.shortName(id)
		return err
	})
	if err != nil {
		return nil, err
	}
	uses := make(map[string]int, m.Len())
	for _, short := range x.names {
		uses[short]++
	}
	for i, short := range x.names {
		if uses[short] > 1 || strings.Contains(short, "@0x") {
			x.shared[short] = append(x.shared[short], i)
			short = fmt.Sprintf("%s@%#x", short, m.reader.Start(i))
		}
		// llvm-gsymutil can write two records with one name and start.
		name := names.FileName(short)
		if _, taken := x.numbers[name]; taken {
			name = names.FileName(fmt.Sprintf("%s.%d", short, i))
		}
		x.names[i] = name
		x.numbers[name] = i
	}
	return x, nil
}

func (m *Module) shortName(id gsym.StringID) string {
	return cmp.Or(names.Short(m.reader.String(id)), "??")
}

// FunctionNames returns a view of the listed name of every function, by address.
func (m *Module) FunctionNames() ([]string, error) {
	x, err := m.functions()
	if err != nil {
		return nil, err
	}
	return x.names, nil
}

// FindListed returns the number of the function with a listed name, or [gsym.ErrNotFound].
func (m *Module) FindListed(name string) (int, error) {
	x, err := m.functions()
	if err != nil {
		return 0, err
	}
	for _, spelling := range spellings(name) {
		if i, ok := x.numbers[spelling]; ok {
			return i, nil
		}
	}
	return 0, gsym.ErrNotFound
}

// spellings returns the listed names that a typed one may mean: its escapes may be in another case, or absent.
func spellings(name string) [2]string {
	return [...]string{name, names.FileName(names.FromFileName(name))}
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
