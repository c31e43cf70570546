package convert_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// wantFunctionsOf compares each function of the plain build with its twin in c, wherever that lies.
func wantFunctionsOf(t *testing.T, plain, c *converted, functions ...string) {
	t.Helper()
	for _, name := range functions {
		from, err := plain.Find(plain.startOf(name))
		if err != nil {
			t.Fatal(err)
		}
		r, _, _ := plain.Symbol(from)
		for to, offset := c.startOf(name), uint64(0); offset < r.Size(); offset++ {
			if want, got := plain.frames(r.Start+offset), c.frames(to+offset); !slices.Equal(want, got) {
				t.Fatalf("at %s+%#x: got %v, want %v", name, offset, got, want)
			}
		}
	}
}

func TestOverriddenWeakAssembly(t *testing.T) {
	testbin.Each(t, testbin.OverriddenWeakAssembly(), func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		wantFunctionsOf(t, convertCleanly(t, d, "plain"), c, "work", "scan", "main")
		if got := c.brief(c.startOf("fallback")); !strings.HasPrefix(got, "fallback@weak.s:") {
			t.Errorf("the assembly has %q", got)
		}
	})
}

func TestDiscardedCodeOverFirmware(t *testing.T) {
	// What is discarded is as long as the first function, or longer than all.
	const source = testbin.Thumb + `echo 'SECTIONS { .text 0 : { *(.text) *(.text.*) } .rodata : { *(.rodata*) }
		.bss : { *(.bss*) } /DISCARD/ : { *(.ARM.exidx*) } }' >layout
		spare() { printf '.section .text.spare,"ax"\nspare: .rept %d\nnop\n.endr\n' $1 >spare.s; }
		first() { echo $((0x$(llvm-nm -nS lib.o | awk '$4 == "probe" { print $2 }') / 2)); }
		append() { printf '__attribute__((section(".text.spare"))) void spare(void) { __asm__(".fill 300, 2"); }\n' >>$1; }
		link() { $LD --gc-sections -T layout -e main "$@" $(ls spare.o 2>/dev/null) -o app; }
		`
	scripts := map[string]string{}
	for _, linker := range []string{"ld.lld", "arm-none-eabi-ld"} {
		for name, script := range map[string]string{
			"gas":            "$CC lib.c; $CC -g app.c; spare 300; $AS spare.s -o spare.o; link lib.o app.o",
			"gas-same-size":  "$CC lib.c; $CC -g app.c; spare $(first); $AS spare.s -o spare.o; link lib.o app.o",
			"llvm-same-size": "$CC lib.c; $CC -g app.c; spare $(first); $CC -g spare.s; link lib.o app.o",
			"after-a-label": `echo '.globl vectors; vectors: .word 0' >vectors.s; $AS vectors.s -o vectors.o
				$CC lib.c; $CC -g app.c; spare $(($(first) + 2)); $AS spare.s -o spare.o; link -u vectors vectors.o lib.o app.o`,
			"lines-only":           "$CC lib.c app.c; append spare.c; $CC -gline-tables-only spare.c; link lib.o app.o",
			"neighbour":            "append app.c; $CC -g app.c lib.c; link app.o lib.o",
			"lines-only-neighbour": "append lib.c; $CC -gline-tables-only app.c lib.c; link lib.o app.o",
			"namesake": `echo '__attribute__((used)) static void work(void) { __asm__(".fill 4, 2"); }' >spare.c
				$CC -g app.c lib.c spare.c; link app.o lib.o`,
		} {
			scripts[linker+"-"+name] = source + "LD=" + linker + "; " + script
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		// The reference is linked where nothing is discarded over it.
		d.Run("ld.lld -e main app.o lib.o -o plain")
		wantFunctionsOf(t, convertCleanly(t, d, "plain"), convertCleanly(t, d, "app"), "probe", "note", "scan", "work", "main")
	})
}

func TestAssemblyAtZeroKeepsItsLines(t *testing.T) {
	const source = testbin.Thumb + `printf '.globl _reset\n.type _reset, %%function\n_reset: nop\nnop\n.size _reset, 4\n' >sized.s
		printf '.globl _reset\n\n_reset: nop\nnop\n' >label.s
		for f in sized label; do printf '.section .text.spare,"ax"\n.rept 99\nnop\n.endr\n' >>$f.s; done
		`
	scripts := map[string]string{}
	for _, assembler := range []string{"$AS", "$CC -g"} {
		for _, file := range []string{"sized.s", "label.s"} {
			scripts[assembler+" "+file] = source + "cp " + file + " start.s; " + assembler + ` start.s -o start.o
				ld.lld --gc-sections --image-base=0 -Ttext=0 -e _reset start.o -o app`
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		convertCleanly(t, d, "app").want(2, "_reset@start.s:4")
	})
}

