package testbin

import (
	"fmt"
	"maps"
	"slices"
	"testing"
)

// This file holds the builds that both the converter and the verifier are tested on.

// Each runs a parallel subtest for each script, in a fresh folder of sources.
func Each(t *testing.T, scripts map[string]string, check func(t *testing.T, d *Dir)) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := WithSources(t)
			d.Run(scripts[name])
			check(t, d)
		})
	}
}

// CompilersAndLinkers returns scripts that build app with each compiler, linker and DWARF version.
func CompilersAndLinkers() map[string]string {
	scripts := map[string]string{}
	for _, compiler := range []string{"gcc", "clang"} {
		for _, linker := range []string{"bfd", "gold", "lld"} {
			for version := 2; version <= 5; version++ {
				for _, source := range []string{"app.c", "app.cc"} {
					scripts[fmt.Sprint(compiler, "-", linker, "-", version, "-", source)] = fmt.Sprintf(
						"%s -fuse-ld=%s -gdwarf-%d -O2 -ffunction-sections -Wl,--gc-sections %s lib.c -lstdc++ -o app",
						compiler, linker, version, source)
				}
			}
		}
		for name, flags := range map[string]string{
			"O0": "-O0", "Os": "-Os", "dwarf64": "-O2 -gdwarf64", "dwarf64-4": "-O2 -gdwarf-4 -gdwarf64", "g1": "-O2 -g1",
			"shared": "-O2 -fPIC -shared", "relative": "-O2 -fdebug-prefix-map=$PWD=.",
			"lto": "-O2 -flto -fuse-ld=" + map[string]string{"gcc": "bfd", "clang": "lld"}[compiler],
		} {
			scripts[compiler+"-"+name] = compiler + " -g " + flags + " app.cc lib.c -lstdc++ -o app"
		}
	}
	scripts["clang-thin-lto"] = "clang -g -O2 -flto=thin -fuse-ld=lld app.cc lib.c -lstdc++ -o app"
	scripts["clang-block-sections"] = "clang -g -O2 -fbasic-block-sections=all -fuse-ld=lld app.c lib.c -o app"
	return scripts
}

// Architectures returns scripts that build app for each processor, and the same code as
// a kernel module: app.ko, app.ko.xz, app.ko.zst and app.ko.gz.
func Architectures() map[string]string {
	const link = `$CC app.c lib.c; ld.lld --no-relax -e main app.o lib.o -o app; ld.lld -r app.o lib.o -o app.ko
	xz -k app.ko; zstd -q app.ko; gzip -k app.ko`
	scripts := map[string]string{}
	for _, target := range []string{
		"x86_64", "i386", "aarch64", "aarch64_be", "armv7a", "thumbv7m", "riscv32", "riscv64", "powerpc64le", "s390x",
	} {
		for _, version := range []string{"4", "5"} {
			scripts[target+"-"+version] = "CC='clang --target=" + target + "-linux -gdwarf-" + version +
				" -O2 -fno-pic -fno-unwind-tables -ffunction-sections -c'\n" + link
		}
	}
	scripts["gcc-i386"] = "CC='gcc -m32 -g -O2 -fno-pic -c'\n" + link
	scripts["gcc-x86_64-compressed"] = "CC='gcc -g -gz -O2 -c'\n" + link
	scripts["gcc-x86_64-type-units"] = "CC='gcc -g -O2 -fdebug-types-section -c'\n" + link
	return scripts
}

// PE returns scripts that build app.exe for each processor, and stripped.exe, which links to app.debug.
func PE() map[string]string {
	scripts := map[string]string{}
	for target, emulation := range map[string]string{"x86_64": "i386pep", "i686": "i386pe", "aarch64": "arm64pe"} {
		scripts[target] = fmt.Sprintf(`echo 'void __main(void) {}' >>lib.c; clang --target=%s-w64-mingw32 -g -O2 -c app.c lib.c
			ld.lld -m %s --build-id -e main app.o lib.o -o app.exe
			llvm-objcopy --only-keep-debug app.exe app.debug
				llvm-objcopy -S --add-gnu-debuglink=app.debug app.exe stripped.exe`, target, emulation)
	}
	return scripts
}

// MachO is a script that builds arm64/app and x86_64/app, each with a dSYM bundle.
const MachO = `for arch in arm64 x86_64; do
		mkdir $arch; cd $arch
		clang --target=$arch-apple-macos13 -g -O2 -c ../app.c; clang --target=$arch-apple-macos13 -gdwarf-5 -O2 -c ../lib.c
		ld64.lld -arch $arch -platform_version macos 13 13 app.o lib.o -o app; dsymutil app; cd ..
	done`

// Thumb starts a script with a $CC and an $AS for bare-metal Thumb.
const Thumb = "CC='clang --target=thumbv7m-none-eabi -O2 -fno-unwind-tables -c' AS='arm-none-eabi-as -mcpu=cortex-m3 -mthumb -g'\n"

