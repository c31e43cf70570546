package convert_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// atZero starts a script with a link that puts reset at address 0, and discards what is unused.
const atZero = testbin.Thumb + `echo 'SECTIONS { .text 0 : { *(.text.*reset*) *(.text*) } .bss 0x1000 : { *(.bss*) }
		/DISCARD/ : { *(.ARM.exidx* .eh_frame .note*) } }' >layout
	link() { $LD --gc-sections -T layout -e reset "$@"; }
	`

// withEachAssembly returns a script for each linker, and each way that GNU as lists sections.
func withEachAssembly(source string) map[string]string {
	scripts := map[string]string{}
	for _, linker := range []string{"ld.lld", "arm-none-eabi-ld"} {
		for _, version := range []string{"2", "3", "5"} {
			scripts[linker+"-"+version] = fmt.Sprintf("LD=%s; %s", linker, strings.ReplaceAll(source, "$AS", "$AS --gdwarf-"+version))
		}
	}
	return scripts
}

func TestDiscardedAssemblyLendsNoLines(t *testing.T) {
	// Data ends the live section, and the discarded one ends at each instruction in turn.
	const source = atZero + `cat >label.s <<'END'
.section .text.reset,"ax"; .globl reset; reset: nop
loop: b loop
.type sized, %function; sized: nop
nop; .size sized, 4
.type table, %object; table: .word 1, 2; .size table, 8
END
	sed '1s/$/; .type reset, %function; .size reset, 2/' label.s >sized.s
	for n in 1 2 4 8; do
		(printf '\n\n\n\n\n.section .text.spare,"ax"\n'; for i in $(seq $n); do echo nop; done) >spare.s
		for live in label sized; do
			(cat $live.s; echo '.include "spare.s"') >after.s; (echo '.include "spare.s"'; cat $live.s) >before.s
			for f in $live spare after before; do $AS $f.s -o $f.o; done
			link after.o -o app-$live-after-$n; link before.o -o app-$live-before-$n; link spare.o $live.o -o app-$live-apart-$n
		done
	done`
	testbin.Each(t, withEachAssembly(source), func(t *testing.T, d *testbin.Dir) {
		for name := range strings.FieldsSeq(d.Run("ls app-*")) {
			c := convertCleanly(t, d, name)
			// With a DIE at 0, a unit of one section is settled. So is one of two, if
			// .debug_ranges marks the discarded one and their sizes differ.
			hasRanges := !strings.HasSuffix(t.Name(), "-5") && !strings.HasSuffix(name, "-8")
			switch {
			case strings.HasPrefix(name, "app-sized-apart"):
				c.want(4, "sized@sized.s:3")
			case strings.HasPrefix(name, "app-sized-after") && hasRanges:
				c.want(4, "sized@after.s:3")
			case strings.HasPrefix(name, "app-sized-before") && hasRanges:
				c.want(4, "sized@before.s:4")
			}
			for _, address := range c.code() {
				if f := c.frames(address)[0]; f.Line > 6 || strings.HasSuffix(f.File, "spare.s") {
					t.Errorf("%s at %#x: %s", name, address, c.brief(address))
				}
			}
		}
	})
}

func TestDiscardedFunctionAtZeroShowsItsUnitDiscarded(t *testing.T) {
	// The discarded section ends inside the live one, or where that ends.
	const source = atZero + `printf '.section .text.reset,"ax"; .globl reset; reset: .rept 16; nop; .endr\n' >live.s
		spare() { printf '.section .text.spare,"ax"; .type spare, %%function; spare: .rept %d; nop; .endr; .size spare, .-spare\n' $1; }
		spare 2 >short.s; spare 16 >same.s
		for f in live short same; do $AS $f.s -o $f.o; done; llvm-objcopy -g live.o bare.o
		link short.o live.o -o app; link live.o short.o -o reversed; link same.o bare.o -o bare`
	testbin.Each(t, withEachAssembly(source), func(t *testing.T, d *testbin.Dir) {
		convertCleanly(t, d, "app").want(0, "reset@live.s:1")
		convertCleanly(t, d, "reversed").want(0, "reset@live.s:1")
		convertCleanly(t, d, "bare").want(0, "reset")
	})
}

