package breakpad

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

const (
	module = "MODULE Linux x86_64 33221100554477668899AABBCCDDEEFF0 app\n"
	sample = module + `INFO CODE_ID 00112233445566778899AABBCCDDEEFF01020304
FILE 0 a.cc
FILE 7 my dir/b.h
INLINE_ORIGIN 0 in(int, int)
INLINE_ORIGIN 1 mid
FUNC 1120 20 0 work
INLINE 0 7 0 1 1120 1b
INLINE 1 4 7 0 1120 f
1120 6 2 7
1126 9 3 7
112f c 5 7
113d 3 8 0
FUNC m 11a0 a 0 next
11a0 a 20 0
PUBLIC 1000 0 _init
PUBLIC m 11b0 0 _fini
` + unwindRules
	unwindRules = "STACK CFI INIT 1120 20 .cfa: $rsp 8 + .ra: .cfa -8 + ^\nSTACK CFI 1121 .cfa: $rsp 16 +\n"
)

// A result is all that reading a file gives, in a form that can be compared.
type result struct {
	GSYM     []byte
	Multiple []uint64
	Publics  []string
	Limits   []uint64
	Warnings string
}

func readText(t testing.TB, text string, partSize, jobs int) (r result) {
	t.Helper()
	f := &file{data: []byte(text), builder: &gsym.Builder{Jobs: 1}}
	contents, err := f.read(t.Context(), parallel.NewPool(jobs), partSize)
	if err != nil {
		t.Fatal(err)
	}
	for _, fn := range contents.Functions {
		f.builder.AddRecords(fn.Record)
		if fn.Multiple {
			r.Multiple = append(r.Multiple, fn.Range().Start)
		}
	}
	for _, p := range contents.Publics {
		r.Publics = append(r.Publics, fmt.Sprintf("%x %s", p.Address, p.Name))
	}
	r.Limits, r.Warnings = contents.Limits, strings.Join(contents.Warnings, "\n")
	image, err := f.builder.Finish(gsym.Header{})
	if errors.Is(err, gsym.ErrEmpty) {
		return r
	}
	var out bytes.Buffer
	if err == nil {
		_, err = image.WriteTo(&out)
	}
	if err != nil {
		t.Fatal(err)
	}
	r.GSYM = out.Bytes()
	return r
}

func read(t testing.TB, text string) result {
	t.Helper()
	return readText(t, text, partSize, 1)
}

// at spells the frames at an address as "in@b.h:3 work@a.cc:7".
func (r result) at(t testing.TB, address uint64) string {
	t.Helper()
	reader, err := gsym.NewReader(r.GSYM)
	if err != nil {
		t.Fatal(err)
	}
	location, err := reader.Lookup(address, nil)
	if err != nil && !errors.Is(err, gsym.ErrNotFound) {
		t.Fatal(err)
	}
	var frames []string
	for _, f := range location.Frames {
		frames = append(frames, fmt.Sprintf("%s@%s:%d", reader.String(f.Name), reader.Path(f.File), f.Line))
	}
	return strings.Join(frames, " ")
}

const sampleFrames = "in(int, int)@my dir/b.h:3 mid@my dir/b.h:4 work@a.cc:7" // at 0x1126

func TestRecords(t *testing.T) {
	r := read(t, sample)
	for address, want := range map[uint64]string{
		0x111f: "", 0x1126: sampleFrames, 0x112f: "mid@my dir/b.h:5 work@a.cc:7",
		0x113b: "work@:0", 0x113f: "work@a.cc:8", 0x1140: "", 0x11a9: "next@a.cc:20",
	} {
		if got := r.at(t, address); got != want {
			t.Errorf("at %#x: got %q, want %q", address, got, want)
		}
	}
	want := result{r.GSYM, []uint64{0x11a0}, []string{"1000 _init", "11b0 _fini"}, []uint64{0x1120, 0x1140}, ""}
	if !reflect.DeepEqual(r, want) {
		t.Errorf("got %+v", r)
	}
}

