package convert_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func TestFoldedFunctionKeepsItsOwnNameAndLines(t *testing.T) {
	// Function N is on line N. The later ones have the names that perf would prefer.
	const source = `cat >twins.x <<'END'
#define TWIN(name) LINKAGE __attribute__((noinline, used)) int name(int n) { return n * 77 + 5; }
TWIN(twin2)
TWIN(twin_3)
TWIN(twin__4)
int main(int argc, char **argv) { return twin2(argc) + twin_3(argc) + twin__4(argc); }
END
`
	scripts := map[string]string{"gcc-by-itself": source + "gcc -g -O2 -DLINKAGE=static -xc twins.x -o app"}
	for _, cc := range []string{"gcc -fno-ipa-icf", "clang"} {
		for _, flags := range []string{"-fuse-ld=lld", "-fuse-ld=gold"} {
			for _, language := range []string{"-xc -DLINKAGE=", "-xc++ -DLINKAGE=", "-xc++ -DLINKAGE=static"} {
				scripts[cc+flags+language] = source + fmt.Sprintf("%s %s -Wl,--icf=all -g -O2 -ffunction-sections %s twins.x -o app",
					cc, flags, language)
			}
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		for _, fn := range d.Functions("app") {
			got := c.frames(fn.Start)
			if strings.Contains(fn.Name, "twin") {
				if name := names.Short(got[0].Name); len(got) != 1 || !strings.HasSuffix(name, fmt.Sprint(got[0].Line)) {
					t.Errorf("%s: the name and the line are of different functions: %v", fn.Name, got)
				}
			}
		}
	})
}

func TestDiscardedCodeHasNoAnswer(t *testing.T) {
	// The dead section is long enough to reach live code, and has a function there.
	const source = `cat >dead.c <<'END'
void dead_first(void) { __asm__(".fill 0x700, 1, 0x90"); }
void dead_second(void) { __asm__(".fill 0x10, 1, 0x90"); }
void dead_third(void) { __asm__(".fill 0x2000, 1, 0x90"); }
END
`
	scripts := map[string]string{}
	for _, cc := range []string{"gcc", "clang"} {
		for _, linker := range []string{"bfd", "gold", "lld"} {
			scripts[cc+"-"+linker] = source + cc + " -g -O2 -pie -fPIE -Wl,--gc-sections -fuse-ld=" + linker + " dead.c app.c lib.c -o app"
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		c.want(hex(t, d.CallTo("app", "note")), "work@app.c:7")
		c.want(0x40, "")
		for _, address := range c.code() {
			if got := c.brief(address); strings.Contains(got, "dead") {
				t.Fatalf("at %#x: %s", address, got)
			}
		}
	})
}

func TestFirmwareAtZero(t *testing.T) {
	scripts := map[string]string{}
	for _, version := range []string{"4", "5"} {
		// The discarded function comes first, and is also at 0 in the DWARF.
		scripts[version] = `clang --target=thumbv7m-none-eabi -gdwarf-` + version + ` -O2 -ffunction-sections -c app.c lib.c
			echo 'SECTIONS { .text 0 : { *(.text.work) *(.text*) } .rodata : { *(.rodata*) }
				.bss : { *(.bss*) } /DISCARD/ : { *(.ARM.exidx*) } }' >layout
			ld.lld --gc-sections -T layout -e main lib.o app.o -o app`
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		c.want(0, "work@app.c:5")
		for _, address := range c.code() {
			got := c.brief(address)
			if strings.Contains(got, "unused") || strings.Contains(got, "lib.c:2") && !strings.Contains(got, "scan") {
				t.Fatalf("at %#x: %s", address, got)
			}
		}
	})
}

func TestSymbolRules(t *testing.T) {
	d := testbin.NewDir(t)
	d.Write("names.s", []byte(`.macro sym name, binding, size, kind=function
	.\binding \name; .type \name, @\kind; .size \name, \size
\name:
.endm
	sym weak_name, weak, 4; sym local_name, local, 4; sym __global, globl, 4; sym b, globl, 4; sym ab, globl, 4; sym aa, globl, 4
	.globl unsized_but_long; unsized_but_long:
	nop; nop
inside:	nop; nop
	.fill 4
label:	.fill 4
	sym picker, globl, 4, gnu_indirect_function; sym resolver, local, 4; .fill 4
	sym lone, globl, 4, gnu_indirect_function; .fill 4
	sym outer, globl, 12; .fill 4
	sym inner, globl, 4; .fill 8
	sym versioned, globl, 4; .symver versioned, versioned_longer@@V1; .fill 4
last:	.fill 4
	.type table, @object
table:	.fill 4
`))
	d.Run(`as --gdwarf-5 names.s -o names.o; echo 'V1 { global: *; };' >map
		ld -shared -Ttext=0x1000 --version-script map names.o -o app; strip -g app -o bare`)
	c := convertCleanly(t, d, "bare")
	for offset, name := range map[uint64]string{
		0: "aa", 3: "aa", 4: "", 8: "label", 11: "label", 12: "resolver", 16: "lone",
		20: "outer", 24: "inner", 28: "outer", 32: "versioned_longer", 36: "last", 40: "",
	} {
		c.want(0x1000+offset, name)
	}
	convertCleanly(t, d, "app").want(0x1002, "aa@names.s:8")
}