// OverriddenWeakAssembly returns scripts that build plain, and app, which also has
// assembly whose weak symbols the C code overrides.
func OverriddenWeakAssembly() map[string]string {
	const source = `cat >weak.s <<'END'
	.type fallback, %function
fallback: .rept 24
	nop
	.endr
	.size fallback, . - fallback
	.weak work, scan
	.set work, fallback
	.type scan, %function
scan:	nop
	nop
	.size scan, . - scan
END
`
	const link = "; $LD -e main app.o lib.o -o plain; $LD -e main weak.o app.o lib.o -o app"
	return map[string]string{
		"thumb-bfd":  source + Thumb + "LD=arm-none-eabi-ld; $AS weak.s -o weak.o; $CC -g app.c lib.c" + link,
		"x86-64-lld": source + "LD=ld.lld; as --gdwarf-5 weak.s -o weak.o; gcc -g -O2 -c app.c lib.c" + link,
		"no-dwarf":   source + "LD=ld.gold; as --gdwarf-4 weak.s -o weak.o; gcc -O2 -c app.c lib.c" + link,
		// GNU as writes only DW_LANG_Mips_Assembler, so that is patched.
		"dwarf-6-language": source + `LD=ld.lld; as --gdwarf-5 weak.s -o weak.o; objcopy --dump-section .debug_info=info weak.o
			LC_ALL=C sed -i 's/\x01\x80/\x31\x00/' info; llvm-objcopy --update-section .debug_info=info weak.o
			llvm-dwarfdump weak.o | grep -q DW_LANG_Assembly; gcc -g -O2 -c app.c lib.c` + link,
	}
}

// MicroMIPS returns scripts that build app with the mode bit set in code addresses.
func MicroMIPS() map[string]string {
	const build = "clang --target=mipsel-linux-gnu -mmicromips -fno-pic -mno-abicalls -G0 -O2 -c app.c lib.c "
	return map[string]string{
		"lld": build + "-g; ld.lld -e main app.o lib.o -o app",
		"bfd": build + "-gdwarf-4 -ffunction-sections; mipsel-linux-gnu-ld -e main app.o lib.o -o app",
		"dwo": build + "-g -gsplit-dwarf; ld.lld -e main app.o lib.o -o app",
	}
}

// Twins starts a script with pairs of functions to fold, which one or two compiles with $CC.
// Each function named twin is on the line that ends its name, and inlines the
// function named inner that is on the line that ends that name.
const Twins = `cat >twins.x <<'END'
#define KEEP __attribute__((noinline, used))
#define INLINE static inline __attribute__((always_inline))
void tap(int) __asm__("tap");
INLINE void inner4(int n) { tap(n); }
INLINE void inner5(int n) { tap(n); }
#if PART != 2
KEEP int twin7(int n) { return n * 77 + 5; }
KEEP int twin8(int n) { inner4(n); return 3; }
KEEP void twin9(int n) { tap(n); }
KEEP int twin10(int n) { inner4(n + 1); return 4; }
#endif
#if PART != 1
KEEP int twin_13(int n) { return n * 77 + 5; }
KEEP int twin_14(int n) { inner5(n); return 3; }
KEEP void twin_15(int n) { inner5(n); }
KEEP int twin_16(int n) { tap(n + 1); return 4; }
#endif
END
echo 'void tap(int) __asm__("tap"); void tap(int n) { __asm__("nop"); } void __main(void) {} int main(void) { return 0; }' >tap.c
one() { $CC -xc -c tap.c -o 0.o; $CC -DPART=0 -c twins.x -o 1.o; }
two() { $CC -xc -c tap.c -o 0.o; $CC -DPART=1 -c twins.x -o 1.o; $CC -DPART=2 -c twins.x -o 2.o; }
`

// FoldedCode returns scripts that build app with four pairs of functions folded by ICF.
func FoldedCode() map[string]string {
	scripts := map[string]string{}
	for _, cc := range []string{
		"clang -gline-tables-only -xc", "clang -gline-tables-only -xc++", "clang -g -xc++", "gcc -g1 -fno-ipa-icf -xc",
	} {
		for _, linker := range []string{"ld.lld", "ld.gold"} {
			for _, units := range []string{"one", "two"} {
				scripts[cc+" "+linker+" "+units] = fmt.Sprintf("%sCC='%s -O2 -ffunction-sections'; %s; %s --icf=all -e main ?.o -o app",
					Twins, cc, units, linker)
			}
		}
	}
	for _, cc := range []string{"gcc -gdwarf-4 -fno-ipa-icf", "clang -gdwarf-5", "clang -gline-tables-only"} {
		for _, units := range []string{"one", "two"} {
			scripts[cc+" bolt "+units] = fmt.Sprintf(`%sCC='%s -O2 -xc'; %s; gcc -Wl,--emit-relocs ?.o -o plain
				llvm-bolt plain -o app --icf=all --update-debug-sections`, Twins, cc, units)
		}
	}
	scripts["kept without DWARF"] = Twins + "CC='clang -g -O2 -ffunction-sections -xc'; two\n" +
		"$CC -g0 -DPART=2 -c twins.x -o 1.o; $CC -DPART=1 -c twins.x -o 2.o; ld.lld --icf=all -e main ?.o -o app"
	for _, debug := range []string{"-g", "-gline-tables-only"} {
		scripts["pe "+debug] = Twins + "CC='clang --target=x86_64-windows-msvc -gdwarf -O2 -ffunction-sections -xc " + debug + `'; two
			lld-link -debug:dwarf -opt:icf -entry:main -subsystem:console ?.o -out:app`
		scripts["macho "+debug] = Twins + "CC='clang --target=arm64-apple-macos13 -O2 -xc " + debug + `'; two
			ld64.lld -arch arm64 -platform_version macos 13 13 --icf=all ?.o -o app; dsymutil app`
	}
	return scripts
}
