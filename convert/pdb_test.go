package convert_test

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// wantFramesOfDWARF compares CodeView's frames with those from DWARF for the same code.
func wantFramesOfDWARF(t *testing.T, dwarf, codeView *converted) {
	t.Helper()
	inlined := 0
	for _, address := range dwarf.code() {
		want, got := dwarf.frames(address), codeView.frames(address)
		// CodeView cannot say that code has no line, so clang lets the line before run on.
		if slices.ContainsFunc(want, func(f frame) bool { return f.Line == 0 }) {
			continue
		}
		same := slices.EqualFunc(want, got, func(a, b frame) bool {
			return ownName(a.Name) == ownName(b.Name) && path.Clean(a.File) == path.Clean(b.File) && a.Line == b.Line
		})
		if !same {
			t.Errorf("at %#x: got %v, want %v", address, got, want)
		}
		inlined += len(got) - 1
	}
	if inlined == 0 {
		t.Error("no address has an inlined frame")
	}
}

// ownName leaves out what each format spells in its own way: the scope of a lambda, and how a destructor deletes.
func ownName(stored string) string {
	name := names.Short(stored)
	if _, inLambda, ok := strings.Cut(name, "<lambda_"); ok {
		return inLambda
	}
	if class, _, ok := strings.Cut(name, "::~"); ok {
		return class + "::~"
	}
	if class, _, ok := strings.Cut(name, "::`scalar deleting"); ok {
		return class + "::~"
	}
	return name
}

func TestPDBMatchesItsDWARFTwin(t *testing.T) {
	const script = `$CC -g -gcodeview -gdwarf app.cc lib.c
		$LD -debug:dwarf app.o lib.o -out:twin.exe
		$LD -debug:full,nodwarf app.o lib.o -out:app.exe`
	testbin.Each(t, testbin.ForWindows(script), func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app.exe")
		if last := c.found.Inputs[len(c.found.Inputs)-1]; last.Role != locate.Symbols {
			t.Fatalf("the last input is %s", last.File.Name())
		}
		wantFramesOfDWARF(t, convertCleanly(t, d, "twin.exe"), c)

		alone := convertCleanly(t, d, "app.pdb")
		if alone.found.ID != c.found.ID || alone.found.Arch != c.found.Arch || len(alone.code()) != len(c.code()) {
			t.Errorf("the PDB alone is %+v, and the program %+v", alone.found.Description, c.found.Description)
		}
		for _, address := range c.code() {
			alone.want(address-c.found.ImageStart, c.brief(address))
		}
		serial, err := tryConvert(t, d, "app.exe", convert.Options{Jobs: 1})
		if err != nil || !bytes.Equal(serial.bytes, c.bytes) {
			t.Errorf("one job gives other bytes; error %v", err)
		}
	})
}

func TestCOFFObjects(t *testing.T) {
	const script = `for format in dwarf codeview; do $CC -g -g$format -ffunction-sections app.cc -o $format.obj; done
		$CC -g -gdwarf app.c lib.c; $LD -debug:dwarf app.o lib.o -out:app.exe
		$CC lib.c -o plain.obj`
	testbin.Each(t, testbin.ForWindows(script), func(t *testing.T, d *testbin.Dir) {
		wantFramesOfDWARF(t, convertCleanly(t, d, "dwarf.obj"), convertCleanly(t, d, "codeview.obj"))

		linked, unlinked := convertCleanly(t, d, "app.exe"), convertCleanly(t, d, "lib.o")
		for _, address := range unlinked.code() {
			unlinked.want(address, linked.brief(linked.startOf("probe")+address))
		}
		convertCleanly(t, d, "plain.obj").want(unlinked.startOf("scan")+1, "scan")
	})
}

