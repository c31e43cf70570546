package convert_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// withThreadLocal starts a script by giving lib.c a variable whose location needs a relocation of its own.
const withThreadLocal = "echo '__thread int calls; int count(void) { return calls++; }' >>lib.c\n"

func TestObjectsOfEveryProcessor(t *testing.T) {
	scripts := map[string]string{}
	for _, target := range []string{
		"mips-linux", "mipsel-linux", "mips64-linux", "mips64el-linux", "powerpc-linux", "sparc-linux", "sparcv9-linux",
		"hexagon-linux", "bpfel -D__thread=", "bpfeb -D__thread=",
	} {
		for _, version := range []string{"4", "5"} {
			// llvm-symbolizer starts every section at 0, so the cold function must not get one of its own.
			scripts[target+"-"+version] = withThreadLocal + "clang --target=" + target + " -gdwarf-" + version + " -O2 -Dcold= -c lib.c"
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		wantLLVM(t, d, "lib.o", convertCleanly(t, d, "lib.o"))
	})
}

// Here a linker is the judge, so this also has the processors whose relocations llvm-symbolizer gets wrong.
func TestModulesMatchTheirPrograms(t *testing.T) {
	scripts := map[string]string{}
	for _, target := range []string{
		"mips-linux", "mips64-linux", "mips64el-linux", "mips64el-linux-gnuabin32", "powerpc-linux", "sparcv9-linux",
		"loongarch64-linux -mrelax -falign-functions=4 -falign-loops=4", "hexagon-linux -G0", "x86_64-linux-gnux32",
	} {
		for _, version := range []string{"4", "5"} {
			scripts[target+"-"+version] = "clang --target=" + target + " -gdwarf-" + version + ` -O2 -fno-pic -ffunction-sections -c app.c lib.c
				ld.lld --no-relax -e main app.o lib.o -o app; ld.lld -r app.o lib.o -o app.ko`
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		linked := convertCleanly(t, d, "app")
		wantLLVM(t, d, "app", linked)
		wantFunctionsOf(t, linked, convertCleanly(t, d, "app.ko"), "main", "work", "note", "scan", "unused")
	})
}

// LLVM can neither link these nor apply their relocations.
func TestObjectsWithoutAJudge(t *testing.T) {
	scripts := map[string]string{}
	for _, target := range []string{"m68k-linux", "xtensa", "aarch64-linux-gnu_ilp32"} {
		scripts[target] = "clang --target=" + target + " -g -O1 -fno-pic -ffunction-sections -c lib.c"
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "lib.o")
		c.want(c.startOf("probe"), "probe@lib.c:9")
		c.want(c.startOf("note"), "note@lib.c:10")
		if !slices.ContainsFunc(c.code(), func(address uint64) bool {
			return c.brief(address) == "square@mix.h:14 mix@mix.h:21 unused@lib.c:23"
		}) {
			t.Error("no address has the innermost call")
		}
	})
}

func TestEncodingsOfRelocations(t *testing.T) {
	const compact = " -Wa,--crel,--allow-experimental-crel lib.c -o app; llvm-readelf -S app | grep CREL"
	scripts := map[string]string{
		"compressed": "clang -g -O2 -c lib.c -o plain; llvm-objcopy --compress-sections '.rela.debug_*=zlib' plain app\n" +
			"llvm-readelf -SW app | grep 'rela.debug.* IC '",
	}
	for _, target := range []string{"x86_64", "i386", "aarch64_be", "riscv32", "loongarch64"} {
		scripts["crel-"+target] = "CC='clang --target=" + target + "-linux -g -O2 -ffunction-sections -c'; $CC lib.c -o plain; $CC" + compact
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		if !slices.Equal(convertCleanly(t, d, "plain").bytes, convertCleanly(t, d, "app").bytes) {
			t.Error("it converts to other bytes than the plain object does")
		}
	})
}

func TestUnknownRelocationCostsOnlyTheLines(t *testing.T) {
	testbin.Each(t, map[string]string{
		"kind":      `gcc -g -S app.c; printf '.section .debug_line\n.reloc 0, R_X86_64_GOTPCREL, main\n' >>app.s; as app.s -o app.o`,
		"processor": `gcc -g -c app.c; printf '\x77\x77' | dd of=app.o bs=1 seek=18 conv=notrunc`,
	}, func(t *testing.T, d *testbin.Dir) {
		c := convertWithWarnings(t, d, "app.o")
		c.wantWarning("unknown relocation type")
		c.want(c.startOf("work")+1, "work")
		if slices.ContainsFunc(c.code(), func(address uint64) bool { return strings.Contains(c.brief(address), "@") }) {
			t.Error("an address has a line")
		}
	})
}
