package gsym_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// A sketch is functions whose IDs are plain numbers, spelled by name and file.
type sketch []gsym.Function

func name(id gsym.StringID) string { return strings.Repeat("do_", int(id%3)) + fmt.Sprint("f", id/3) }

func file(id gsym.FileID) string {
	return []string{"", "/root.c", "plain.c", fmt.Sprintf("/src/%d/a.c", id)}[min(id, 3)]
}

// randomSketch makes functions that overlap, with rows and calls that stick out of them.
func randomSketch(dice *rand.Rand, functions int, size uint64) (s sketch) {
	for range functions {
		start := 100 + dice.Uint64N(uint64(functions)*size/2+1)
		fn := gsym.Function{Range: gsym.Range{Start: start, End: start + 1 + dice.Uint64N(size)}, Name: gsym.StringID(dice.IntN(300))}
		for at := start - 2 + dice.Uint64N(4); at < fn.End+4 && dice.Uint64N(size) > 0; at += dice.Uint64N(1 << dice.IntN(7)) {
			fn.Rows = append(fn.Rows, gsym.Row{Address: at, File: gsym.FileID(dice.IntN(2) * dice.IntN(200)), Line: dice.Uint32N(1 << dice.IntN(32))})
		}
		for depth := 0; dice.Uint64N(size/8+2) > 0; depth = dice.IntN(depth + 2) {
			call := gsym.Inline{Depth: depth, Name: gsym.StringID(dice.IntN(300)), CallFile: gsym.FileID(dice.IntN(5)), CallLine: dice.Uint32N(500)}
			for range dice.IntN(4) {
				from := start - 2 + dice.Uint64N(fn.Size()+2)
				call.Ranges = append(call.Ranges, gsym.Range{Start: from, End: from + dice.Uint64N(size/4+1)})
			}
			fn.Inlines = append(fn.Inlines, call)
		}
		if !slices.ContainsFunc(s, func(other gsym.Function) bool { return other.Range == fn.Range }) {
			s = append(s, fn)
		}
	}
	return s
}

