package convert_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// sample returns the addresses around the ends of some functions.
func (c *converted) sample() (addresses []uint64) {
	const most = 40
	for i := 0; i < c.Len(); i += 1 + c.Len()/most {
		r, _, _ := c.Symbol(i)
		addresses = append(addresses, r.Start, r.End-1, r.End)
	}
	return addresses
}

// checkPreview compares what a preview gives at some addresses with the whole conversion.
// It returns those at which the preview gave a function.
func (c *converted) checkPreview(addresses []uint64) (answered []uint64) {
	c.t.Helper()
	p, err := convert.NewPreview(c.t.Context(), c.found.Inputs, c.found.Arch)
	if err != nil {
		return nil
	}
	defer p.Close()
	for _, address := range addresses {
		image, err := p.Function(c.t.Context(), address)
		got := gsym.ErrNotFound.Error()
		switch {
		case errors.Is(err, convert.ErrNeedsWhole):
			continue
		case err == nil:
			_, reader := readImage(c.t, image)
			got = spellFunction(reader, address)
			answered = append(answered, address)
		case !errors.Is(err, gsym.ErrNotFound):
			c.t.Fatalf("the preview at %#x: %v", address, err)
		}
		if want := spellFunction(c.Reader, address); got != want {
			c.t.Fatalf("at %#x the preview has\n%s\nand the whole conversion\n%s", address, got, want)
		}
	}
	return answered
}

// spellFunction returns all that a GSYM says of the function at an address.
func spellFunction(r *gsym.Reader, address uint64) string {
	i, err := r.Find(address)
	if err != nil {
		return gsym.ErrNotFound.Error()
	}
	fn, err := r.Function(i)
	if err != nil {
		return err.Error()
	}
	text := fmt.Appendln(nil, fn.Range, r.String(fn.Name))
	for _, row := range fn.Rows {
		text = fmt.Appendln(text, row.Address, r.Path(row.File), row.Line)
	}
	for _, call := range fn.Inlines {
		text = fmt.Appendln(text, call.Depth, call.Ranges, r.String(call.Name), r.Path(call.CallFile), call.CallLine)
	}
	return string(text)
}

// tangle makes some units describe the code of others, whole or in part, and some lie about their extents.
func tangle(m *testbin.Model, dice *rand.Rand) {
	for range dice.IntN(12) {
		other := m.Units[dice.IntN(len(m.Units))]
		victim := other[dice.IntN(len(other))]
		twin := &testbin.Call{Callee: 1000 + dice.IntN(1000), Ranges: slices.Clone(victim.Ranges), Symbolless: dice.IntN(2) == 0}
		if dice.IntN(2) == 0 {
			twin.Ranges[0][0] += dice.Uint64N(7)
			twin.Ranges[0][1] = twin.Ranges[0][0] + 1 + dice.Uint64N(300)
		}
		unit := &m.Units[dice.IntN(len(m.Units))]
		*unit = append(*unit, twin)
	}
	m.StateExtents()
	for unit := range m.Units {
		extent := m.Extents[unit]
		switch dice.IntN(6) {
		case 0:
			delete(m.Extents, unit)
		case 1:
			m.Extents[unit] = extent[:dice.IntN(len(extent))]
		case 2:
			extent[dice.IntN(len(extent))][1]--
		}
	}
}

func TestPreviewIsExactWhereUnitsOverlapOrLie(t *testing.T) {
	d := testbin.NewDir(t)
	encodings := testbin.Encodings()
	var asked, answered int
	for seed := range uint64(400) {
		m := testbin.NewModel(seed, encodings[int(seed)%len(encodings)], 4, 4)
		m.Producer = []string{"", "GNU C++17", "unheard of"}[seed%3]
		tangle(m, rand.New(rand.NewPCG(seed, 1)))
		c := convertWithWarnings(t, d, d.Write("app", m.ELF(m.DWARF())))
		asked += len(c.sample())
		answered += len(c.checkPreview(c.sample()))
	}
	if answered < asked/4 || answered > asked*3/4 {
		t.Errorf("%d of %d addresses were answered, which tests little of either side", answered, asked)
	}
}

