package convert_test

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// needDumpSyms ends a test on a processor for which Breakpad's dump_syms is not published.
func needDumpSyms(t *testing.T) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		testbin.Unavailable(t, "dump_syms is built only for x86-64")
	}
}

// dumpSyms is a script that splits plain into a stripped app and app.sym.
const dumpSyms = "\ndump_syms -d -m plain >app.sym; llvm-strip --keep-section=.comment plain -o app"

func TestBreakpadGivesTheFramesOfItsDWARF(t *testing.T) {
	needDumpSyms(t)
	scripts := map[string]string{}
	for _, cc := range []string{"gcc", "clang"} {
		for _, source := range []string{"app.c", "app.cc -lstdc++"} {
			for _, mode := range []string{"-fPIE -pie", "-fno-pie -no-pie", "-fPIC -shared"} {
				build := fmt.Sprintf("%s -gdwarf-4 -O2 -Wl,--build-id %s lib.c %s -o plain", cc, mode, source)
				scripts[build] = build + dumpSyms
			}
		}
	}
	scripts["first segment off its page"] = `echo 'SECTIONS { . = 0x10234; .text : { *(.text*) } .note : { *(.note.gnu.build-id) } }' >layout
		gcc -gdwarf-4 -O2 -c app.c lib.c; ld.lld --build-id -T layout -e main app.o lib.o -o plain` + dumpSyms
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		plain, app, alone := convertCleanly(t, d, "plain"), convertCleanly(t, d, "app"), convertCleanly(t, d, "app.sym")
		base := plain.found.Segments[0].Address
		inlined := 0
		for _, address := range plain.code() {
			want, got := plain.frames(address), app.frames(address)
			if want[0].Line == 0 {
				continue
			}
			if !sameAsDWARF(got, want) {
				t.Fatalf("at %#x: got %v, want %v", address, got, want)
			}
			inlined += len(got) - 1
			// Alone, the aliases of a constructor cannot be told from folded functions.
			nameOnly := []frame{{Name: got[len(got)-1].Name}}
			bare := alone.frames(address - base)
			withheld := slices.Equal(bare, nameOnly) && isMarked(d, nameOnly[0].Name)
			if !withheld && !slices.Equal(bare, got) {
				t.Fatalf("alone, at %#x: got %v, want %v", address-base, bare, got)
			}
		}
		if inlined == 0 {
			t.Error("no address has an inlined frame")
		}
		if app.found.Detail != locate.PartialDWARF || alone.found.Detail != locate.ExportedNames {
			t.Errorf("the detail is %v, and alone %v", app.found.Detail, alone.found.Detail)
		}
		if alone.found.ID != plain.found.ID || alone.found.Arch != plain.found.Arch {
			t.Errorf("alone it is %+v", alone.found.Description)
		}
	})
}

func isMarked(d *testbin.Dir, function string) bool {
	return slices.ContainsFunc(strings.Split(string(d.Read("app.sym")), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "FUNC m ") && strings.HasSuffix(line, " "+function)
	})
}

// sameAsDWARF allows for what dump_syms does. It spells names in its own way,
// and leaves out the calls inside a lexical block, such as the samples' loops.
func sameAsDWARF(got, want []frame) bool {
	if len(got) == 0 || len(got) > len(want) {
		return false
	}
	lost := len(want) - len(got)
	if lost > 0 && !slices.ContainsFunc([]string{"weigh", "operator()"}, func(name string) bool {
		return strings.Contains(names.Demangle(want[lost-1].Name), name)
	}) {
		return false
	}
	kept := slices.Clone(want[lost:])
	kept[0].File, kept[0].Line = want[0].File, want[0].Line
	return slices.EqualFunc(got, kept, func(g, w frame) bool {
		return g.Line == w.Line && path.Clean(g.File) == path.Clean(w.File) && identifier(g.Name) == identifier(w.Name)
	})
}

// identifier returns a function's name without its scope, arguments or suffix.
func identifier(name string) string {
	name = strings.ReplaceAll(names.Demangle(name), "(anonymous namespace)", "")
	if strings.Contains(name, "operator()") {
		return "operator()"
	}
	if end := strings.IndexAny(name, "(<."); end >= 0 {
		name = name[:end]
	}
	return name[strings.LastIndexAny(name, ": ")+1:]
}

