package convert_test

import (
	"bytes"
	"debug/macho"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// forMac starts a script with functions that build app with time stamps in its debug map, and plain with a dSYM.
const forMac = `export ZERO_AR_DATE=0; ARCH=${ARCH:-arm64}
	compile() { clang --target=$ARCH-apple-macos13 -g -O2 -c "$@"; }
	link() { ld64.lld -arch $ARCH -platform_version macos 13 13 -undefined dynamic_lookup "$@" -o app; cp app plain; dsymutil plain; }
	ship() { mkdir -p shipped; mv app shipped; ln -s shipped/app app; }
	`

func wantSameAsDSYM(t *testing.T, d *testbin.Dir) {
	plain, c := convertCleanly(t, d, "plain"), convertCleanly(t, d, "app")
	if c.found.Detail != locate.WholeDWARF || c.found.Inputs[1].Role != locate.Object || plain.found.Inputs[1].Role != locate.Debug {
		t.Fatalf("the inputs are %+v and %+v", c.found, plain.found)
	}
	wantTwins(t, plain, c)
	wantTwins(t, c, plain)
	if !slices.ContainsFunc(c.code(), func(address uint64) bool { return len(c.frames(address)) > 1 }) {
		t.Error("no address has an inlined frame")
	}
}

func TestDebugMapGivesWhatItsDSYMDoes(t *testing.T) {
	builds := map[string]string{
		"c":             "compile app.c lib.c; link app.o lib.o",
		"dwarf-5":       "compile -gdwarf-5 app.c lib.c; link app.o lib.o",
		"lines-only":    "compile -gline-tables-only app.c lib.c; link app.o lib.o",
		"dead-stripped": "compile app.c lib.c; link -dead_strip lib.o app.o; ! llvm-nm app | grep unused",
		"reordered":     "compile app.c lib.c; printf '_scan\\n_main\\n_probe\\n' >order; link -order_file order app.o lib.o",
		"library":       "compile app.c lib.c; link -dylib app.o lib.o",
		"c++":           "compile app.cc lib.c; link app.o lib.o",
		// Both objects have the inline function, in different code, and the linker keeps the first.
		"weak": `echo '#include "mix.h"
			__attribute__((noinline)) inline int shared(int n) { return mix(n, 3); } int NAME(int n) { return shared(n) + 1; }' >weak.cc
			compile -DNAME=first weak.cc -o first.o; compile -O0 -DNAME=second weak.cc -o second.o; link -dylib first.o second.o`,
		// The linker turns loads from the GOT into cheaper instructions.
		"relaxed": `echo 'extern volatile int sink; int more[9]; int peek(void) { return sink + more[4]; }' >>app.c
			compile app.c lib.c; link app.o lib.o`,
		"lto":      "compile -flto app.c lib.c; link -object_path_lto lto.o app.o lib.o",
		"thin-lto": "compile -flto=thin app.c lib.c; link -object_path_lto lto app.o lib.o",
		"archive":  "compile app.c lib.c; llvm-ar --format=darwin rcU 'lib (1).a' lib.o app.o; rm *.o; link 'lib (1).a'",
	}
	scripts := map[string]string{}
	for name, build := range builds {
		for _, arch := range []string{"arm64", "x86_64"} {
			scripts[arch+"-"+name] = "ARCH=" + arch + "; " + forMac + build
		}
	}
	testbin.Each(t, scripts, wantSameAsDSYM)
}

func TestDebugMapLeadsToItsObjects(t *testing.T) {
	const build = forMac + "mkdir _build; compile app.c -o _build/app.o; compile lib.c -o _build/lib.o; touch -d 2020-01-01 _build/*\n"
	const linked = build + "link _build/*.o; "
	testbin.Each(t, map[string]string{
		"binary-moved": linked + "ship",
		"all-moved":    linked + "ship; mv _build shipped",
		"flattened":    linked + "ship; mv _build/* shipped",
		"copied":       linked + "ship; cp -R _build shipped; rm -r _build",
		"relative":     build + "link -oso_prefix $PWD/ _build/*.o; llvm-nm -a app | grep 'OSO _build'",
		"reproducible": build + "ZERO_AR_DATE=1 link _build/*.o; touch _build/*",
		"gnu-archive": build + `mv _build/lib.o a-name-of-over-16-bytes.o; llvm-ar --format=gnu rcU lib.a a-name*.o
			link _build/app.o lib.a; ship; cp lib.a shipped; rm lib.a`,
		// dsymutil cannot tell two members of one name apart, so plain is linked without them.
		"namesakes": build + `mv _build/app.o lib.o; llvm-ar --format=darwin qc lib.a lib.o _build/lib.o; link lib.a
			mv app both; link lib.o _build/lib.o; mv both app`,
	}, wantSameAsDSYM)
}

func TestDebugMapsOfAFatFile(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(forMac + `for ARCH in arm64 x86_64; do compile app.c -o app-$ARCH.o; compile lib.c; llvm-ar --format=darwin rc $ARCH.a lib.o; done
		llvm-lipo -create app-*.o -output app.o; llvm-lipo -create arm64.a x86_64.a -output lib.a
		for ARCH in arm64 x86_64; do link app.o lib.a; mv plain $ARCH; mv plain.dSYM $ARCH.dSYM; done
		llvm-lipo -create arm64 x86_64 -output fat`)
	for _, arch := range []string{"arm64", "x86_64"} {
		c, err := tryConvert(t, d, "fat", convert.Options{Arch: arch})
		if err != nil || c.warnings != "" {
			t.Fatalf("%s: got %+v, error %v", arch, c, err)
		}
		wantTwins(t, convertCleanly(t, d, arch), c)
	}
}

func TestOtherObjectsGiveNoLines(t *testing.T) {
	const build = forMac + `compile app.c lib.c; touch -d 2020-01-01 *.o
		lower() { sed -i '1i\\' lib.c; compile lib.c; }
		change() { sed -i "$1" lib.c; compile lib.c; }
		`
	const reproducible = build + "ZERO_AR_DATE=1 link app.o lib.o; "
	for name, c := range map[string]struct{ script, warning string }{
		"absent":              {build + "link app.o lib.o; rm lib.o", "1 of 2 object files"},
		"rebuilt":             {build + "link app.o lib.o; lower", "time stamp"},
		"rebuilt-relative":    {build + "link -oso_prefix $PWD/ app.o lib.o; lower", "time stamp"},
		"rebuilt-and-moved":   {build + "link app.o lib.o; lower; ship; mv *.o shipped", "time stamp"},
		"rebuilt-behind-link": {build + "mkdir dir; mv lib.o dir; link app.o dir/lib.o; lower; rm -r dir; ln -s . dir", "time stamp"},
		"member":              {build + "llvm-ar rcU lib.a lib.o; link app.o lib.a; lower; llvm-ar rcU lib.a lib.o", "time stamp"},
		"no-member":           {build + "llvm-ar rc lib.a lib.o; link app.o lib.a; llvm-ar d lib.a lib.o", "no such object"},
		"code":                {reproducible + "change 's/sink ^= n/sink |= n/'", "_note has other code"},
		"size":                {reproducible + "change 's/sink ^= n;/& sink = 7;/'", "_note has another size"},
		"name":                {reproducible + "change 's/unused/spare/'", "lacks _unused"},
		"no-dwarf":            {reproducible + "compile -g0 lib.c", "with DWARF"},
		"elf":                 {reproducible + "gcc -g -c lib.c", "not a Mach-O object"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := testbin.WithSources(t)
			d.Run(c.script)
			plain, got := convertCleanly(t, d, "plain"), convertWithWarnings(t, d, "app")
			got.wantWarning(c.warning)
			wantFunctionsOf(t, plain, got, "work", "main")
			for _, name := range []string{"probe", "note", "scan"} {
				got.want(plain.startOf(name), name)
			}
			if got.found.Detail != locate.PartialDWARF {
				t.Errorf("the detail is %d", got.found.Detail)
			}
		})
	}
}