func TestSpellingsOfOneFile(t *testing.T) {
	replace := func(pattern, with string) string { return regexp.MustCompile(pattern).ReplaceAllString(sample, with) }
	tables := regexp.MustCompile(`(?m)^(FILE|INLINE_ORIGIN) .*\n`)
	want := read(t, sample)
	wantModule, _ := ReadModule([]byte(sample))
	for name, text := range map[string]string{
		"CRLF":             replace("\n", "\r\n"),
		"byte order mark":  byteOrderMark + sample,
		"blank lines":      byteOrderMark + "\n" + replace("\n", "\n\n \r\n"),
		"trailing spaces":  replace("\n", " \t\n"),
		"indented":         replace("(?m)^", "  "),
		"tabs":             replace(` ([0-9m])\b`, "\t$1"),
		"upper-case hex":   regexp.MustCompile(`\b(\d\w*|[acf])[ \n]`).ReplaceAllStringFunc(sample, strings.ToUpper),
		"lower-case IDs":   strings.ReplaceAll(sample, "AABBCCDDEEFF", "aabbccddeeff"),
		"leading zeros":    replace(`\b(\d\w{0,3})\b`, "00000000000000000000$1"),
		"no final newline": strings.TrimSuffix(sample, "\n"),
		"tables last":      tables.ReplaceAllString(sample, "") + strings.Join(tables.FindAllString(sample, -1), ""),
		"tables twice":     sample + strings.Join(tables.FindAllString(sample, -1), ""),
		"rows unsorted":    replace(`(1120 6 .*\n)(1126 .*\n)`, "$2$1"),
		"calls last":       replace(`((?:INLINE .*\n)+)((?:11.*\n)+)`, "$2$1"),
		"callee first":     replace(`(INLINE 0 .*\n)(INLINE 1 .*\n)`, "$2$1"),
		"more INFO":        replace("INFO", "INFO GENERATOR some tool\nINFO"),
		"PUBLIC at 0":      sample + "PUBLIC 0 0 absolute\n",
	} {
		if got := read(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
		if got, err := ReadModule([]byte(text)); !HasMagic([]byte(text)) || !reflect.DeepEqual(got, wantModule) {
			t.Errorf("%s: got %+v and the error %v", name, got, err)
		}
	}
}

func TestOldInlineRecords(t *testing.T) {
	r := read(t, module+"FILE 0 a.cc\nINLINE_ORIGIN 0 0 in\nINLINE_ORIGIN 1 -1 mid\n"+
		"FUNC 10 8 0 work\nINLINE 0 7 1 10 8\nINLINE 1 4 0 10 2 14 2\n10 8 3 0\n")
	if got := r.at(t, 0x14); got != "in@a.cc:3 mid@:4 work@:7" || r.Warnings != "" {
		t.Errorf("got %q and the warnings %q", got, r.Warnings)
	}
}

func TestDamage(t *testing.T) {
	for _, c := range []struct{ old, new, frames, warning string }{
		{"1120 6 2 7", "1120 6 2x 7", sampleFrames, "line 10 of the symbol file is ignored: it is not a record"},
		{"1126 9 3 7", "1126 9 3", "in(int, int)@:0 mid@my dir/b.h:4 work@a.cc:7", "line 11 "},
		{"1126 9 3 7", "1126 9 4294967299 7", "in(int, int)@:0 mid@my dir/b.h:4 work@a.cc:7", "line 11 "},
		{"1126 9 3 7", "10000000000001126 9 3 7", "in(int, int)@:0 mid@my dir/b.h:4 work@a.cc:7", "line 11 "},
		{"1126 9 3 7", "1126 9 3 6", "in(int, int)@:3 mid@my dir/b.h:4 work@a.cc:7", "line 11 of the symbol file names a FILE"},
		{"4 7 0 1120 f", "4 7 9 1120 f", "??@my dir/b.h:3 mid@my dir/b.h:4 work@a.cc:7", "line 9 of the symbol file names an INLINE_ORIGIN"},
		{"4 7 0 1120 f", "4 0 1120 f", "work@:0", "line 9 of the symbol file is not a sound INLINE"},
		{"4 7 0 1120 f", "4 7 0 1120 g", "work@:0", "line 9 "},
		{"INLINE 1 4", "INLINE 99999 4", "work@:0", "line 9 "},
		{"INLINE 1 4", "INLIME 1 4", "work@:0", "line 9 "},
		{"FUNC 1120 20", "FUNC 1120 2g", "", "line 7 of the symbol file is a damaged FUNC"},
		{"FUNC 1120 20", "FUNC 1120 100000000", "", "line 7 "},
		{"FUNC 1120 20 0 work\n", "", "", "line 9 of the symbol file is ignored: it is outside"},
		{"FUNC m", "FUNK m", sampleFrames, "line 14 "},
		{"FILE 0 a.cc", "FILE 0 a.cc\nFILE 0 z.c", "in(int, int)@my dir/b.h:3 mid@my dir/b.h:4 work@:7", "defines a number again"},
		{"FILE 0 a.cc", "FILE 0 a.cc\nFILE x z.c", sampleFrames, "line 4 of the symbol file is ignored: its number"},
		{"CFI INIT", "CFI INTO", sampleFrames, "line 18 of the symbol file is ignored: it is a damaged STACK"},
		{"16 +\n", "16 +\n" + module + "FILE 0 z.c\nFUNC 1126 1 0 other\n", sampleFrames, "line 20 of the symbol file starts a second module"},
		{"ini\n" + unwindRules, "", sampleFrames, "line 17 of the symbol file has no newline, so the file may be cut off"},
		{"PUBLIC 1000", strings.Repeat("?\n", 25) + "PUBLIC 1000", sampleFrames, "the symbol file has 15 more faults"},
	} {
		r := read(t, strings.Replace(sample, c.old, c.new, 1))
		if got := r.at(t, 0x1126); got != c.frames || !strings.Contains(r.Warnings, c.warning) {
			t.Errorf("with %q: got %q and the warnings %q", c.new, got, r.Warnings)
		}
	}
}

func TestWhatIsLostStillEndsAPublic(t *testing.T) {
	for records, limit := range map[string]uint64{
		"PUBLIC 10 0 a\nPUBLIC 2g 0 b\n":                       0x11,
		"PUBLIC 10 0 a\nPUBLIK 20 0 b\n":                       0x11,
		"FUNC 2g 4 0 b\n20 4 1 0\nPUBLIC 10 0 a\n":             0x20,
		"PUBLIC 10 0 a\nPUBLIC 20 0 <.plt ELF section in x>\n": 0x20,
	} {
		if r := read(t, module+records); !slices.Equal(r.Limits, []uint64{limit}) || !slices.Equal(r.Publics, []string{"10 a"}) {
			t.Errorf("%q: got %+v", records, r)
		}
	}
}

// TestCallsInAnyOrder gives each byte of a function a random stack. All the bytes with
// one call at one depth share a record, whatever their callers, as in Mozilla's files.
func TestCallsInAnyOrder(t *testing.T) {
	const size, origins = 40, 3
	for seed := range uint64(200) {
		dice := rand.New(rand.NewPCG(seed, 0))
		records := make([]string, 4*origins)
		var want [size]string
		for address := range want {
			caller := "f"
			for depth := range dice.IntN(5) {
				origin := dice.IntN(origins)
				i := depth*origins + origin
				if records[i] == "" {
					records[i] = fmt.Sprintf("\nINLINE %d %d 0 %d", depth, i, origin)
				}
				records[i] += fmt.Sprintf(" %x 1", address)
				want[address] = fmt.Sprintf(" %s@a.cc:%d%s", caller, i, want[address])
				caller = fmt.Sprint("g", origin)
			}
			want[address] = caller + "@a.cc:99" + want[address]
		}
		if seed%2 == 0 {
			dice.Shuffle(len(records), reflect.Swapper(records))
		}
		r := read(t, module+"FILE 0 a.cc\nINLINE_ORIGIN 0 g0\nINLINE_ORIGIN 1 g1\nINLINE_ORIGIN 2 g2\nFUNC 0 28 0 f"+
			strings.Join(records, "")+"\n0 28 99 0\n")
		for address, frames := range want {
			if got := r.at(t, uint64(address)); got != frames {
				t.Fatalf("seed %d, at %#x: got %q, want %q", seed, address, got, frames)
			}
		}
	}
}

func TestPartsDoNotShow(t *testing.T) {
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 0))
		records := strings.SplitAfter(sample, "\n")[1:]
		text := []byte(module)
		for range 60 {
			text = append(text, records[dice.IntN(len(records))]...)
		}
		for range dice.IntN(8) {
			text[dice.IntN(len(text))] = "0af \nX"[dice.IntN(6)]
		}
		if whole, parts := read(t, string(text)), readText(t, string(text), 1+dice.IntN(200), 0); !reflect.DeepEqual(whole, parts) {
			t.Fatalf("seed %d: in parts it gives\n%+v\nand whole\n%+v", seed, parts, whole)
		}
	}
}