func TestUnitCannotCutIntoAnEarlierOne(t *testing.T) {
	d := testbin.NewDir(t)
	m := testbin.NewModel(1, testbin.Encodings()[0], 2, 2)
	start := m.Units[0][0].Ranges[0][0]
	want := m.Frames(start + 2)
	m.Units[1] = append(m.Units[1], &testbin.Call{Callee: 1000, Ranges: [][2]uint64{{start + 2, start + 4}}, Symbolless: true})
	m.StateExtents()
	if got := convertCleanly(t, d, d.Write("app", m.ELF(m.DWARF()))).frames(start + 2); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCodeOutsideItsUnitsExtentKeepsItsLines(t *testing.T) {
	d := testbin.NewDir(t)
	m := testbin.NewModel(1, testbin.Encodings()[0], 2, 4)
	m.Extents = map[int][][2]uint64{1: m.Units[1][0].Ranges}
	c := convertCleanly(t, d, d.Write("app", m.ELF(m.DWARF())))
	for address := uint64(testbin.ModelBase); address < m.End(); address++ {
		if want, got := m.Frames(address), c.frames(address); !slices.Equal(want, got) {
			t.Fatalf("at %#x: got %v, want %v", address, got, want)
		}
	}
}

// A trace that had to wait for one of its frames would gain nothing from the others.
func TestPreviewAnswersForAnOrdinaryTrace(t *testing.T) {
	d := testbin.NewDir(t)
	d.Write("shape.h", []byte(`struct Shape { Shape(int); ~Shape(); int sides; };
		inline __attribute__((noinline)) int twice(int n) { return 2 * n; }`))
	d.Write("shape.cc", []byte(`#include "shape.h"
		extern "C" int puts(const char *);
		Shape::Shape(int n) : sides(twice(n)) {}
		Shape::~Shape() { puts("gone"); }`))
	d.Write("main.cc", []byte(`#include "shape.h"
		static __attribute__((noinline)) int count(int n) { return Shape(n).sides + twice(n); }
		int main(int argc, char **) { return count(argc); }`))
	for _, build := range []string{
		"g++ -g -O0", "g++ -g -O2", "g++ -gdwarf-4 -O2 -gz", "g++ -g -O2 -gsplit-dwarf", "g++ -g -O2 -flto",
		"clang++ -g -O2", "clang++ -g -O2 -fuse-ld=lld", "g++ -g -O2 -fuse-ld=gold",
	} {
		d.Run(build + " main.cc shape.cc -o app")
		c := convertCleanly(t, d, "app")
		for i := range c.Len() {
			r, id, _ := c.Symbol(i)
			name := c.String(id)
			isInTrace := c.frames(r.Start)[0].Line != 0 || name == "_start" || name == "puts@plt"
			if isInTrace && len(c.checkPreview([]uint64{r.Start})) == 0 {
				t.Errorf("%s: %s needs the whole conversion", build, name)
			}
		}
	}
}

func TestCodeThatAUnitDoesNotStateKeepsItsLines(t *testing.T) {
	d := testbin.NewDir(t)
	d.Write("app.c", []byte("void run(void) {}\nvoid _start(void) { run(); }\n"))
	// In strict DWARF 2, a unit of several sections states nothing.
	d.Run("gcc -gdwarf-2 -gstrict-dwarf -ffunction-sections -nostdlib -static app.c -o app")
	c := convertCleanly(t, d, "app")
	c.want(c.startOf("_start"), "_start@app.c:2")
}

// As the runtime of a sanitizer is, in every report.
func TestPreviewAnswersForCodeWithoutDWARF(t *testing.T) {
	d := testbin.WithSources(t)
	for _, build := range []string{"gcc -g", "clang -g -fuse-ld=lld", "gcc -g -flto", "gcc"} {
		d.Run("gcc -O2 -c lib.c; " + build + " -O2 app.c lib.o -o app")
		c := convertCleanly(t, d, "app")
		if len(c.checkPreview([]uint64{c.startOf("probe")})) == 0 {
			t.Errorf("%s: probe needs the whole conversion", build)
		}
	}
}

func TestRewrittenUnitIsNotTakenAtItsWord(t *testing.T) {
	d := testbin.NewDir(t)
	d.Write("app.c", []byte("volatile int sink;\nvoid store(int n) { sink = n; }\nint main(void) { return sink; }\n"))
	d.Run("gcc -gdwarf-5 -O2 app.c -o app; llvm-dwarfutil app rewritten")
	c := convertCleanly(t, d, "rewritten")
	c.want(c.startOf("store"), "store@app.c:2")
	c.want(c.startOf("main"), "main@app.c:3")
}

func TestNoPreviewWithASymbolFile(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run("gcc app.c lib.c -o app")
	binary := convertCleanly(t, d, "app").found.Inputs[0]
	inputs := []locate.Input{binary, {File: binary.File, Role: locate.Symbols}}
	if _, err := convert.NewPreview(t.Context(), inputs, ""); !errors.Is(err, convert.ErrNeedsWhole) {
		t.Errorf("got %v", err)
	}
}