func TestBreakpadFoldedFunctionsHaveNoLines(t *testing.T) {
	needDumpSyms(t)
	const build = `printf 'void note(int);\nvoid twin_a(int n) {\nnote(n);\nnote(1); }\nvoid twin_b(int n) {\nnote(n);\nnote(1); }\n' >twins.c
		gcc -gdwarf-4 -O2 -fno-ipa-icf -ffunction-sections -Wl,--icf=all,--build-id app.c lib.c twins.c -o plain -fuse-ld=`
	testbin.Each(t, map[string]string{
		"marked":       build + "lld" + dumpSyms,
		"two records":  build + "gold; dump_syms -d plain >app.sym; strip plain -o app",
		"with symbols": build + "lld; dump_syms -d plain >app.sym; strip -g plain -o app",
	}, func(t *testing.T, d *testbin.Dir) {
		start := hex(t, d.Run("llvm-nm plain | awk '/twin_a/ { print $1 }'"))
		app := convertCleanly(t, d, "app")
		if got := app.brief(start); got != "twin_a" && got != "twin_b" {
			t.Errorf("got %q, want one name and no line", got)
		}
		app.want(app.startOf("probe"), "probe@lib.c:9")
	})
}

// symbolFile returns the MODULE record for a binary, with no code ID, followed by records.
func symbolFile(t *testing.T, d *testbin.Dir, binary, records string) (debugID string, text []byte) {
	t.Helper()
	f, err := object.Parse(d.Read(binary), "")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	guid := []byte(f.ID + object.ID(make([]byte, 16)))[:16]
	system := map[object.Format]string{object.ELF: "Linux", object.MachO: "mac", object.PE: "windows"}[f.Format]
	if f.Format == object.ELF {
		guid = append([]byte{guid[3], guid[2], guid[1], guid[0], guid[5], guid[4], guid[7], guid[6]}, guid[8:]...)
	}
	debugID = fmt.Sprintf("%X%x", guid, f.Age)
	return debugID, fmt.Appendf(nil, "MODULE %s %s %s %s\nFILE 0 a.c\n%s", system, f.Arch, debugID, binary, records)
}

func TestBreakpadInEachFormatAndPlace(t *testing.T) {
	elf := "gcc -g -O2 -fPIC -shared -Wl,--build-id,-soname,libapp.so.1 app.c lib.c -o plain; strip plain -o app"
	pe := testbin.PE()["x86_64"] + "; mv app.exe plain; llvm-strip plain -o app.exe"
	for _, c := range []struct{ script, binary, place string }{
		{elf, "app", "app.sym"},
		{elf, "app", "debug/app/ID/app.sym"},
		{elf, "app", "symbols/libapp.so.1/ID/libapp.so.1.sym"},
		{elf, "app", "libapp.so.1/ID/libapp.so.1.sym"},
		{"gcc -g -O2 -no-pie -Wl,--build-id=0x0102030405060708 app.c lib.c -o plain; strip plain -o app", "app", "app.sym"},
		{testbin.MachO + "; cp arm64/app plain; llvm-strip plain -o app", "app", "symbols/app/ID/app.sym"},
		{pe, "app.exe", "app.sym"},
		{pe, "app.exe", "debug/app.pdb/ID/app.sym"},
	} {
		d := testbin.WithSources(t)
		d.Run(c.script)
		plain := convertWithWarnings(t, d, "plain")
		start := plain.startOf("probe")
		id, text := symbolFile(t, d, c.binary, fmt.Sprintf("FUNC %x 4 0 named\n%[1]x 4 5 0\n", start-plain.found.ImageStart))
		place := d.Write(strings.Replace(c.place, "ID", id, 1), text)
		convertCleanly(t, d, c.binary).want(start, "named@a.c:5")
		padded := plain.found.ID + object.ID(make([]byte, 16))
		if alone := convertCleanly(t, d, place); alone.found.ID != padded[:16] {
			t.Errorf("%s has the ID %v, and its binary %v", c.place, alone.found.ID, plain.found.ID)
		}
	}
}

func TestBreakpadElsewhere(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run("gcc -O2 -Wl,--build-id app.c lib.c -o app")
	_, text := symbolFile(t, d, "app", "")
	far := d.Write("far/away", text)
	binary, err := os.Open(d.Join("app"))
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	elsewhere := func(q locate.Query) iter.Seq2[string, error] {
		return func(yield func(string, error) bool) { _ = q.Format == object.Breakpad && yield(far, nil) }
	}
	found, err := locate.Find(binary, locate.Options{Elsewhere: elsewhere})
	if err != nil {
		t.Fatal(err)
	}
	defer found.Close()
	if last := found.Inputs[len(found.Inputs)-1]; last.Role != locate.Symbols || last.File.Name() != far || len(found.Warnings) > 0 {
		t.Errorf("found %s, with the warnings %q", last.File.Name(), found.Warnings)
	}
}

