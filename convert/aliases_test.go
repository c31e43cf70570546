package convert_test

import (
	"fmt"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// linkers build app from the objects, in each format.
const linkers = `elf() { ld.lld -e main "$@" ?.o -o app; }
	pe() { ld.lld -m i386pep -e main "$@" ?.o -o app.exe; mv app.exe app; }
	macho() { ld64.lld -arch arm64 -platform_version macos 13 13 "$@" ?.o -o app; dsymutil app; }
	`

func addressOf(t *testing.T, d *testbin.Dir, binary, symbol string) uint64 {
	t.Helper()
	return hex(t, d.Run(fmt.Sprintf(`llvm-nm %s | awk '$3 == "%s" { print $1 }'`, binary, symbol)))
}

func TestAliasesKeepTheLinesOfTheirUnit(t *testing.T) {
	const source = linkers + `cat >constructor.cc <<'END'
struct A { A(); int x; }; volatile int g;
A::A() { x = g; }
extern "C" int second(int n) { return n * g + 3; }
extern "C" void __main() {} int main() { return second(1); }
END
cat >alias.c <<'END'
volatile int g; int first_by_another_name(int) __attribute__((alias("first")));
int first(int n) { return n + g; }
int second(int n) { return n * g + 3; }
void __main(void) {} int main(void) { return second(1); }
END
`
	scripts := map[string]string{}
	for format, target := range map[string]string{"pe": "x86_64-w64-mingw32", "elf": "x86_64-linux"} {
		for _, input := range []string{"constructor.cc", "constructor.cc -ffunction-sections", "alias.c"} {
			scripts[format+" "+input] = fmt.Sprintf("%sclang --target=%s -O1 -fno-inline -gline-tables-only -c %s -o 1.o; %s",
				source, target, input, format)
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		first := hex(t, d.Run(`llvm-nm app | awk '$3 == "first" || $3 == "_ZN1AC2Ev" { print $1 }'`))
		for line, address := range map[uint32]uint64{2: first, 3: c.startOf("second"), 4: c.startOf("main")} {
			if c.frames(address)[0].Line != line {
				t.Errorf("at %#x: got %q, want line %d", address, c.brief(address), line)
			}
		}
	})
}

// dsymutil joins the sequences of neighbours, so there a long one says nothing of folding.
func TestOnlyTheFoldedFunctionLosesItsLines(t *testing.T) {
	const source = linkers + `printf 'int before(int n) { return n + 9; }\nint zeta(int n) { return n * 77; }\nint main(void) { return 5; }\n' >1.c
		echo 'int alpha(int n) { return n * 77; }' >2.c; CC='clang --target=arm64-apple-macos13 -O1 -c'
		`
	testbin.Each(t, map[string]string{
		"middle": source + "$CC -gline-tables-only 1.c; $CC 2.c; macho --icf=all",
		"first":  source + "sed -i '1s/.*//' 1.c; $CC -gline-tables-only 1.c; $CC 2.c; macho --icf=all",
	}, func(t *testing.T, d *testbin.Dir) {
		// For Apple's systems clang gives every function a DIE, which says whose the lines are.
		convertCleanly(t, d, "app").want(addressOf(t, d, "app", "_zeta"), "zeta@1.c:2")

		// Turn the abbreviation of DW_TAG_subprogram into one of DW_TAG_lexical_block.
		d.Run(`sed -i 's/\x02\x2e\x00\x11\x01/\x02\x0b\x00\x11\x01/' app.dSYM/Contents/Resources/DWARF/app`)
		c := convertCleanly(t, d, "app")
		c.want(c.startOf("main"), "main@1.c:3")
		c.want(addressOf(t, d, "app", "_zeta"), "alpha")
	})
}

func TestFoldedFunctionWithoutDebugData(t *testing.T) {
	const source = `echo '__attribute__((used)) STORAGE int zeta(int n) { return n * 77 + 5; } int main(void) { return 0; }' >1.c
		echo 'int alpha(int n) { return n * 77 + 5; }' >2.c
			CC='clang -O1 -ffunction-sections -fno-asynchronous-unwind-tables -c -DSTORAGE='
		link() { $LD --icf=all --print-icf-sections -e main "$@" -o linked 2>&1 | grep zeta; cp linked app; }
		`
	for name, test := range map[string]struct{ build, want string }{
		"entry":      {"$CC -g 1.c; $CC 2.c; link 1.o 2.o", "zeta@1.c:1"},
		"static":     {"${CC}static -g 1.c; $CC 2.c; link 1.o 2.o", "zeta@1.c:1"},
		"no-comment": {"$CC -g 1.c; $CC 2.c; link 1.o 2.o; objcopy -R .comment app", "zeta@1.c:1"},
		"no-notes": {"echo 'SECTIONS { .text 0x10000 : { *(.text*) } /DISCARD/ : { *(.note*) } }' >layout; " +
			"$CC -g 1.c; $CC 2.c; link -T layout 1.o 2.o", "zeta@1.c:1"},
		"no-notes-copy": {"$CC -g 1.c; $CC 2.c; link 1.o 2.o; objcopy -R '.note*' app", "zeta@1.c:1"},
		"debug-file": {"$CC -g 1.c; $CC 2.c; link 1.o 2.o; objcopy --only-keep-debug app x; " +
			"objcopy -S -R .comment --add-gnu-debuglink=x app", "zeta@1.c:1"},
		"lines-only":  {"$CC -gline-tables-only 1.c; $CC 2.c; link 1.o 2.o", "alpha"},
		"twin-kept":   {"$CC -gline-tables-only 1.c; $CC 2.c; link 2.o 1.o", "alpha"},
		"missing-dwo": {"$CC -g -gsplit-dwarf 1.c; rm 1.dwo; $CC 2.c; link 1.o 2.o", "alpha"},
	} {
		scripts := map[string]string{}
		for _, linker := range []string{"ld.lld", "ld.gold"} {
			scripts[name+" "+linker] = source + "LD=" + linker + "; " + test.build
		}
		testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
			convertWithWarnings(t, d, "app").want(addressOf(t, d, "linked", "alpha"), test.want)
		})
	}
}

