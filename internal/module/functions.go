package module

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/address"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

// A functionIndex is the listing of functions/.
type functionIndex struct {
	names   []string         // by function number
	numbers map[string]int   // by those names
	shared  map[string][]int // by short name, where several functions have it
}

func (c *contents) indexFunctions() (*functionIndex, error) {
	x := &functionIndex{names: make([]string, c.Len()), numbers: make(map[string]int, c.Len()), shared: map[string][]int{}}
	err := parallel.Each(c.Len(), func(i int) error {
		_, id, err := c.reader.Symbol(i)
		x.names[i] = shortName(c.reader.String(id))
		return err
	})
	if err != nil {
		return nil, err
	}
	uses := make(map[string]int, c.Len())
	for _, short := range x.names {
		uses[short]++
	}
	for i, short := range x.names {
		if uses[short] > 1 || strings.Contains(short, "@0x") {
			x.shared[short] = append(x.shared[short], i)
			short = fmt.Sprintf("%s@%#x", short, c.reader.Start(i))
		}
		// llvm-gsymutil can write two records with one name and start.
		name := names.FileName(short)
		if _, taken := x.numbers[name]; taken {
			name = names.FileName(fmt.Sprintf("%s.%d", short, i))
		}
		x.names[i], x.numbers[name] = name, i
	}
	return x, nil
}

func shortName(stored string) string { return cmp.Or(names.Short(stored), "??") }

// FunctionNames returns the file name of every function, by address, as a view.
func (c *contents) FunctionNames() ([]string, error) {
	x, err := c.functions()
	if err != nil {
		return nil, err
	}
	return x.names, nil
}

// FindFunction returns the number of the function that has a listed file name,
// a symbol that is its alone, or a start.
func (c *contents) FindFunction(fileName string) (int, error) {
	x, err := c.functions()
	if err != nil {
		return 0, err
	}
	name := names.FromFileName(fileName)
	for _, spelling := range []string{fileName, names.FileName(name)} {
		if i, ok := x.numbers[spelling]; ok {
			return i, nil
		}
	}
	found, err := c.candidates(name)
	start, isHex := address.Hex(name)
	switch {
	case err != nil:
		return 0, err
	case len(found) > 1:
		return 0, c.ambiguity(found)
	case len(found) == 1:
		return c.reader.Find(found[0].Start)
	case !isHex:
		return 0, gsym.ErrNotFound
	}
	i, err := c.reader.Find(start)
	if err == nil && c.reader.Start(i) != start {
		err = gsym.ErrNotFound
	}
	return i, err
}

// AppendFunction appends the description of function i, and a line for each
// address at which its innermost frame changes.
func (c *contents) AppendFunction(dst []byte, i int) ([]byte, error) {
	fn, err := c.reader.Function(i)
	if err != nil {
		return dst, err
	}
	rows := innermostFrames(fn)
	// Where the function begins with an inlined call, its own line is that call's.
	source := gsym.Frame{Name: fn.Name}
	if at, err := c.reader.Lookup(fn.Start, nil); err == nil {
		source.File, source.Line = at.Frames[len(at.Frames)-1].File, at.Frames[len(at.Frames)-1].Line
	} else if !errors.Is(err, gsym.ErrNotFound) {
		return dst, err
	}
	outer := c.frame(source)
	dst = fmt.Appendf(dst, "function\t%s\nname\t%s\nstart\t%#x\nsize\t%d\nsource\t%s\n\n",
		outer.name.text, names.Text(outer.Name), fn.Start, fn.Size(), outer.AppendPlace(nil))
	for _, row := range rows {
		frame := c.frame(row.Frame)
		dst = frame.appendLine(append(address.Append(dst, row.address), '\t'))
	}
	return dst, nil
}

// SymbolListing returns a line for each function, as a view.
func (c *contents) SymbolListing() ([]byte, error) { return c.listing() }

// HasSymbolListing reports whether SymbolListing would return at once.
func (c *contents) HasSymbolListing() bool { return c.listed.Load() }

func (c *contents) listSymbols() ([]byte, error) {
	defer c.listed.Store(true)
	lines := make([][]byte, c.Len())
	err := parallel.Each(c.Len(), func(i int) error {
		r, id, err := c.reader.Symbol(i)
		n := c.readName(id)
		line := strconv.AppendUint(append(address.Append(make([]byte, 0, 32+n.size()), r.Start), '\t'), r.Size(), 10)
		lines[i] = fmt.Appendf(line, "\t%s\t%s\n", names.Text(n.Name), n.text)
		return err
	})
	return bytes.Join(lines, nil), err
}
