package integration

import (
	"fmt"
	"strings"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// pdb times a batch from a PDB that no cache has seen.
func (b *bench) pdb() {
	const addresses = 10_000
	b.buildWithLargePDB()
	b.writeAddresses("addresses", drawEvenly(b.procedures("large.exe"), addresses))
	times := usual.inTurns(
		b.cold(b.command("gsymfs lookup large.exe <addresses")),
		b.command("llvm-symbolizer --obj=large.exe <addresses"),
	)
	b.asFast("10,000 addresses from a PDB, empty cache", "llvm-symbolizer", times, 5)
}

// largeModule has about as many inlined calls to a function as CPython has under MSVC.
const largeModule = `
namespace MODULE {
extern volatile int sink;
template <int N> struct Table {
  __forceinline int mix(int a) { sink = a; return a * N + sink; }
  __forceinline int find(int a) { return a & 1 ? mix(a) : mix(a + N) + mix(sink); }
  __forceinline int sum(int n) {
    int total = 0;
    for (int i = 0; i < n; i++)
      total += find(i);
    return total;
  }
  __declspec(noinline) int run(int n) {
    int total = sum(n) + find(n);
    if constexpr (N > 0)
      total += Table<N - 1>().run(total);
    return total;
  }
};
volatile int sink;
int enter(int n) { return Table<99>().run(n); }
}`

// buildWithLargePDB builds large.exe, with 10,000 functions in 100 modules.
func (b *bench) buildWithLargePDB() {
	b.Write("module.cc", []byte(largeModule))
	b.Run(testbin.Windows + `
		seq 100 | xargs -P $(nproc) -I N $CC -std=c++17 -g -gcodeview -DMODULE=moduleN module.cc -o moduleN.obj
		echo 'int main(void) { return 0; }' | $CC -xc - -o main.obj
		$LD -debug *.obj -out:large.exe`)
}

// procedures lists the functions in the PDB of a PE file whose first section is its code.
func (b *bench) procedures(binary string) (functions []testbin.Function) {
	var text uint64
	_, err := fmt.Sscanf(b.Run("llvm-objdump -h "+binary+` | awk '$2 == ".text" { print $4 }'`), "%x", &text)
	b.check(err)
	records := b.Run("llvm-pdbutil dump -symbols " + strings.TrimSuffix(binary, "exe") + "pdb | grep -o 'addr = .*code size.*'")
	for record := range strings.Lines(records) {
		var offset, size uint64
		_, err := fmt.Sscanf(record, "addr = 0001:%d, code size = %d", &offset, &size)
		b.check(err)
		functions = append(functions, testbin.Function{Start: text + offset, Size: size})
	}
	return functions
}
