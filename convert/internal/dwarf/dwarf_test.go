package dwarf_test

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/internal/objdwarf"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// What the reader makes of real and made-up DWARF is tested through package convert.

func sampleUnit(tb testing.TB) (*dwarf.Data, dwarf.Header) {
	tb.Helper()
	d := testbin.WithSources(tb)
	d.Write("large.cc", []byte(`#include <regex>
		bool matches(const char *text) { return std::regex_match(text, std::regex("a+")); }`))
	d.Run("g++ -g -O2 -shared -fPIC large.cc -o app")
	file, err := object.Parse(d.Read("app"), "")
	if err != nil {
		tb.Fatal(err)
	}
	data, err := objdwarf.Load(file)
	if err != nil {
		tb.Fatal(err)
	}
	header, err := data.Header(0)
	if err != nil {
		tb.Fatal(err)
	}
	return data, header
}

func BenchmarkUnit(b *testing.B) {
	data, header := sampleUnit(b)
	var u dwarf.Unit
	var lines dwarf.LineTable
	for name, read := range map[string]func() error{
		"walk":  func() error { _, err := u.Outline(); return err },
		"lines": func() error { return lines.Read(&u) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := errors.Join(u.Load(data, header), read()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestTagNames(t *testing.T) {
	for tag, want := range map[dwarf.Tag]string{dwarf.TagInlined: "DW_TAG_inlined_subroutine", 0x4109: "DW_TAG_0x4109"} {
		if got := tag.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// FuzzPackage damages the index and the units of a .dwp file.
func FuzzPackage(f *testing.F) {
	d := testbin.WithSources(f)
	d.Run("clang -g -O1 -gsplit-dwarf -fdebug-types-section app.cc lib.c -lstdc++ -o app; llvm-dwp *.dwo -o app.dwp")
	section := func(path, name string) []byte {
		file, err := object.Parse(d.Read(path), "")
		if err != nil {
			f.Fatal(err)
		}
		data, _ := file.Section(name).Bytes()
		return data
	}
	skeletons := dwarf.New(dwarf.Sections{
		Order: binary.LittleEndian, Info: section("app", ".debug_info"),
		Abbrev: section("app", ".debug_abbrev"), Addr: section("app", ".debug_addr"),
	})
	split := dwarf.Sections{
		Order: binary.LittleEndian, Abbrev: section("app.dwp", ".debug_abbrev.dwo"), Str: section("app.dwp", ".debug_str.dwo"),
		StrOffsets: section("app.dwp", ".debug_str_offsets.dwo"), RngLists: section("app.dwp", ".debug_rnglists.dwo"),
	}
	f.Add(section("app.dwp", ".debug_cu_index"), section("app.dwp", ".debug_tu_index"), section("app.dwp", ".debug_info.dwo"))
	f.Fuzz(func(t *testing.T, units, types, info []byte) {
		split.CUIndex, split.TUIndex, split.Info = units, types, info
		header, _ := skeletons.Header(0)
		var skeleton, u dwarf.Unit
		if err := skeleton.Load(skeletons, header); err != nil {
			t.Fatal(err)
		}
		file, err := dwarf.NewSplitFile(split)
		if err != nil || u.LoadSplit(file, &skeleton) != nil {
			return
		}
		marks, _ := u.Outline()
		for i, mark := range marks {
			if int(mark.Parent) >= i {
				t.Fatalf("mark %d has parent %d", i, mark.Parent)
			}
			if id, err := u.At(mark).Identify(); err == nil {
				_, _ = id.AppendName(nil, u.Language)
			}
		}
	})
}

// FuzzCallFrames damages .eh_frame and .debug_frame.
func FuzzCallFrames(f *testing.F) {
	d := testbin.WithSources(f)
	d.Run(`g++ -O1 -c app.cc; gcc -g -O1 -fno-asynchronous-unwind-tables -c lib.c; g++ app.o lib.o -o app
		llvm-objcopy --dump-section .eh_frame=eh --dump-section .debug_frame=debug app`)
	f.Add(d.Read("eh"), true, true)
	f.Add(d.Read("debug"), false, true)
	f.Fuzz(func(t *testing.T, data []byte, eh, wide bool) {
		frames := dwarf.CallFrames{Data: data, Order: binary.LittleEndian, AddressSize: 4, EH: eh}
		if wide {
			frames.AddressSize = 8
		}
		if starts := frames.AppendStarts(nil); len(starts) > len(data)/8 {
			t.Errorf("%d bytes hold %d FDEs", len(data), len(starts))
		}
	})
}
