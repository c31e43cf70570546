package object_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// randomPointers returns assembly for runs of pointers, which a linker that packs them puts in groups of each kind.
func randomPointers(seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	text := []byte(".data\n.balign 8\nstart:\n")
	for range 40 {
		target := []string{"start", "start", "outside"}[random.IntN(3)]
		for range 1 + random.IntN(12) {
			text = fmt.Appendf(text, ".dc.a %s + %d\n", target, random.IntN(2)*(random.IntN(4000)-100))
		}
		text = fmt.Appendf(text, ".fill %d, 8\n", random.IntN(3))
	}
	return text
}

// packedLibraries starts a script that links one library with plain and with packed relocations.
const packedLibraries = `clang --target=$TARGET-linux -c data.s
	link() { ld.lld -shared --section-start=.data=0x100000 data.o "$@"; }
	link -o plain; link --pack-dyn-relocs=android -o packed`

func TestPackedRelocationsGiveTheSamePointers(t *testing.T) {
	d := testbin.NewDir(t)
	pointers := func(name string) map[uint64]uint64 {
		file, err := object.Parse(d.Read(name), "")
		if err != nil {
			t.Fatal(err)
		}
		return file.Memory().Pointers
	}
	for seed, target := range []string{"x86_64", "aarch64_be", "riscv32", "powerpc"} {
		d.Write("data.s", randomPointers(uint64(seed)))
		d.Run("TARGET=" + target + "; " + packedLibraries)
		if got, want := pointers("packed"), pointers("plain"); len(want) == 0 || !maps.Equal(got, want) {
			t.Errorf("%s: got %x, want %x", target, got, want)
		}
	}
}

// FuzzELFTables covers the encodings of relocations, and the tables that program headers lead to.
func FuzzELFTables(f *testing.F) {
	d := testbin.WithSources(f)
	d.Write("data.s", randomPointers(0))
	d.Run("TARGET=x86_64; " + packedLibraries + `
		mkdir seeds; link -n --pack-dyn-relocs=android -o packed; llvm-objcopy --strip-sections packed seeds/android
		clang --target=riscv32 -g -O1 -Wa,--crel,--allow-experimental-crel -c app.c -o seeds/crel
		clang --target=mips64el-linux -g -O1 -c app.c -o seeds/mips64
		for style in gnu sysv; do
			clang -O1 -fPIC -shared -nostdlib -fuse-ld=lld -Wl,--hash-style=$style app.c -o library
			llvm-objcopy --strip-sections library seeds/$style
		done`)
	for name := range strings.FieldsSeq(d.Run("echo seeds/*")) {
		f.Add(d.Read(name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := object.Parse(data, "")
		if err != nil {
			// Parse turns a panic into an error, for the sake of the standard library's parsers.
			if strings.Contains(err.Error(), "runtime error") {
				t.Fatal(err)
			}
			return
		}
		defer file.Close()
		_, _ = file.Symbols()
		_, _ = file.Section(".debug_info").Bytes()
		_, _ = file.Section(".debug_line").Bytes()
		file.Starts()
		file.Memory()
	})
}