func TestFoldedCodeInADebugMap(t *testing.T) {
	scripts := map[string]string{}
	for _, flags := range []string{"--icf=all", "--icf=all --keep-icf-stabs", "--icf=safe_thunks", "--icf=safe_thunks --keep-icf-stabs"} {
		for _, units := range []string{"one", "two"} {
			scripts[flags+" "+units] = testbin.Twins + "CC='clang --target=arm64-apple-macos13 -g -O2 -faddrsig -xc'; " + units +
				"\nld64.lld -arch arm64 -platform_version macos 13 13 " + flags + " ?.o -o app"
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		if wantUnmixed(t, convertCleanly(t, d, "app")) == 0 {
			t.Error("no twin has a line")
		}
	})
}

func TestAssemblyInADebugMap(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(forMac + `printf '.globl _first, _second\n_first: nop\nret\n_second: nop\nret\n' >both.s
		compile app.c lib.c both.s; link app.o both.o lib.o`)
	c := convertCleanly(t, d, "app")
	c.want(c.startOf("first")+4, "first@both.s:3")
	c.want(c.startOf("second"), "second@both.s:4")
}

// LLVM's debug sections refer to sections, and those of other assemblers to symbols. So this rewrites them.
func TestDebugSectionsThatReferToSymbols(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(forMac + "compile app.c lib.c; ZERO_AR_DATE=1 link app.o lib.o")
	data := d.Read("lib.o")
	object, err := macho.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	scan := slices.IndexFunc(object.Symtab.Syms, func(s macho.Symbol) bool { return s.Name == "_scan" })
	const external, symbolMask = 1 << 27, 1<<24 - 1
	order := binary.LittleEndian
	for _, s := range []*macho.Section{object.Section("__debug_info"), object.Section("__debug_line")} {
		for i, r := range s.Relocs {
			field, info := data[s.Offset+r.Addr:], data[int(s.Reloff)+8*i+4:]
			order.PutUint64(field, order.Uint64(field)-object.Symtab.Syms[scan].Value)
			order.PutUint32(info, order.Uint32(info)&^symbolMask|external|uint32(scan))
		}
	}
	d.Write("lib.o", data)
	wantSameAsDSYM(t, d)
}