func TestBreakpadOfAnotherBuildIsIgnored(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`gcc -O2 -Wl,--build-id=0x00112233445566778899aabbccddeeff01020304 app.c lib.c -o app
		gcc -O2 -Wl,--build-id=none app.c lib.c -o anonymous`)
	const id = "33221100554477668899AABBCCDDEEFF"
	for _, c := range []struct{ binary, header, warning string }{
		{"app", "F" + id[1:] + "0 app", "app.sym is ignored: it does not match: its ID"},
		{"app", id + "0 app\nINFO CODE_ID 00112233445566778899AABBCCDDEEFF01020305", "it does not match: its ID"},
		{"app", id + "2 app", "it does not match: its age is 2, not 0"},
		{"anonymous", id + "0 app", "the binary has no build ID"},
	} {
		d.Write(c.binary+".sym", nil)
		start := convertWithWarnings(t, d, c.binary).startOf("probe")
		d.Write(c.binary+".sym", fmt.Appendf(nil, "MODULE Linux x86_64 %s\nFUNC %x 4 0 wrong\n", c.header, start))
		app := convertWithWarnings(t, d, c.binary)
		app.want(start, "probe")
		app.wantWarning(c.warning)
	}
}

func TestBreakpadPublics(t *testing.T) {
	d := testbin.NewDir(t)
	d.Run(`printf '%s\n' '.fill 0x10' 'sized: .fill 0x10' '.size sized, 0x10' '.fill 0x10' '.cfi_startproc' '.fill 0x10' '.cfi_endproc' \
			'label: .fill 0x30' | clang --target=x86_64-linux -c -x assembler - -o app.o
		ld.lld --build-id --image-base=0 -e 0 -Ttext=0x1000 app.o -o app`)
	_, text := symbolFile(t, d, "app", "FUNC 1058 4 0 <name omitted>\nFUNC 9000 4 0 discarded\n"+
		"PUBLIC 1000 0 first\nPUBLIC 1014 0 inner\nPUBLIC 1020 0 second\nPUBLIC 1050 0 third\nPUBLIC 1060 0 last\n"+
		"STACK CFI INIT 1000 8 .cfa: $rsp 8 +\n")
	d.Write("app.sym", text)
	app, alone := convertCleanly(t, d, "app"), convertCleanly(t, d, "app.sym")
	for address, want := range map[uint64][2]string{
		0x1007: {"first", "first"}, 0x1008: {"", ""}, // its unwind rules end
		0x1010: {"sized", ""}, 0x1014: {"sized", "inner"},
		0x102f: {"second", "second"}, 0x1030: {"", "second"}, // only the binary shows that a function starts
		0x104f: {"label", "second"}, 0x1050: {"third", "third"},
		0x1058: {"??", "??"}, 0x105c: {"", ""},
		0x106f: {"last", "last"}, 0x1070: {"", "last"}, 0x9000: {"", "discarded"},
	} {
		app.want(address, want[0])
		alone.want(address, want[1])
	}
	_, text = symbolFile(t, d, "app", "PUBLIC 1000 0 endless\n")
	alone = convertCleanly(t, d, d.Write("endless.sym", text))
	alone.want(0x1000, "endless")
	alone.want(0x1001, "")
}

func TestBreakpadSameBytesAtAnyJobs(t *testing.T) {
	text := []byte("MODULE Linux x86_64 33221100554477668899AABBCCDDEEFF0 app\n")
	for i := 1; len(text) < 2<<20; i++ {
		text = fmt.Appendf(text, "FUNC %x 20 0 f%d\nINLINE 0 3 %[2]d %[2]d %[1]x 4\n%[1]x 20 7 %[2]d\n", i*0x10, i)
		text = fmt.Appendf(text, "FILE %d %[1]d.c\nINLINE_ORIGIN %[1]d g%[1]d\n", i)
	}
	d := testbin.NewDir(t)
	d.Write("app.sym", text)
	many := convertCleanly(t, d, "app.sym")
	many.want(0x27100, "g10000@10000.c:7 f10000@10000.c:3")
	one, err := tryConvert(t, d, "app.sym", convert.Options{Jobs: 1})
	if err != nil || !bytes.Equal(one.bytes, many.bytes) {
		t.Errorf("one job gives other bytes, or the error %v", err)
	}
}
