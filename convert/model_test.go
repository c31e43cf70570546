package convert_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func TestEveryEncodingAndForm(t *testing.T) {
	d := testbin.NewDir(t)
	for seed, encoding := range testbin.Encodings() {
		m := testbin.NewModel(uint64(seed), encoding, 3, 8)
		c := convertCleanly(t, d, d.Write("app", m.ELF(m.DWARF())))
		for address := uint64(testbin.ModelBase - 1); address <= m.End(); address++ {
			if want, got := m.Frames(address), c.frames(address); !slices.Equal(want, got) {
				t.Fatalf("%+v, at %#x: got %v, want %v", encoding, address, got, want)
			}
		}
	}
}

// cutShort damages the last unit, so that symbols and a warning take part.
func cutShort(sections []testbin.NamedSection) []testbin.NamedSection {
	sections[0].Data = sections[0].Data[:len(sections[0].Data)-1]
	return sections
}

// everything returns the whole Result as bytes, in the form that the pinned hashes were taken of.
func (c *converted) everything() []byte {
	sized := func(dst, data []byte) []byte { return append(binary.AppendUvarint(dst, uint64(len(data))), data...) }
	var warnings []byte
	for _, text := range c.result.Warnings {
		warnings = sized(warnings, []byte(text))
	}
	out := sized(slices.Clone(c.bytes), warnings)
	for _, symbols := range [][]convert.Symbol{c.result.Aliases, c.result.Data} {
		var list []byte
		var previous uint64
		for _, s := range symbols {
			list = binary.AppendUvarint(list, s.Address-previous)
			list = binary.AppendUvarint(list, s.Size)
			list = sized(list, []byte(s.Name))
			previous = s.Address
		}
		out = sized(out, list)
	}
	return binary.LittleEndian.AppendUint64(out, uint64(c.result.Image.Size()))
}

// If this fails after a deliberate change, raise convert.Version and add its hashes.
// Otherwise caches would go on serving the old answers.
func TestOutputChangesOnlyWithVersion(t *testing.T) {
	all := testbin.Encodings()
	usual := slices.DeleteFunc(testbin.Encodings(), func(e testbin.Encoding) bool { return e.BigEndian || e.AddressSize == 4 })
	for name, format := range map[string]struct {
		encodings []testbin.Encoding
		write     func(*testbin.Model) []byte
		hashes    map[int]string // by version
	}{
		"ELF": {
			all, func(m *testbin.Model) []byte { return m.ELF(cutShort(m.DWARF())) },
			map[int]string{4: "f3ba610ceb1fd598c9785b6b9e77a99f3e85d3b5823b15f18eb921bf94d153f3"},
		},
		"Mach-O": {
			usual, func(m *testbin.Model) []byte { return m.MachO(cutShort(m.DWARF())) },
			map[int]string{4: "f6c016d03d7f6fb538d4b4d3e290c82afd0bf5a11b9202a8c97f872abdc0c035"},
		},
		"PE": {
			usual, func(m *testbin.Model) []byte { return m.PE(cutShort(m.DWARF())) },
			map[int]string{4: "41d713b1c80d02d711a4d8217b1b3879a947a9c3cde1ceed69045060e6cf3065"},
		},
		"pclntab": {
			all, func(m *testbin.Model) []byte { return m.ELF(m.Pclntab()) },
			map[int]string{4: "36b63162ee5fbc41d7b5ec1568f74eb8217b27eda646b8841c95ed1c01d9bd48"},
		},
	} {
		d, sum := testbin.NewDir(t), sha256.New()
		for seed, encoding := range format.encodings {
			m := testbin.NewModel(uint64(seed), encoding, 4, 20)
			c, err := tryConvert(t, d, d.Write("app", format.write(m)), convert.Options{Symbols: true})
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			sum.Write(c.everything())
			if !slices.ContainsFunc(c.code(), func(address uint64) bool { return len(c.frames(address)) > 2 }) {
				t.Fatalf("%s has no nested calls, so its hash would pin little: %s", name, c.warnings)
			}
		}
		if got := fmt.Sprintf("%x", sum.Sum(nil)); got != format.hashes[convert.Version] {
			t.Errorf("%s: version %d now gives %s", name, convert.Version, got)
		}
	}
}