func TestObjectPastTheLimitsOfCOFF(t *testing.T) {
	const count = 66000 // of sections, and of relocations in one
	var source []byte
	for i := range count {
		source = fmt.Appendf(source, ".section .text$%d,\"xr\"\n.globl f%[1]d\nf%[1]d:\n.loc 1 %d\nret\n", i, i+1)
	}
	d := testbin.NewDir(t)
	d.Write("big.s", slices.Concat([]byte(".file 1 \"big.c\"\n"), source, []byte(unitWithOnlyLines)))
	d.Run("clang --target=x86_64-w64-mingw32 -c big.s")
	convertCleanly(t, d, "big.o").want(count-1, fmt.Sprintf("f%d@big.c:%d", count-1, count))
}

const unitWithOnlyLines = `.section .debug_abbrev,"dr"
	.byte 1, 0x11, 0, 0x10, 0x17, 0, 0, 0
	.section .debug_info,"dr"
	.long 12; .short 4; .long 0; .byte 8, 1; .long 0
`

func TestFoldedFunctionsInAPDB(t *testing.T) {
	d := testbin.NewDir(t)
	d.Run(strings.NewReplacer("-gdwarf", "-gcodeview", "-debug:dwarf", "-debug").Replace(testbin.FoldedCode()["pe -g"]))
	c := convertCleanly(t, d, "app")
	twins := map[string]bool{}
	for _, address := range c.code() {
		for _, f := range c.frames(address) {
			isNumbered := strings.HasPrefix(f.Name, "twin") || strings.HasPrefix(f.Name, "inner")
			if isNumbered && strings.TrimLeft(f.Name, "twiner_") != fmt.Sprint(f.Line) {
				t.Fatalf("at %#x: %s", address, c.brief(address))
			}
			if strings.HasPrefix(f.Name, "twin") {
				twins[f.Name] = true
			}
		}
	}
	if len(twins) != 4 {
		t.Errorf("want one of each of four pairs, got %v", twins)
	}
}

func TestPublicSymbolsNameCodeWithoutDebugData(t *testing.T) {
	const script = `$CC -g -gcodeview app.c; $CC -ffunction-sections lib.c
		$LD -debug app.o lib.o -out:app.exe; $LD -debug:symtab app.o lib.o -out:twin.exe`
	testbin.Each(t, testbin.ForWindows(script), func(t *testing.T, d *testbin.Dir) {
		c, err := tryConvert(t, d, "app.exe", convert.Options{Symbols: true})
		if err != nil {
			t.Fatal(err)
		}
		twin := convertCleanly(t, d, "twin.exe")
		for _, name := range []string{"probe", "note", "scan", "unused"} {
			c.want(twin.startOf(name)+4, name)
		}
		if !slices.ContainsFunc(c.result.Data, func(s convert.Symbol) bool { return s.Name == "sink" }) {
			t.Errorf("the variables are %v", c.result.Data)
		}
	})
}

// Only every other function is exported, and none must be named for its neighbour.
func TestExportsNameOnlyTheirOwnCode(t *testing.T) {
	const script = `$CC -g -gcodeview app.c lib.c
		$LD -dll -noentry -debug -export:work -export:probe -export:give_up -export:scan -export:far=other.near app.o lib.o -out:app.dll
		mv app.pdb full.pdb`
	testbin.Each(t, testbin.ForWindows(script), func(t *testing.T, d *testbin.Dir) {
		c, full := convertCleanly(t, d, "app.dll"), convertCleanly(t, d, "full.pdb")
		var named []string
		for i := range full.Len() {
			r, id, _ := full.Symbol(i)
			r = gsym.Range{Start: c.found.ImageStart + r.Start, End: c.found.ImageStart + r.End}
			index, err := c.Find(r.Start)
			if err != nil {
				continue
			}
			named = append(named, full.String(id))
			c.want(r.Start, full.String(id))
			// Thumb's instructions are not read, so there a function without unwind data has only its start.
			if got, _, _ := c.Symbol(index); got != r && (c.found.Arch != "arm" || got.End > r.End) {
				t.Errorf("%s is at %#x, want %#x", full.String(id), got, r)
			}
		}
		if want := []string{"work", "probe", "give_up", "scan"}; !slices.Equal(named, want) || c.Len() != len(want) {
			t.Errorf("%d functions name %v, want %v", c.Len(), named, want)
		}
	})
}