func TestModeBitIsNoPartOfAnAddress(t *testing.T) {
	testbin.Each(t, testbin.MicroMIPS(), func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		c.want(c.startOf("work"), "work@app.c:5")
		c.want(c.startOf("main"), "main@app.c:11")
		for _, address := range c.code() {
			if got, want := c.brief(address), c.brief(address|1); got != want {
				t.Fatalf("at %#x: got %q, but %q with the bit set", address, got, want)
			}
		}
	})
}

func TestThumbExceptionTable(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`echo 'void __main(void) {}' >>lib.c; clang --target=thumbv7-w64-mingw32 -O2 -funwind-tables -c app.c lib.c
		ld.lld -m thumb2pe -e main app.o lib.o -o app.exe`)
	c := convertCleanly(t, d, "app.exe")
	c.want(c.startOf("work")+8, "work")
}

// wantUnmixed returns how many frames of the twins have a line.
func wantUnmixed(t *testing.T, c *converted) (withLines int) {
	t.Helper()
	for _, address := range c.code() {
		frames := c.frames(address)
		for _, f := range frames {
			if f.Line == 0 || !strings.Contains(frames[len(frames)-1].Name, "twin") {
				continue
			}
			withLines++
			if strings.TrimLeft(names.Short(f.Name), "twiner_") != fmt.Sprint(f.Line) {
				t.Fatalf("at %#x, a name and a line are of different functions: %v", address, frames)
			}
		}
	}
	return withLines
}

func TestFoldedCodeIsNotMixed(t *testing.T) {
	testbin.Each(t, testbin.FoldedCode(), func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		if places := d.Run("llvm-nm app | awk '/ [tT] _?(Z[0-9]+)?twin/ { print $1 }' | sort -u | wc -l"); places != "4" {
			t.Errorf("the four pairs are at %s addresses", places)
		}
		if wantUnmixed(t, c) == 0 && t.Name() != "TestFoldedCodeIsNotMixed/kept_without_DWARF" {
			t.Error("no twin has a line")
		}
	})
}

func TestLTOWithSplitDWARF(t *testing.T) {
	// On i386 the references keep their addends, and can lead to any entry.
	const build = " -g -O2 -flto -fno-pic -no-pie -nostdlib -e main app.c lib.c"
	testbin.Each(t, map[string]string{
		"x86-64": "gcc" + build + " -o plain; gcc -gsplit-dwarf" + build + " -o app",
		"i386":   "gcc -m32" + build + " -o plain; gcc -m32 -gsplit-dwarf" + build + " -o app",
	}, func(t *testing.T, d *testbin.Dir) {
		plain, c := convertCleanly(t, d, "plain"), convertWithWarnings(t, d, "app")
		c.wantWarning("-flto with -gsplit-dwarf")
		for _, address := range plain.code() {
			want := plain.frames(address)
			for i := range len(want) - 1 {
				want[i].Name = "??"
			}
			if got := c.frames(address); !slices.Equal(got, want) {
				t.Fatalf("at %#x: got %v, want %v", address, got, want)
			}
		}
	})
}

func TestFunctionDescriptors(t *testing.T) {
	const source = byID + `P=powerpc64-linux-gnu; clang --target=$P -mabi=elfv1 -fPIC -O2 -c app.c lib.c
		`
	const split = "; $P-objcopy --only-keep-debug plain debug.x; "
	testbin.Each(t, map[string]string{
		"debuglink": source + "$P-ld -e main app.o lib.o -o plain" + split + "$P-objcopy -S --add-gnu-debuglink=debug.x plain app",
		"build-id": source + "$P-ld.gold --build-id -pie -e main app.o lib.o -o plain" + split +
			"mv debug.x $(by_id plain); $P-strip plain -o app",
		"mini": source + "$P-ld -pie -e main app.o lib.o -o plain" + split +
			"xz debug.x; $P-objcopy -S --add-section .gnu_debugdata=debug.x.xz plain app",
		"module": source + "$P-ld -r app.o lib.o -o plain; cp plain app",
	}, func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		for _, name := range []string{"work", "scan"} {
			c.want(4+hex(t, d.Run(`powerpc64-linux-gnu-nm --synthetic plain | awk '$3 == ".`+name+`" { print $1 }'`)), name)
		}
	})
}