// There are no more workers than GOMAXPROCS, so this varies that too. It is not
// parallel, since GOMAXPROCS is the whole process's.
func TestSameBytesAtAnyJobs(t *testing.T) {
	defer runtime.SetDefaultGOMAXPROCS()
	d := testbin.WithSources(t)
	m := testbin.NewModel(1, testbin.Encodings()[3], 200, 10)
	d.Write("model", m.ELF(m.DWARF()))
	d.Write("symbols", testbin.NewModel(2, testbin.Encodings()[3], 500, 20).ELF(nil))
	d.Write("shared", testbin.SharedLineProgram(200))
	// Each copy of the templates is described by every unit, and kept once.
	d.Run(`for i in $(seq 12); do g++ -g -O2 -w -c app.cc -o $i.o; done; gcc -g -O2 -c lib.c; g++ -Wl,-z,muldefs *.o -o duplicates`)
	for _, name := range []string{"model", "symbols", "shared", "duplicates"} {
		var want []byte
		for _, procs := range []int{1, 2, 7, 32} {
			runtime.GOMAXPROCS(procs)
			for _, jobs := range []int{1, 0, 3, math.MaxInt} {
				c, err := tryConvert(t, d, name, convert.Options{Jobs: jobs, Symbols: true})
				if err != nil {
					t.Fatalf("%s: %v", name, err)
				}
				got := c.everything()
				if want == nil {
					want = got
				}
				if !bytes.Equal(got, want) {
					t.Errorf("%s differs with %d jobs at GOMAXPROCS %d", name, jobs, procs)
				}
			}
		}
	}
}

func TestDamagedUnitCostsOnlyItself(t *testing.T) {
	d := testbin.NewDir(t)
	m := testbin.NewModel(7, testbin.Encoding{Version: 4, AddressSize: 8, OffsetSize: 4}, 3, 8)
	for want, damage := range map[string]func(unit []byte){
		"DWARF version 9":        func(unit []byte) { unit[4] = 9 },
		"an address size of 200": func(unit []byte) { unit[10] = 200 },
		"there is no entry":      func(unit []byte) { copy(unit[11:], "\xff\xff\x7f") },
		"is ignored":             func(unit []byte) { clear(unit[100:200]) },
	} {
		sections := m.DWARF()
		info := sections[0].Data
		damage(info[4+binary.LittleEndian.Uint32(info):])
		c := convertWithWarnings(t, d, d.Write("app", m.ELF(sections)))
		c.wantWarning(want)
		for unit, functions := range m.Units {
			for _, fn := range functions {
				want := m.Frames(fn.Ranges[0][0])
				if fn.Discarded || unit == 1 && fn.Symbolless {
					continue
				} else if unit == 1 {
					want = []frame{{Name: want[len(want)-1].Name}}
				}
				if got := c.frames(fn.Ranges[0][0]); !slices.Equal(got, want) {
					t.Errorf("unit %d: got %v, want %v", unit, got, want)
				}
			}
		}
	}
}

func TestLimitsAreNamed(t *testing.T) {
	_, m := testbin.Sample(1)
	unit := func(entries ...[]byte) []byte {
		body := slices.Concat([]byte{4, 0, 0, 0, 0, 0, 8, 1}, slices.Concat(entries...))
		return append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
	}
	abbrevs := []byte{
		1, 0x11, 1, 0, 0, // a unit
		2, 0x2e, 0, 0x11, 0x01, 0x12, 0x0b, 0x31, 0x11, 0, 0, // a function with an origin
		3, 0x2e, 0, 0x11, 0x01, 0x12, 0x0b, 0x03, 0x08, 0, 0, // one with a name
		4, 0x34, 0, 0x02, 0x7f, 0, 0, 0, // a variable in a form that does not exist
	}
	extent := append(binary.LittleEndian.AppendUint64(nil, testbin.ModelBase), 4)
	d := testbin.NewDir(t)
	for want, info := range map[string][]byte{
		"nested past the limit of 4096":                        unit(bytes.Repeat([]byte{1}, 5000)),
		"DW_TAG_subprogram at 0xc: its references loop":        unit([]byte{2}, extent, []byte{0xc, 0}),
		"longer than the limit of 1048576 bytes":               unit([]byte{3}, extent, bytes.Repeat([]byte("x"), 2<<20), []byte{0, 0}),
		"DW_TAG_variable at 0xc: unknown form DW_FORM_0x7f at": unit([]byte{4, 0}),
	} {
		file := m.ELF([]testbin.NamedSection{{Name: ".debug_info", Data: info}, {Name: ".debug_abbrev", Data: abbrevs}})
		convertWithWarnings(t, d, d.Write("app", file)).wantWarning(want)
	}

	bomb := binary.BigEndian.AppendUint64([]byte("ZLIB"), 1<<40)
	_, err := tryConvert(t, d, d.Write("app", m.ELF([]testbin.NamedSection{{Name: ".zdebug_info", Data: bomb}})), convert.Options{})
	if err == nil || !strings.Contains(err.Error(), "past the limit of 16 GiB") {
		t.Errorf("a section that claims 1 TiB gave %v", err)
	}
}

