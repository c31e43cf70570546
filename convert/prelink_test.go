package convert_test

import (
	"slices"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// prelinked starts a script with a function that links one build at two addresses: as
// before, and as plain, which is what prelink would make of that.
const prelinked = byID + `echo 'void dead(void) { __asm__(".fill 0x700, 1, 0x90"); } static void deader(void) { dead(); }' >dead.c
	twice() {
		$CC -g -O2 -fPIC -ffunction-sections -c app.c lib.c; $CC -g -fPIC -fvisibility=hidden -c dead.c
		$LD -shared --gc-sections --build-id=0x12345678 dead.o app.o lib.o $BASE=$1 -o before
		$LD -shared --gc-sections --build-id=0x12345678 dead.o app.o lib.o $BASE=$2 -o plain
	}
	CC=gcc LD=ld BASE=-Ttext-segment
	`

func TestPrelinkedLibraries(t *testing.T) {
	const byBuildID = "; objcopy --only-keep-debug before $(by_id before); strip plain -o app"
	testbin.Each(t, map[string]string{
		"up":        prelinked + "twice 0 0x3000000000" + byBuildID,
		"near":      prelinked + "LD=ld.gold; twice 0 0x1000" + byBuildID,
		"down":      prelinked + "twice 0x800000 0x10000" + byBuildID,
		"i386":      prelinked + "CC='gcc -m32 -gdwarf-4' LD='ld -m elf_i386'; twice 0 0xf0000000" + byBuildID,
		"split":     prelinked + "CC='clang -gsplit-dwarf' LD=ld.lld BASE=--image-base; twice 0 0x400000" + byBuildID,
		"debuglink": prelinked + "twice 0 0x400000; objcopy --only-keep-debug before x; objcopy -S --add-gnu-debuglink=x plain app",
		"mini": prelinked + "twice 0 0x1000; strip -g before plain; objcopy --only-keep-debug before x; xz x\n" +
			"objcopy -S --add-section .gnu_debugdata=x.xz plain app",
	}, func(t *testing.T, d *testbin.Dir) {
		var results [2]*converted
		for i, name := range []string{"plain", "app"} {
			var err error
			results[i], err = tryConvert(t, d, name, convert.Options{Symbols: true})
			if err != nil || results[i].warnings != "" {
				t.Fatalf("%s: got %+v, error %v", name, results[i], err)
			}
		}
		plain, c := results[0], results[1]
		wantTwins(t, plain, c)
		wantTwins(t, c, plain)
		if len(c.result.Data) == 0 || !slices.Equal(c.result.Data, plain.result.Data) {
			t.Errorf("the variables are %v, want %v", c.result.Data, plain.result.Data)
		}
	})
}

func TestCodeThatMovedUnevenlyIsNotPrelinked(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(prelinked + "BASE=-Ttext; twice 0x10000 0x20000; objcopy --only-keep-debug before $(by_id before); strip plain -o app")
	c := convertWithWarnings(t, d, "app")
	c.wantWarning("laid out differently")
	c.want(c.startOf("work"), "work")
}