func TestCodeInUnflaggedSections(t *testing.T) {
	const source = `sed -i 's/^int scan/__attribute__((section(".ram"))) &/' lib.c
		echo 'void __main(void) {} __asm__(".pushsection .ram, \"ax\"; label: nop; .popsection");' >>lib.c
		unflag() { llvm-objcopy --set-section-flags $1=alloc,load,contents,data plain app; }
		`
	const pe = "clang --target=x86_64-w64-mingw32 -g -O2 -c app.c lib.c; " +
		"ld.lld -m i386pep -e main app.o lib.o -o plain.exe; mv plain.exe plain; "
	testbin.Each(t, map[string]string{
		"dwarf":   source + "gcc -g -O2 app.c lib.c -o plain; unflag .ram",
		"symbols": source + "clang -O2 app.c lib.c -o plain; unflag .ram",
		"debug-file": source + "gcc -g -O2 app.c lib.c -o plain; unflag .ram; " +
			"objcopy --only-keep-debug app x; objcopy -S --add-gnu-debuglink=x app",
		"all": testbin.Thumb + "$CC -g app.c lib.c; ld.lld -e main app.o lib.o -o plain; " +
			"llvm-objcopy --set-section-flags .text=alloc,load,contents plain app",
		"pe": source + "sed -i 's/__asm__.*//' lib.c; " + pe + "unflag .ram",
	}, func(t *testing.T, d *testbin.Dir) {
		plain, c := convertCleanly(t, d, "plain"), convertCleanly(t, d, "app")
		if slices.Equal(plain.found.CodeRanges(), c.found.CodeRanges()) {
			t.Error("the section still counts as flagged")
		}
		wantTwins(t, plain, c)
		wantTwins(t, c, plain)
	})
}

func TestRenamedFileInDSYM(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`link() { clang --target=arm64-apple-macos13 -g $1 -c app.c lib.c
		ld64.lld -arch arm64 -platform_version macos 13 13 app.o lib.o -o $2; dsymutil $2; }
		link -O1 another; link -O2 plain
		inside=Contents/Resources/DWARF; mkdir -p Tool.app/Contents/MacOS; cp plain Tool.app/Contents/MacOS/tool; cp plain app
		cp -R plain.dSYM app.dSYM; cp -R plain.dSYM Tool.app.dSYM; cp another.dSYM/$inside/another Tool.app.dSYM/$inside`)
	plain := convertCleanly(t, d, "plain")
	wantTwins(t, plain, convertCleanly(t, d, "app"))
	wantTwins(t, plain, convertWithWarnings(t, d, "Tool.app/Contents/MacOS/tool"))
}

func TestDSYMIsListedByTheCallersReadDir(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`clang --target=arm64-apple-macos13 -g -c app.c lib.c; ld64.lld -arch arm64 -platform_version macos 13 13 app.o lib.o -o linked
		dsymutil linked -o app.dSYM; mv linked app; rm *.o`)
	binary, err := locate.Open(d.Join("app"))
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	for want, readDir := range map[locate.Detail]func(string) ([]string, error){
		locate.WholeDWARF:    func(string) ([]string, error) { return []string{"linked"}, nil },
		locate.ExportedNames: func(string) ([]string, error) { return nil, fs.ErrPermission },
	} {
		found, err := locate.Find(binary, locate.Options{ReadDir: readDir})
		if err != nil {
			t.Fatal(err)
		}
		found.Close()
		if found.Detail != want {
			t.Errorf("the detail is %d, want %d", found.Detail, want)
		}
	}
}

func TestLabelEndsAtAnyUnwindTable(t *testing.T) {
	// The function after the label loses its symbol, so only a table shows where it starts.
	const source = `echo 'void label(void), tap(void); int hidden(void) { tap(); return 1; }
		void tap(void) { label(); label(); } void __main(void) {}' >f.c
		build() { printf '.text\n.globl %slabel\n%slabel: nop\n' "$U" "$U" >label.s; clang -O0 -c f.c "$@"; clang -c label.s $1; }
		elf() { ld.lld -e tap label.o f.o -o plain "$@"; llvm-objcopy -N hidden plain app; }
		macho() { ld64.lld -arch $1 -platform_version macos 13 13 -no_function_starts -e _tap -unexported_symbol _hidden label.o f.o -o plain
			llvm-strip -x plain -o app; }
		object() { ld.lld -r label.o f.o -o plain; llvm-objcopy -N hidden plain app; }
		U=
		`
	testbin.Each(t, map[string]string{
		"eh_frame_hdr": source + "build --target=x86_64-linux; elf --eh-frame-hdr",
		"eh_frame":     source + "build --target=x86_64-linux; elf",
		"eh_frame-32":  source + "build --target=powerpc-linux -funwind-tables; elf",
		"debug_frame": source + "build --target=aarch64-linux -g -fno-unwind-tables -fno-asynchronous-unwind-tables; " +
			"elf; llvm-objcopy -R .debug_info app",
		"exidx":          source + "build --target=thumbv7m-none-eabi -funwind-tables; elf",
		"object":         source + "build --target=x86_64-linux; object",
		"object-arm":     source + "build --target=thumbv7m-none-eabi -funwind-tables; object",
		"compact-unwind": source + "U=_; build --target=arm64-apple-macos13; macho arm64",
		"mingw-32": source + `U=_; build --target=i686-w64-mingw32 -funwind-tables; ld.lld -m i386pe -e _tap label.o f.o -o plain.exe
			mv plain.exe plain; llvm-objcopy -N _hidden plain app`,
	}, func(t *testing.T, d *testbin.Dir) {
		plain, c := convertCleanly(t, d, "plain"), convertCleanly(t, d, "app")
		c.want(plain.startOf("label"), "label")
		c.want(plain.startOf("hidden"), "")
	})
}