// inMemory returns a file that lasts until the test ends.
func inMemory(t *testing.T, content []byte) *os.File {
	t.Helper()
	file, err := mmap.Fill(func(f *os.File) error { _, err := f.Write(content); return err })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

// wantSound converts anything, decodes whatever comes of it, and holds a preview to that.
func wantSound(t *testing.T, file []byte) {
	t.Helper()
	wantSoundInputs(t, []locate.Input{{File: inMemory(t, file)}})
}

func wantSoundInputs(t *testing.T, inputs []locate.Input) {
	t.Helper()
	result, err := convert.Convert(t.Context(), inputs, convert.Options{Symbols: true, Jobs: 1})
	if err != nil {
		return
	}
	_, r := readImage(t, result.Image)
	c := &converted{Reader: r, t: t, found: &locate.Found{Inputs: inputs}}
	c.checkPreview(c.sample())
	var end uint64
	for fn, err := range r.Functions() {
		if err != nil || fn.Start < end || fn.Empty() {
			t.Fatalf("the output has a function that is damaged or out of order: %+v, %v", fn, err)
		}
		end = fn.End
	}
}

// fuzzSections damages the chosen debug sections of a model.
func fuzzSections(f *testing.F, first, second int) {
	var models []*testbin.Model
	var sections [][]testbin.NamedSection
	for i, encoding := range testbin.Encodings() {
		m := testbin.NewModel(uint64(i), encoding, 2, 2)
		m.StateExtents()
		models, sections = append(models, m), append(sections, m.DWARF())
		f.Add(uint8(i), sections[i][first].Data, sections[i][second].Data)
	}
	f.Fuzz(func(t *testing.T, model uint8, a, b []byte) {
		i := int(model) % len(models)
		changed := slices.Clone(sections[i])
		changed[first].Data, changed[second].Data = a, b
		wantSound(t, models[i].ELF(changed))
	})
}

func FuzzEntries(f *testing.F) { fuzzSections(f, 0, 1) }

func FuzzLinesAndRanges(f *testing.F) { fuzzSections(f, 2, 4) }

// FuzzContainers covers headers, symbols, relocations and compression.
func FuzzContainers(f *testing.F) {
	d := testbin.WithSources(f)
	d.Run(`mkdir seeds
		for target in x86_64 i386 aarch64 thumbv7m riscv64; do
			clang --target=$target-none-elf -g -O1 -ffunction-sections -c app.c -o seeds/$target; done
		clang -g -O1 -gz=zlib -c app.c -o seeds/zlib
		clang -g -O1 -fPIC -shared -nostdlib -fuse-ld=lld app.c -o seeds/library
		clang --target=arm64-apple-macos13 -g -O1 -c app.c -o seeds/macho
		ld64.lld -arch arm64 -platform_version macos 13 13 -dylib -undefined dynamic_lookup -no_function_starts seeds/macho -o seeds/dylib
		llvm-lipo -create seeds/macho -output seeds/fat
		clang --target=x86_64-w64-mingw32 -g -O1 -c app.c -o pe.o
		ld.lld -m i386pep --build-id -e main -Xlink=-force:unresolved pe.o -o pe.exe 2>/dev/null; mv pe.exe seeds`)
	for name := range strings.FieldsSeq(d.Run("echo seeds/*")) {
		f.Add(d.Read(name))
	}
	f.Fuzz(wantSound)
}

func BenchmarkConvert(b *testing.B) {
	d := testbin.NewDir(b)
	// Ten times the program should cost about ten times the time and memory.
	for _, units := range []int{100, 1000} {
		m := testbin.NewModel(1, testbin.Encoding{Version: 5, AddressSize: 8, OffsetSize: 4}, units, 20)
		f, err := os.Open(d.Write(fmt.Sprint(units), m.ELF(m.DWARF())))
		if err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprint(units, "-units"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := convert.Convert(b.Context(), []locate.Input{{File: f}}, convert.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
		f.Close()
	}
}
