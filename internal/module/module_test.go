package module

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/address"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func load(t *testing.T, path string) *Module {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	result, err := convert.Convert(t.Context(), []locate.Input{{File: f}}, convert.Options{Symbols: true})
	if err != nil {
		t.Fatal(err)
	}
	data, err := Fill(func(f *os.File) error { return WriteEntry(f, result) })
	if err != nil {
		t.Fatal(err)
	}
	m, err := FromEntry(data)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Release)
	return m
}

// Both listings must say, at every address, just what a lookup says.
func TestListingsMatchLookups(t *testing.T) {
	d := testbin.NewDir(t)
	for seed := range uint64(20) {
		file, model := testbin.Sample(seed)
		m := load(t, d.Write("app", file))

		listed := map[uint64][]string{}
		inlined, _ := m.InlinedNames()
		for i, name := range inlined {
			text, _ := m.AppendInlined(nil, i)
			for line := range strings.Lines(string(text)) {
				fields := strings.SplitN(line, "\t", 3)
				start, _ := address.Hex(fields[0])
				for end, _ := address.Hex(fields[1]); start < end; start++ {
					listed[start] = append(listed[start], name+" in "+fields[2])
				}
			}
		}
		rows := map[uint64]string{}
		for i := range m.Len() {
			text, _ := m.AppendFunction(nil, i)
			_, table, _ := strings.Cut(string(text), "\n\n")
			for line := range strings.Lines(table) {
				at, frame, _ := strings.Cut(line, "\t")
				start, _ := address.Hex(at)
				rows[start] = frame
			}
		}

		var a Answer
		var row string
		for at := uint64(testbin.ModelBase); at < model.End(); at++ {
			var want []string
			err := m.Lookup(at, &a)
			for i := 1; i < len(a.Frames); i++ {
				want = append(want, fmt.Sprintf("%s in %s\t%s\n", names.Short(a.Frames[i-1].Name), a.Frames[len(a.Frames)-1].Function, a.Frames[i].AppendPlace(nil)))
			}
			if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(listed[at])), want) {
				t.Fatalf("seed %d, at %#x: inlined/ has %q, lookups %q", seed, at, listed[at], want)
			}
			if row = cmp.Or(rows[at], row); err == nil && row != string(a.Frames[0].appendLine(nil)) {
				t.Fatalf("seed %d, at %#x: functions/ has %q, lookups %v", seed, at, row, a.Frames[0])
			}
		}
	}
}

func TestNamesAndOffsets(t *testing.T) {
	d := testbin.NewDir(t)
	long := strings.Repeat("x", 300)
	d.Write("fn.s", []byte(".macro fn name, size\n.type \"\\name\", @function\n\"\\name\": .fill \\size\n.size \"\\name\", \\size\n.balign 16\n.endm\n"))
	d.Write("a.s", []byte("alias: fn add, 4; fn twin, 4; fn _Z1fi, 4; fn _Z1fl, 4; fn \"a/b%\", 4; fn "+long+", 4\n"))
	d.Write("b.s", []byte("fn twin, 20; fn last, 4; .data; counter: .fill 8; .type counter, @object; .size counter, 8\n"))
	d.Run("as fn.s a.s -o a.o; as fn.s b.s -o b.o; ld -e 0 -Ttext=0x1000 -Tdata=0x9000 a.o b.o -o app")
	m := load(t, d.Join("app"))

	listed, _ := m.FunctionNames()
	if want := []string{"add", "twin@0x1010", "f@0x1020", "f@0x1030", "a%2Fb%25", names.FileName(long), "twin@0x1060", "last"}; !slices.Equal(listed, want) {
		t.Errorf("the listing is %q", listed)
	}
	opens := map[string]int{"alias": 0, "_Z1fl": 3, "0x1010": 1, "00001060": 6, "a%2fb%25": 4}
	for i, name := range listed {
		opens[name] = i
	}
	for name, want := range opens {
		if got, err := m.FindFunction(name); got != want || err != nil {
			t.Errorf("%s opens function %d; error %v", name, got, err)
		}
	}

	for text, want := range map[string]any{
		"add+3": 0x1003, "alias+0": 0x1000, "_Z1fl+1": 0x1031, "twin@0x1060+2": 0x1062, "a/b%+1": 0x1041, long + "+0": 0x1050,
		"twin+1/0x10": 0x1011, "twin+1/0x20": 0x1061,
		"twin+1": ErrAmbiguous, "f+0": ErrAmbiguous, "add+4": gsym.ErrNotFound, "add+10": gsym.ErrNotFound, "nobody+0": gsym.ErrNotFound,
		"add+1/0x100": gsym.ErrNotFound,
	} {
		spec, _ := address.Parse(text)
		got, err := m.Resolve(spec, false, &object.Description{})
		if wantErr, isErr := want.(error); isErr && !errors.Is(err, wantErr) || !isErr && want != int(got) {
			t.Errorf("%s: got %#x and error %v, want %v", text, got, err, want)
		}
	}
	if got, err := m.Resolve(address.Spec{Function: "add", Value: 4}, true, &object.Description{}); got != 0x1003 {
		t.Errorf("a return address just past its function gave %#x, error %v", got, err)
	}
	if v, _ := m.Variable(0x9007); v != (Symbol{Name: "counter", Address: 0x9000, Size: 8}) {
		t.Errorf("the variable is %+v", v)
	}
	if v, found := m.Variable(0x9008); found {
		t.Errorf("past the variable is %+v", v)
	}
}