func TestStubs(t *testing.T) {
	const source = `echo 'void puts(), abort(); void (*taken(void))() { puts(); abort(); return abort; }' >stubs.c; `
	testbin.Each(t, map[string]string{
		"bfd":     source + "gcc -w -shared -fPIC stubs.c -o app",
		"bfd-ibt": source + "gcc -w -shared -fPIC -fcf-protection -Wl,-z,ibtplt stubs.c -o app",
		"bfd-now": source + "gcc -w -shared -fPIC -Wl,-z,now stubs.c -o app",
		"gold":    source + "gcc -w -shared -fPIC -fuse-ld=gold stubs.c -o app",
		"lld":     source + "clang -w -shared -fPIC -fuse-ld=lld stubs.c -o app",
		"lld-ibt": source + "clang -w -shared -fPIC -fuse-ld=lld -Wl,-z,force-ibt stubs.c -o app",
		"arm64":   source + "clang -w --target=aarch64-linux -nostdlib -shared -fPIC -fuse-ld=lld stubs.c -o app",
		"arm64-bti": source + "clang -w --target=aarch64-linux -nostdlib -shared -fPIC -fuse-ld=lld " +
			"-Wl,-z,force-bti,-z,pac-plt stubs.c -o app",
	}, func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		// The function's two calls, in order, lead to the stubs.
		targets := strings.Fields(d.Run(`llvm-objdump --disassemble-symbols=taken app | sed -nE 's/.*\s(callq|bl)\s+(0x[0-9a-f]+).*/\2/p'`))
		for i, name := range []string{"puts@plt", "abort@plt"} {
			c.want(hex(t, targets[i]), name)
			c.want(hex(t, targets[i])+7, name)
		}
		c.want(hex(t, d.Run(`llvm-objdump -h app | awk '$2 == ".plt" { print $4 }'`)), "")
	})
}

func TestLessThanDWARF(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`gcc -g -O2 -fPIC -c app.c; gcc -g -O2 -fPIC -fvisibility=hidden -c lib.c; gcc -shared app.o lib.o -o plain
		strip plain -o exported
		objcopy --only-keep-debug plain mini; objcopy -g -N work mini; xz mini; objcopy -S --add-section .gnu_debugdata=mini.xz plain mini`)
	plain, exported, mini := convertCleanly(t, d, "plain"), convertCleanly(t, d, "exported"), convertCleanly(t, d, "mini")
	exported.want(plain.startOf("work")+1, "work")
	exported.want(plain.startOf("scan"), "")
	mini.want(plain.startOf("work")+1, "work")
	mini.want(plain.startOf("scan"), "scan")
	plain.want(hex(t, d.CallTo("plain", "give_up")), "mix@mix.h:20 work.cold@app.c:6")
}

func TestQualifiedAndNestedNames(t *testing.T) {
	d := testbin.WithSources(t)
	d.Write("nested.c", []byte(`void note(int);
int outer(int n) {
  __attribute__((noinline)) void nested(void) { note(n); n++; }
  nested();
  return n;
}`))
	d.Run("g++ -g -O2 app.cc -xc lib.c -o app; gcc -g -O2 -shared -fPIC nested.c -o nested")
	convertCleanly(t, d, "nested").want(hex(t, d.CallTo("nested", "note")), "nested.0@nested.c:3")
	c := convertCleanly(t, d, "app")
	if !slices.ContainsFunc(c.code(), func(address uint64) bool {
		return strings.HasPrefix(c.brief(address), "db::Hidden::touch@app.cc:28 db::Index::build::operator()@app.cc:33 _ZN2db4each")
	}) {
		t.Error("no address has the qualified names of the method and the lambda")
	}
}

func TestWrongCompanionsGiveNoLines(t *testing.T) {
	// other is the same code, a line lower.
	const other = byID + `mkdir other; cp lib.c mix.h other; (echo; cat app.c) >other/app.c
		build() { (cd other; gcc -g -O2 "$@" app.c lib.c -o app); gcc -g -O2 "$@" app.c lib.c -o app; cp app plain; }
		`
	for name, c := range map[string]struct{ script, frames, warning string }{
		"build-id": {"build; objcopy -g app; cp other/app $(by_id app)", "work", "its ID is"},
		"checksum": {"build -Wl,--build-id=0x1234; cp app x; objcopy -g --add-gnu-debuglink=x app; cp other/app x",
			"work", "its checksum is"},
		"fifo":      {"build; cp app x; objcopy -g --add-gnu-debuglink=x app; rm x; mkfifo x", "work", "not a regular file"},
		"stale dwo": {"build -gsplit-dwarf; cp other/*.dwo .", "work@mix.h:14", "another build's"},
		"no dwo":    {"build -gsplit-dwarf; rm *.dwo", "work@mix.h:14", "2 of 2 split units"},
		"stale dwz": {
			"build; cp app x; dwz -m common app x; cd other; cp app x; dwz -m ../common app x",
			"??@mix.h:14 ??@mix.h:21 work@app.c:6", "its ID is",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := testbin.WithSources(t)
			d.Run(other + c.script)
			got := convertWithWarnings(t, d, "app")
			got.want(hex(t, d.CallTo("plain", "probe")), c.frames)
			got.wantWarning(c.warning)
		})
	}
}

func TestBadInputIsNamed(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`gcc -g app.c lib.c -o app; gcc -c app.c; ar rc lib.a app.o; head -c 5000 app >cut; : >empty; gzip -k app.c
		clang --target=wasm32 -c app.c -o app.wasm
		(head -c 16 app; printf '\4'; tail -c +18 app) >core
		echo 'int x;' | gcc -xc -c - -o data.o; echo nop | as -o nameless.o`)
	for name, want := range map[string]string{
		"app.c": "not ELF, Mach-O, PE", "empty": "the file is empty", "cut": "cut off", "lib.a": "an archive", "app.wasm": "WebAssembly",
		"core": "a core file", "app.c.gz": "compressed, and does not hold one",
		"data.o": "no code section", "nameless.o": "no functions",
	} {
		if _, err := tryConvert(t, d, name, convert.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