func TestOverlaysHaveNoAnswer(t *testing.T) {
	const source = `echo 'SECTIONS { .text 0x10000 : { app.o(.text*) }
		OVERLAY 0x20000 : { .long { lib.o(.text*) } .short { short.o(.text*) } } }' >layout
		echo 'int brief(int n) { return n * 77; }' >short.c
		build() { $1 -O2 -fno-asynchronous-unwind-tables -c app.c lib.c short.c
			$2 -T layout -e main app.o lib.o short.o -o app; $2 -e main app.o lib.o -o plain; }
		unflag() { llvm-objcopy --set-section-flags $1=alloc,load,contents app; }
		`
	testbin.Each(t, map[string]string{
		"dwarf":   source + "build 'gcc -g -fno-reorder-functions' ld",
		"lld":     source + "build 'clang -gline-tables-only' ld.lld",
		"symbols": source + "build 'gcc -fno-reorder-functions' ld",

		"short-unflagged": source + "build 'gcc -g -fno-reorder-functions' ld; unflag .short",
		"long-unflagged":  source + "build 'clang -g' ld.lld; unflag .long",
		"both-unflagged":  source + "build 'clang -g' ld; unflag .short; unflag .long",
		"label-unflagged": source + `echo '__asm__(".text; brief: nop; ret");' >short.c; build 'clang -g' ld.lld; unflag .short`,
	}, func(t *testing.T, d *testbin.Dir) {
		plain, c := convertCleanly(t, d, "plain"), convertCleanly(t, d, "app")
		size := hex(t, d.Run(`llvm-objdump -h app | awk '$2 == ".short" { print $3 }'`))
		for offset := range size {
			c.want(0x20000+offset, "")
		}
		// Past the short one, the long one is alone.
		c.want(0x20000+size, plain.brief(plain.startOf("probe")+size))
		wantFunctionsOf(t, plain, c, "scan", "work")
	})
}

// overCode starts a script with a link that gives the code of lib.c, and the section
// that its argument describes, the same addresses.
const overCode = `echo 'int table[99] = {1};' >table.c; clang -g -O2 -fno-asynchronous-unwind-tables -c app.c lib.c table.c
	ld -e main app.o lib.o -o plain
	link() {
		echo "SECTIONS { .text 0x10000 : { app.o(.text*) } .code 0x20000 : AT(0x30000) { lib.o(.text*) } $1 }" >layout
		ld --no-check-sections -T layout -e main app.o lib.o table.o -o app
	}
	split() { objcopy --only-keep-debug app app.dbg; llvm-objcopy -S --add-gnu-debuglink=app.dbg app; }
	`

func TestDataIsNoOverlay(t *testing.T) {
	const (
		table  = overCode + "link '.table 0x20000 : AT(0x40000) { table.o(.data*) }'"
		heap   = overCode + "link '.heap 0x20000 (NOLOAD) : AT(0x40000) { heap = .; . += 0x8000; stack = .; . += 8; }'"
		unflag = "; llvm-objcopy --set-section-flags .code=alloc,load,contents app"
	)
	testbin.Each(t, map[string]string{
		"table":                      table,
		"table-unflagged":            table + unflag,
		"table-unflagged-debug-file": table + unflag + "; split",
		"heap":                       heap,
		"heap-unflagged":             heap + unflag,
		"heap-debug-file":            heap + "; split",
	}, func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		wantFunctionsOf(t, convertCleanly(t, d, "plain"), c, "probe", "scan")
		c.want(0x28000, "")
	})
}

func TestLabelsAloneNameNoCode(t *testing.T) {
	const source = overCode + "link '.blob 0x20000 : AT(0x40000) { first = .; LONG(1); . += 0x7ffc; second = .; LONG(2); }'"
	testbin.Each(t, map[string]string{
		"flagged":    source,
		"unflagged":  source + "; llvm-objcopy --set-section-flags .code=alloc,load,contents app",
		"debug-file": source + "; split",
		"debug-only": source + "; objcopy --only-keep-debug app",
	}, func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		if last := slices.Max(c.code()); last >= 0x20000 {
			t.Errorf("%#x has %q", last, c.brief(last))
		}
	})
}