func TestUnsizedFunctionAtZeroKeepsItsLines(t *testing.T) {
	const source = atZero + `echo '.section .text.reset,"ax"; .globl reset; .type reset, %function; reset: nop; nop' >live.s
		$AS live.s -o live.o; link live.o -o app`
	testbin.Each(t, withEachAssembly(source), func(t *testing.T, d *testbin.Dir) {
		convertCleanly(t, d, "app").want(0, "reset@live.s:1")
	})
}

func TestStrippedFunctionAtZeroStillConflicts(t *testing.T) {
	// The live unit has a DIE for a symbol that is gone, and the discarded one fits as well.
	const source = atZero + `echo '.section .text.reset,"ax"; .globl reset; reset:
		.type own, %function; own: nop; nop; .size own, 4' >live.s
		echo '.section .text.spare,"ax"; nop; nop' >spare.s
		for f in live spare; do $AS $f.s -o $f.o; done; link -x spare.o live.o -o app`
	testbin.Each(t, withEachAssembly(source), func(t *testing.T, d *testbin.Dir) {
		if got := convertCleanly(t, d, "app").brief(0); got != "reset" && got != "reset@live.s:2" {
			t.Errorf("got %q", got)
		}
	})
}

func TestDiscardedWeakDefaultLendsNoLines(t *testing.T) {
	const source = atZero + `echo 'extern volatile int v; __attribute__((weak)) void reset(void) { v = 1; }' >weak.c
		printf 'volatile int v;\nvoid reset(void) { v = 5; }\nvoid other(void) { v = 6; }\n' >live.c
		build() { $1 -O2 -ffunction-sections -c $2 weak.c; $1 -O2 -ffunction-sections -c $3 live.c
			link -u other weak.o live.o -o app; link -u other live.o weak.o -o reversed; }
		`
	scripts := map[string]string{}
	for _, build := range []string{"gcc -g -g", "gcc -gdwarf-4 -g1", "clang -g -g", "clang -g -g1", "clang -g1 -g"} {
		for _, linker := range []string{"ld.bfd", "ld.gold", "ld.lld"} {
			scripts[linker+" "+build] = source + "LD=" + linker + "; build " + build
		}
	}
	scripts["one-section"] = strings.ReplaceAll(source, "-ffunction-sections", "") + "LD=ld.lld; build gcc -g -g"
	scripts["thumb"] = source + `LD=arm-none-eabi-ld; build "$CC" -g -g`
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		for _, name := range []string{"app", "reversed"} {
			c := convertCleanly(t, d, name)
			if got := c.brief(0); got != "reset" && got != "reset@live.c:2" {
				t.Errorf("%s has %q", name, got)
			}
			c.want(c.startOf("other"), "other@live.c:3")
		}
	})
}

func TestCopiesAtZeroKeepTheirLines(t *testing.T) {
	const source = atZero + `echo 'extern volatile int v; extern "C" inline __attribute__((used)) void reset() { v = 1; }' >reset.h
		printf '#include "reset.h"\nvolatile int v;\n' >1.cc; echo '#include "./reset.h"' >2.cc
		`
	scripts := map[string]string{}
	for _, compiler := range []string{"g++ -g", "clang -g", "clang -g1"} {
		for _, linker := range []string{"ld.bfd", "ld.gold", "ld.lld"} {
			scripts[linker+" "+compiler] = source + compiler + " -O2 -ffunction-sections -c ?.cc; LD=" + linker + "; link ?.o -o app"
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		convertCleanly(t, d, "app").want(0, "reset@reset.h:1")
	})
}
