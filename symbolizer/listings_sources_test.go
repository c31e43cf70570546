package symbolizer_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/testbin"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func TestSourceFilesAreTheInverseOfLookups(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`gcc -g -O2 app.cc lib.c -lstdc++ -o gcc; clang -g -O2 app.cc lib.c -lstdc++ -o clang
		llvm-gsymutil --convert gcc -o llvm.gsym`)
	binaries := []string{"gcc", "clang", "llvm.gsym"}
	for seed := range uint64(20) {
		file, _ := testbin.Sample(seed)
		binaries = append(binaries, fmt.Sprint("model", seed))
		d.Write(binaries[len(binaries)-1], file)
	}
	for _, name := range binaries {
		t.Run(name, func(t *testing.T) { wantInverse(t, mustOpen(t, d.Join(name))) })
	}
}

func wantInverse(t *testing.T, b *symbolizer.Binary) {
	want := rangesFromLookups(b)
	files := must(b.SourceFiles())
	if len(files) != len(want) || len(files) == 0 {
		t.Fatalf("the files are %v, and lookups give %q", files, slices.Sorted(maps.Keys(want)))
	}
	for i, file := range files {
		if got := must(b.LineRanges(i)); !slices.Equal(got, want[file.Path]) {
			t.Fatalf("%s has\n%v\nand lookups give\n%v", file.Path, got, want[file.Path])
		}
		var table strings.Builder
		starts := map[int][]uint64{}
		for _, r := range want[file.Path] {
			fmt.Fprintf(&table, "%d\t%#x\t%#x\t%s\t%s\n", r.Line, r.Start, r.End, r.Function, r.Outer)
			starts[r.Line] = slices.Compact(append(starts[r.Line], r.Start))
		}
		if size, got := must(b.SourceTableSize(i)), must(b.SourceTable(i)); string(got) != table.String() || size != int64(len(got)) {
			t.Errorf("%s has the size %d, and the %d bytes\n%s", file.Path, size, len(got), got)
		}
		for line, want := range starts {
			if got := must(b.LineStarts(file.Path, line)); !slices.Equal(got, want) {
				t.Errorf("%s:%d starts at %#x, want %#x", file.Path, line, got, want)
			}
		}
	}
}

// rangesFromLookups looks up every address, and returns the ranges of each path.
func rangesFromLookups(b *symbolizer.Binary) map[string][]symbolizer.LineRange {
	type place struct {
		file, name string
		line       int
		function   uint64
	}
	ranges := map[string][]symbolizer.LineRange{}
	latest := map[place]int{}
	var a symbolizer.Answer
	for at := must(b.Function(0)).Start; at <= must(b.Function(b.Info().Functions-1)).End; at++ {
		_ = b.LookupInto(&a, at) // a miss has no frames
		for _, f := range slices.Backward(a.Frames) {
			if f.File == "" {
				continue
			}
			p := place{path.Clean(f.File), f.Name, f.Line, a.Start}
			if i, ok := latest[p]; !ok || ranges[p.file][i].End < at {
				latest[p] = len(ranges[p.file])
				outer := a.Frames[len(a.Frames)-1].Function
				r := symbolizer.LineRange{Range: gsym.Range{Start: at}, Line: f.Line, Function: f.Function, Outer: outer}
				ranges[p.file] = append(ranges[p.file], r)
			}
			ranges[p.file][latest[p]].End = at + 1
		}
	}
	for _, inFile := range ranges {
		slices.SortStableFunc(inFile, func(a, b symbolizer.LineRange) int { return cmp.Compare(a.Line, b.Line) })
	}
	return ranges
}

// gsymWithPaths returns a GSYM with a function for each path, every 16 bytes from 0x1000.
// Each has a byte at line 0, 10 and 20, and then another at line 10.
func gsymWithPaths(t *testing.T, paths ...string) []byte {
	t.Helper()
	builder := gsym.NewBuilder()
	for i, path := range paths {
		start := 0x1000 + 16*uint64(i)
		fn := gsym.Function{Range: gsym.Range{Start: start, End: start + 4}, Name: builder.String([]byte("f\tg"))}
		for j, line := range []uint32{0, 10, 20, 10} {
			fn.Rows = append(fn.Rows, gsym.Row{Address: start + uint64(j), File: builder.File([]byte(path)), Line: line})
		}
		if err := builder.Add(&fn); err != nil {
			t.Fatal(err)
		}
	}
	var out bytes.Buffer
	must(must(builder.Finish(gsym.Header{})).WriteTo(&out))
	return out.Bytes()
}

func openGSYM(t *testing.T, data []byte) *symbolizer.Binary {
	t.Helper()
	return mustOpen(t, testbin.NewDir(t).Write("app.gsym", data))
}

func TestSourceFilesHaveNamesFitForATree(t *testing.T) {
	longest := strings.Repeat("x", names.MaxFileName)
	stated := map[string][]string{ // by name
		"src/a.c":                        {"/src/a.c", "src/./a.c", "//src/lib/../a.c", `\src\a.c`, "/../src/a.c"},
		"C:/work/b.c":                    {`C:\work\b.c`, `C:\work/b.c`},
		"%2E%2E/%2E%2E/up.c":             {"../../up.c"},
		"%252E%252E/100%25/a%09b%FF.c":   {"%2E%2E/100%/a\tb\xff.c"},
		"%2E":                            {".", "/", "lib/.."},
		"src%00":                         {"/src", "/src/"},
		"src.c":                          {"src.c"}, // which sorts between src and src/
		longest + "/c.c":                 {longest + "/c.c"},
		names.FileName(longest + "\x00"): {longest},
		names.FileName(longest + "y"):    {longest + "y"},
	}
	b := openGSYM(t, gsymWithPaths(t, append(slices.Concat(slices.Collect(maps.Values(stated))...), "")...))
	var listed []string
	for i, file := range must(b.SourceFiles()) {
		listed = append(listed, file.Name)
		table := must(b.SourceTable(i))
		if bytes.Count(table, []byte("\tf\\x09g\tf\\x09g\n")) != 4*len(stated[file.Name]) || must(b.SourceTableSize(i)) != int64(len(table)) {
			t.Errorf("%s has\n%s", file.Name, table)
		}
		for _, path := range stated[file.Name] {
			if got, err := b.FindSourceFile(path); got != i || err != nil {
				t.Errorf("%q finds file %d, not %d; error %v", path, got, i, err)
			}
		}
	}
	if !slices.Equal(listed, slices.Sorted(maps.Keys(stated))) {
		t.Errorf("the names are %q", listed)
	}
	for _, i := range []int{-1, len(listed)} {
		_, rangesErr := b.LineRanges(i)
		_, sizeErr := b.SourceTableSize(i)
		if !errors.Is(rangesErr, symbolizer.ErrNotFound) || !errors.Is(sizeErr, symbolizer.ErrNotFound) {
			t.Errorf("number %d gave %v and %v", i, rangesErr, sizeErr)
		}
	}
}

func TestLineStartsMatchTrailingParts(t *testing.T) {
	b := openGSYM(t, gsymWithPaths(t,
		"/src/db/store.cc", `C:\win\main.c`, "util.h", "/src/util.h", "/a/x.c", "/b/x.c", "/c/x.c", "/d/x.c", "/e/x.c", "/f/x.c", "/g/x.c"))
	for file, function := range map[string]uint64{
		"store.cc": 0x1000, "db/store.cc": 0x1000, `.\db\store.cc`: 0x1000, "./store.cc": 0x1000, "/src/db/store.cc": 0x1000,
		"win/main.c": 0x1010, `C:\win\main.c`: 0x1010, "util.h": 0x1020, "src/util.h": 0x1030, "b/x.c": 0x1050,
	} {
		if got, err := b.LineStarts(file, 10); !slices.Equal(got, []uint64{function + 1, function + 3}) {
			t.Errorf("%s: got %#x and error %v", file, got, err)
		}
	}
	const noFile = "no source file has this name"
	for _, miss := range []struct {
		file   string
		line   int
		kind   error
		reason string
	}{
		{"tore.cc", 10, symbolizer.ErrNotFound, noFile},
		{"/db/store.cc", 10, symbolizer.ErrNotFound, "no source file has this path; try /src/db/store.cc"},
		{"src/db", 10, symbolizer.ErrNotFound, noFile},
		{"", 10, symbolizer.ErrNotFound, noFile},
		{"store.cc", -1, symbolizer.ErrNotFound, "this line has no code; the nearest that does is 10"},
		{"store.cc", 5, symbolizer.ErrNotFound, "this line has no code; the nearest that does is 10"},
		{"store.cc", 15, symbolizer.ErrNotFound, "this line has no code; the nearest that do are 10 and 20"},
		{"store.cc", 25, symbolizer.ErrNotFound, "this line has no code; the nearest that does is 20"},
		{"x.c", 10, symbolizer.ErrAmbiguous, "several source files have this name: /a/x.c, /b/x.c, /c/x.c, /d/x.c, /e/x.c, and 2 more"},
	} {
		if _, err := b.LineStarts(miss.file, miss.line); !errors.Is(err, miss.kind) || err.Error() != miss.reason {
			t.Errorf("%s:%d: got %v, want %s", miss.file, miss.line, err, miss.reason)
		}
	}
}

func TestABinaryWithoutLinesHasNoSourceFiles(t *testing.T) {
	b := openAwkwardNames(t)
	_, err := b.LineStarts("a.s", 1)
	if files := must(b.SourceFiles()); len(files) > 0 || !errors.Is(err, symbolizer.ErrNotFound) {
		t.Errorf("the files are %v, and a line gives %v", files, err)
	}
}

func TestDamageFailsEverySourceFile(t *testing.T) {
	data := gsymWithPaths(t, "a.c", "b.c")
	b := openGSYM(t, data[:len(data)-8])
	must(b.Lookup(0x1000))
	_, listErr := b.SourceFiles()
	_, lineErr := b.LineStarts("a.c", 10)
	if !errors.Is(listErr, gsym.ErrFormat) || !errors.Is(lineErr, gsym.ErrFormat) {
		t.Errorf("got %v and %v", listErr, lineErr)
	}
}
