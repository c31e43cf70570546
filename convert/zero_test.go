package convert_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// atZero starts a script with a link that puts reset at address 0, and discards what is unused.
const atZero = testbin.Thumb + `echo 'SECTIONS { .text 0 : { *(.text.*reset*) *(.text*) } .bss 0x1000 : { *(.bss*) } /DISCARD/ : { *(.ARM.exidx* .eh_frame .note*) } }' >layout
	link() { $LD --gc-sections -T layout -e reset "$@"; }
	`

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
	scripts := map[string]string{}
	for _, linker := range []string{"ld.lld", "arm-none-eabi-ld"} {
		for _, version := range []string{"2", "5"} {
			scripts[linker+"-"+version] = fmt.Sprintf("LD=%s; %s", linker, strings.ReplaceAll(source, "$AS", "$AS --gdwarf-"+version))
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		for name := range strings.FieldsSeq(d.Run("ls app-*")) {
			c := convertCleanly(t, d, name)
			for _, address := range c.code() {
				if f := c.frames(address)[0]; f.Line > 6 || strings.HasSuffix(f.File, "spare.s") {
					t.Errorf("%s at %#x: %s", name, address, c.brief(address))
				}
			}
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