func TestModules(t *testing.T) {
	const guid = "00112233445566778899AABBCCDDEEFF"
	for header, want := range map[string]string{
		sample: "x86_64 00112233445566778899aabbccddeeff01020304 0",
		module: "x86_64 00112233445566778899aabbccddeeff 0",
		"MODULE windows x86 " + guid + "1a app.pdb\r\nINFO CODE_ID 5F0A1B2C4000 app.exe\r\n": "x86 00112233445566778899aabbccddeeff 26",
		"MODULE mac arm64 " + guid + "0 My App\n":                                            "arm64 00112233445566778899aabbccddeeff 0",
		"MODULE Linux arm " + strings.Repeat("0", 33) + " app\n":                             "arm  0",
		"MODULE Linux arm " + guid + "x app\n":                                               "its MODULE record is damaged",
		strings.ReplaceAll(sample, "\n", "\r"):                                               "it is a Breakpad symbol file whose lines end with CR alone",
		inUTF16("MODULE windows x86_64 " + guid + "1 app.pdb\r\n"):                           "it is a Breakpad symbol file in UTF-16",
	} {
		m, err := ReadModule([]byte(header))
		got := fmt.Sprintf("%s %x %d", m.Arch, m.ID, m.Age)
		if err != nil {
			got = err.Error()
		}
		if !HasMagic([]byte(header)) || !strings.HasPrefix(got, want) {
			t.Errorf("%.60q: got %q, want %q", header, got, want)
		}
	}
}

func inUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(byteOrderMark + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestOtherTextHasNoMagic(t *testing.T) {
	for _, text := range []string{
		"", "MODULE", "MODULE Hello;\nFROM InOut IMPORT WriteString;\nBEGIN\nEND Hello.\n",
		"MODULE constants\n  IMPLICIT NONE\n  REAL, PARAMETER :: pi = 3.14159265\nEND MODULE\n",
		"MODULE = Foo PACKAGE = Foo\n", "MODULE.bazel\nMODULE.bazel.lock\n", "MODULE a b deadbeef",
		"MODULE a b\n00112233445566778899AABBCCDDEEFF0 c\n", inUTF16("MODULE Hello; FROM InOut IMPORT WriteString;"),
	} {
		if HasMagic([]byte(text)) {
			t.Errorf("%q passes for a symbol file", text)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample, uint8(20))
	f.Add(module+"INLINE_ORIGIN 0 -1 in\nFUNC 10 8 0 f\nINLINE 1 4 0 10 2\nINLINE 0 4 0 10 4\nSTACK WIN 4 10\n", uint8(0))
	f.Fuzz(func(t *testing.T, text string, partSize uint8) {
		if HasMagic([]byte(text)) {
			_, _ = ReadModule([]byte(text)) // it must only return
		}
		whole := read(t, text)
		if parts := readText(t, text, 1+int(partSize), 1); !reflect.DeepEqual(whole, parts) {
			t.Fatalf("in parts it gives\n%+v\nand whole\n%+v", parts, whole)
		}
		if whole.GSYM != nil {
			whole.at(t, 0x1126)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	text := []byte(sample)
	for at := 0x2000; len(text) < 8<<20; at += 0x100 {
		text = fmt.Appendf(text, "FUNC %x 100 0 f%[1]d(int)\nINLINE 0 7 0 1 %[1]x 40\nINLINE 1 4 7 0 %[1]x 8\n", at)
		for offset := 0; offset < 0x100; offset += 8 {
			text = fmt.Appendf(text, "%x 8 %d %d\n", at+offset, 100+offset%37, 7*(offset/64%2))
		}
	}
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := Read(b.Context(), text, 0, gsym.NewBuilder(), parallel.NewPool(1)); err != nil {
			b.Fatal(err)
		}
	}
}

func TestCallsThatSplitPastTheLimit(t *testing.T) {
	var text strings.Builder
	text.WriteString("MODULE Linux x86_64 000000000000000000000000000000000 a\nFILE 0 a.c\nINLINE_ORIGIN 0 in\nFUNC 1000 200 0 f\n")
	for i := range 0x200 {
		fmt.Fprintf(&text, "INLINE 0 %d 0 0 %x 1\n", i+1, 0x1000+i)
	}
	for depth := 1; depth < 0x200; depth++ {
		fmt.Fprintf(&text, "INLINE %d 1 0 0 1000 200\n", depth)
	}
	if got := read(t, text.String()+"1000 200 7 0\n").at(t, 0x1000); strings.Contains(got, "a.c") || !strings.HasPrefix(got, "f") {
		t.Errorf("got %.100s, want only the name", got)
	}
}