func TestGoldDropsTheSymbolOfAFoldedFunction(t *testing.T) {
	d := testbin.NewDir(t)
	d.Run(`echo '__attribute__((used)) static int zeta(int n) { return n * 77 + 5; }' >1.c
		echo 'int alpha(int n) { return n * 77 + 5; }' >2.c; CC='clang -O1 -ffunction-sections -c'
		$CC -g 1.c; $CC 2.c; ld.gold --icf=all -e alpha 2.o 1.o -o app; test -z "$(llvm-nm app | grep zeta)"`)
	convertCleanly(t, d, "app").want(addressOf(t, d, "app", "alpha"), "zeta@1.c:1")
}

func TestAliasesKeepTheNameThatPerfShows(t *testing.T) {
	const source = `echo '__attribute__((used)) static int OWN(int n) { return n * 77; } int shown(int) __attribute__((alias(NAME)));' >1.c
		echo 'int main(void) { return 0; }' >>1.c
		build() { clang -O1 -c -DOWN=$1 -DNAME=\"$1\" $2 $DEBUG 1.c; }
		`
	scripts := map[string]string{}
	for _, debug := range []string{"-g", "-gline-tables-only"} {
		for evidence, script := range map[string]string{
			"gnu-ld":       "build own -ffunction-sections; ld.bfd -e main 1.o -o app",
			"gnu-ld-copy":  "build own -ffunction-sections; ld.bfd -e main 1.o -o app; llvm-objcopy app",
			"relocatable":  "build own -ffunction-sections; ld.lld -r 1.o -o app",
			"one-section":  "build own -fno-function-sections; ld.lld --icf=all -e main 1.o -o app",
			"related-name": "build __libc_shown -ffunction-sections; ld.gold --icf=all -e main 1.o -o app",
		} {
			scripts[evidence+debug] = source + "DEBUG=" + debug + "; " + script
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		c.want(c.startOf("shown"), "shown@1.c:1")
	})
}