func TestDebugMapOfManyObjects(t *testing.T) {
	const count = 24
	d := testbin.WithSources(t)
	d.Run(forMac + fmt.Sprintf("for i in $(seq %d); do compile -Dwork=work$i -Dmain=main$i app.c -o $i.o; done", count) +
		"; compile lib.c; link -dylib *.o")
	wantSameAsDSYM(t, d)
	c := convertCleanly(t, d, "app")
	for _, in := range c.found.Inputs[1:] {
		if _, err := in.File.Stat(); !errors.Is(err, os.ErrClosed) {
			t.Errorf("%s holds a descriptor", in.File.Name())
		}
	}
	alone, err := tryConvert(t, d, "app", convert.Options{Jobs: 1})
	if err != nil || !bytes.Equal(alone.bytes, c.bytes) {
		t.Errorf("one job gives other bytes, or fails: %v", err)
	}
	if _, err := convert.NewPreview(t.Context(), c.found.Inputs, ""); !errors.Is(err, convert.ErrNeedsWhole) {
		t.Errorf("a preview gave %v", err)
	}
	d.Run("echo >>7.o")
	if _, err := convert.Convert(t.Context(), c.found.Inputs, convert.Options{}); !errors.Is(err, locate.ErrChanged) {
		t.Errorf("after a change to an object, got %v", err)
	}
}

// FuzzDebugMap covers the map, archives, and the comparison and translation of objects.
func FuzzDebugMap(f *testing.F) {
	d := testbin.WithSources(f)
	d.Run(forMac + `compile -O1 app.c lib.c; llvm-ar --format=darwin rc darwin.a app.o lib.o; llvm-ar --format=gnu rc gnu.a app.o lib.o
		link -dead_strip -no_adhoc_codesign darwin.a`)
	linked := d.Read("app")
	symbolsAt := bytes.LastIndex(linked, make([]byte, 1024))
	for name := range strings.FieldsSeq("darwin.a gnu.a") {
		f.Add(linked[symbolsAt:], d.Read(name))
	}
	f.Fuzz(func(t *testing.T, symbols, archive []byte) {
		wantSoundInputs(t, []locate.Input{
			{File: inMemory(t, slices.Concat(linked[:symbolsAt], symbols))},
			{File: inMemory(t, archive), Role: locate.Object, Units: []uint64{0, 1}},
		})
	})
}