// build adds every function twice, from as many goroutines.
func (s sketch) build(t testing.TB, h gsym.Header) []byte {
	t.Helper()
	b := gsym.NewBuilder()
	var wg sync.WaitGroup
	for _, fn := range slices.Concat(s, s) {
		wg.Go(func() {
			fn.Name, fn.Rows, fn.Inlines = b.String([]byte(name(fn.Name))), slices.Clone(fn.Rows), slices.Clone(fn.Inlines)
			for i, row := range fn.Rows {
				fn.Rows[i].File = b.File([]byte(file(row.File)))
			}
			for i, call := range fn.Inlines {
				fn.Inlines[i].Name, fn.Inlines[i].CallFile = b.String([]byte(name(call.Name))), b.File([]byte(file(call.CallFile)))
			}
			if err := b.Add(&fn); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	image, err := b.Finish(h)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if n, err := image.WriteTo(&out); err != nil || n != image.Size() {
		t.Fatalf("wrote %d of %d bytes: %v", n, image.Size(), err)
	}
	return out.Bytes()
}

// beats is the rule for two ranges that hold one address.
func beats(a, b gsym.Range) bool {
	return b.Empty() || a.Start > b.Start || a.Start == b.Start && a.End < b.End
}

// frames works out an answer in the plainest way. Where sibling calls overlap
// it gives up, and returns only the outer frame's name.
func (s sketch) frames(address uint64) (frames []testbin.Frame, whole bool) {
	var fn gsym.Function
	for _, other := range s {
		if other.Contains(address) && beats(other.Range, fn.Range) {
			fn = other
		}
	}
	if fn.Empty() {
		return nil, true
	}
	frames = []testbin.Frame{{Name: name(fn.Name)}}
	var holds []bool // for each open level, whether the call there holds the address
	for _, call := range fn.Inlines {
		inCaller := call.Depth == 0 || holds[call.Depth-1]
		holds = append(holds[:call.Depth], inCaller && slices.ContainsFunc(call.Ranges, func(r gsym.Range) bool { return r.Contains(address) }))
		if !holds[call.Depth] {
			continue
		}
		if call.Depth != len(frames)-1 {
			return frames[len(frames)-1:], false
		}
		frames[0].File, frames[0].Line = file(call.CallFile), call.CallLine
		frames = slices.Insert(frames, 0, testbin.Frame{Name: name(call.Name)})
	}
	for _, row := range fn.Rows {
		if row.Address <= address {
			frames[0].File, frames[0].Line = file(row.File), row.Line
		}
	}
	return frames, true
}

func spell(t testing.TB, r *gsym.Reader, location gsym.Location, err error) (frames []testbin.Frame) {
	t.Helper()
	if err != nil && !errors.Is(err, gsym.ErrNotFound) {
		t.Fatal(err)
	}
	for _, f := range location.Frames {
		frames = append(frames, testbin.Frame{Name: r.String(f.Name), File: r.Path(f.File), Line: f.Line})
	}
	return frames
}

func open(t testing.TB, data []byte) *gsym.Reader {
	t.Helper()
	r, err := gsym.NewReader(data)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestLookupsMatchWhatWasAdded(t *testing.T) {
	for seed := range uint64(60) {
		dice := rand.New(rand.NewPCG(seed, 0))
		functions, size := 1+dice.IntN(12), uint64(1)<<(2+seed%10)
		s := randomSketch(dice, functions, size)
		header := gsym.Header{Order: []gsym.ByteOrder{binary.LittleEndian, binary.BigEndian}[seed%2]}
		data := s.build(t, header)
		slices.Reverse(s)
		if !bytes.Equal(data, s.build(t, header)) {
			t.Fatalf("seed %d: the bytes depend on the order of adding", seed)
		}
		r := open(t, data)
		index := gsym.NewIndex(r, 1<<30)
		for address := range 110 + uint64(functions+1)*size {
			location, err := r.Lookup(address, nil)
			got := spell(t, r, location, err)
			want, whole := s.frames(address)
			if whole && !slices.Equal(got, want) || !whole && got[len(got)-1].Name != want[0].Name {
				t.Fatalf("seed %d, at %#x: got %v, want %v", seed, address, got, want)
			}
			if fast, _ := index.Lookup(address, nil); !slices.Equal(fast.Frames, location.Frames) {
				t.Fatalf("seed %d, at %#x: the index gives %v, the reader %v", seed, address, fast, location)
			}
		}
	}
}

func TestPartsOfAFunctionMatchTheWhole(t *testing.T) {
	r := open(t, randomSketch(rand.New(rand.NewPCG(1, 0)), 50, 200).build(t, gsym.Header{}))
	for i := range r.Len() {
		want, err := r.Function(i)
		if err != nil {
			t.Fatal(err)
		}
		got := gsym.Function{Rows: want.Rows}
		got.Range, got.Name, err = r.Symbol(i)
		err = errors.Join(err, r.EachInline(i, func(call gsym.Inline) {
			call.Ranges = slices.Clone(call.Ranges)
			got.Inlines = append(got.Inlines, call)
		}))
		if err != nil || fmt.Sprint(got) != fmt.Sprint(*want) {
			t.Errorf("function %d: got %v and the error %v, want %v", i, got, err, *want)
		}
	}
}

func TestLLVMReadsEveryOrderAndWidth(t *testing.T) {
	d := testbin.NewDir(t)
	s := randomSketch(rand.New(rand.NewPCG(3, 0)), 6, 64)
	for _, order := range []gsym.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		for _, width := range []int{1, 2, 4, 8} {
			r := open(t, d.Read(d.Write("a.gsym", s.build(t, gsym.Header{Order: order, AddressWidth: width, UUID: make([]byte, 32)}))))
			if h := r.Header(); h.Order != order || h.AddressWidth != width || len(h.UUID) != gsym.MaxUUID {
				t.Errorf("the header is %+v", h)
			}
			if dump := d.Run("llvm-gsymutil a.gsym 2>&1"); strings.Contains(dump, "error") {
				t.Error(dump)
			}
			wantLLVM(t, d, "a.gsym", r, 90, 400)
		}
	}
}

// wantLLVM compares our lookups with llvm-gsymutil's.
func wantLLVM(t *testing.T, d *testbin.Dir, path string, r *gsym.Reader, from, to uint64) {
	t.Helper()
	out := d.Run(fmt.Sprintf("printf '0x%%x %s\n' $(seq %d %d) | llvm-gsymutil --addresses-from-stdin", path, from, to-1))
	pattern := regexp.MustCompile(`(?m)^(?:0x\w+:)? +(\S+)(?: \+ \d+)?(?: @ (.*):(\d+))?(?: \[inlined\])?$`)
	for i, reply := range strings.Split(out, "\n\n") {
		var want []testbin.Frame
		for _, m := range pattern.FindAllStringSubmatch(reply, -1) {
			line, _ := strconv.ParseUint(m[3], 10, 32)
			want = append(want, testbin.Frame{Name: m[1], File: strings.TrimSuffix(m[2], gsym.UnknownPath), Line: uint32(line)})
		}
		location, err := r.Lookup(from+uint64(i), nil)
		if got := spell(t, r, location, err); !slices.Equal(got, want) {
			t.Fatalf("at %#x: got %v, and LLVM says\n%s", from+uint64(i), got, reply)
		}
	}
}

func TestReadsWhatLLVMWrites(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`echo 'void note(int); void twin_a(int n) { note(n); note(1); } void twin_b(int n) { note(n); note(1); }' >twins.c
		gcc -g -O2 -fno-ipa-icf -ffunction-sections -fuse-ld=gold -Wl,--icf=all app.c lib.c twins.c -o app
		llvm-gsymutil --convert app -o plain.gsym; llvm-gsymutil --convert app --merged-functions -o merged.gsym
		printf 'functions:\n- name: work\n  callsites:\n  - return_offset: 9\n    match_regex: ["^probe$"]\n    flags: [InternalCall]\n' >calls.yaml
		llvm-gsymutil --convert app --callsites-yaml-file=calls.yaml -o calls.gsym`)
	var merged []string
	var sites []gsym.CallSite
	for _, name := range []string{"plain.gsym", "merged.gsym", "calls.gsym"} {
		f, err := gsym.Open(d.Join(name))
		if err != nil {
			t.Fatal(err)
		}
		wantLLVM(t, d, name, f.Reader, f.Start(0)-4, f.Start(f.Len()-1))
		for fn, err := range f.Functions() {
			if err != nil {
				t.Fatal(err)
			}
			for _, twin := range fn.Merged {
				merged = append(merged, f.String(fn.Name), f.String(twin.Name))
			}
			for _, site := range fn.CallSites {
				sites = append(sites, site)
				if site.ReturnAddress != fn.Start+9 || !site.Internal || f.String(site.Patterns[0]) != "^probe$" {
					t.Errorf("the call site is %+v", site)
				}
			}
		}
		f.Close()
	}
	if !slices.Contains(merged, "twin_a") || !slices.Contains(merged, "twin_b") || len(sites) != 1 {
		t.Errorf("merged functions %v, call sites %v", merged, sites)
	}
}

// Users keep .gsym files. This is one as the first release wrote it.
func TestOpensStoredFile(t *testing.T) {
	stored, _ := hex.DecodeString("4d59534701000100801040000000000001000000540000001f00000000000000000000000000000000000000000000000000000074000000" +
		"0300000000000000000000000d000000120000000d00000018000000006d61696e00737175617265002f737263006170702e63006d617468" +
		"2e6800004000000001000000010000000c0000007f040a0101050102037ac400020000001500000001004001010000000000012020000600" +
		"0000010c000000000000000000000000")
	r := open(t, stored)
	location, err := r.Lookup(0x4010a0, nil)
	want := []testbin.Frame{{Name: "square", File: "/src/math.h", Line: 3}, {Name: "main", File: "/src/app.c", Line: 12}}
	if got := spell(t, r, location, err); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestLookupAllocatesNothing(t *testing.T) {
	r, buf := open(t, exampleFile()), make([]gsym.Frame, 0, 4)
	if n := testing.AllocsPerRun(10, func() { _, _ = r.Lookup(0x4010a0, buf) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestErrors(t *testing.T) {
	good := exampleFile()
	for size := range len(good) - 3 {
		r, err := gsym.NewReader(good[:size])
		if err == nil {
			_, err = r.Lookup(0x4010a0, nil)
		}
		if !errors.Is(err, gsym.ErrFormat) {
			t.Errorf("cut to %d bytes: got %v", size, err)
		}
	}
	if _, err := gsym.NewReader(slices.Concat(good[:4], []byte{3}, good[5:])); err == nil || !strings.Contains(err.Error(), "version 3") {
		t.Errorf("version 3: got %v", err)
	}
	b := gsym.NewBuilder()
	if err := b.Add(&gsym.Function{Range: gsym.Range{End: 1 << 32}}); !errors.Is(err, gsym.ErrTooLarge) {
		t.Errorf("a function of 4 GiB: got %v", err)
	}
	if _, err := b.Finish(gsym.Header{}); !errors.Is(err, gsym.ErrEmpty) {
		t.Errorf("no functions: got %v", err)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(exampleFile(), uint16(0x20))
	for seed := range uint64(4) {
		f.Add(randomSketch(rand.New(rand.NewPCG(seed, 0)), 2, 16<<(2*seed)).build(f, gsym.Header{}), uint16(5))
	}
	f.Fuzz(readAnything)
}

// readAnything checks that any bytes give an answer or ErrFormat, and that an Index agrees with its Reader.
func readAnything(t *testing.T, data []byte, offset uint16) {
	r, err := gsym.NewReader(data)
	if err != nil {
		return
	}
	index := gsym.NewIndex(r, 1<<30)
	inverter := gsym.NewInverter(r)
	for i := range min(r.Len(), 20) {
		if _, err := inverter.Extents(i); err != nil && !errors.Is(err, gsym.ErrFormat) {
			t.Fatal(err)
		}
		fn, err := r.Function(i)
		if err != nil && !errors.Is(err, gsym.ErrFormat) {
			t.Fatal(err)
		}
		if code, name, _ := r.Symbol(i); err == nil && (code != fn.Range || name != fn.Name) {
			t.Fatalf("the symbol is %d at %v, the function %v", name, code, fn)
		}
		location, err := r.Lookup(r.Start(i)+uint64(offset), nil)
		fast, _ := index.Lookup(r.Start(i)+uint64(offset), nil)
		if err == nil && !slices.Equal(spell(t, r, location, err), spell(t, r, fast, nil)) {
			t.Fatalf("the index gives %v, the reader %v", fast, location)
		}
	}
}

func BenchmarkLookup(b *testing.B) {
	r := open(b, randomSketch(rand.New(rand.NewPCG(1, 0)), 2000, 4096).build(b, gsym.Header{}))
	for name, lookup := range map[string]func(uint64, []gsym.Frame) (gsym.Location, error){"reader": r.Lookup, "index": gsym.NewIndex(r, 1<<30).Lookup} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			buf := make([]gsym.Frame, 0, 64)
			for i := uint64(0); b.Loop(); i += 7919 {
				_, _ = lookup(i%(1000*4096), buf)
			}
		})
	}
}

func BenchmarkEncode(b *testing.B) {
	s, builder := randomSketch(rand.New(rand.NewPCG(1, 0)), 200, 1024), gsym.NewBuilder()
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, err := builder.Encode(&s[i%len(s)]); err != nil {
			b.Fatal(err)
		}
	}
}
