package integration

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// A damaged binary converts, or fails with one line. It never crashes gsymfs, or takes all time or memory.
func TestRandomDamage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run(`g++ -g -O2 app.cc -xc lib.c -o src/gcc
		clang -g -O2 app.cc lib.c -lstdc++ -o src/clang
		gcc -g -O2 -gz app.c lib.c -o src/zlib
		clang -g -O2 --target=riscv64 -c app.cc -o src/riscv.o
		clang -g -O2 --target=arm64-apple-macos13 -c app.cc -o src/macho.o`)
	originals := w.glob("src/*")
	rng := rand.New(rand.NewPCG(1, 0))
	for i := range 1000 {
		original := originals[i%len(originals)]
		data := w.Read(original)
		damage(data, rng)
		w.Write("damaged", data)

		// The limits are on CPU time, which a busy machine does not stretch, and
		// on data, since Go reserves more address space than that.
		cmd := w.exec("timeout", "240", "prlimit", "--cpu=5", "--data=2048000000", "gsymfs", "convert", "damaged", "-o", "/dev/null")
		message, err := cmd.CombinedOutput()
		refused := cmd.ProcessState.ExitCode() == 1 && bytes.Count(message, []byte("\n")) == 1
		if err != nil && !refused {
			t.Errorf("case %d, from %s: %v\n%.2000s", i, original, err, message)
		}
	}
}

// damage overwrites up to 64 bytes of a binary, where they are likely to be read.
func damage(data []byte, rng *rand.Rand) {
	for range 1 << rng.IntN(7) {
		var at int
		switch rng.IntN(6) {
		case 0: // the file's header
			at = rng.IntN(200)
		case 1: // the section headers
			at = len(data) - 1 - rng.IntN(2500)
		default: // the debug data
			at = len(data)/2 + rng.IntN(len(data)/2)
		}
		values := []byte{0, 0xff, 0x80, byte(rng.Uint32())}
		data[at] = values[rng.IntN(len(values))]
	}
}
