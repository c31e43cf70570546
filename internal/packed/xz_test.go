package packed

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"testing"
)

// compressible returns text that takes several of the smallest blocks.
func compressible() []byte {
	rng := rand.New(rand.NewPCG(1, 2))
	text := make([]byte, 20_000)
	for i := range text {
		text[i] = "abcdefgh"[rng.IntN(8)]
	}
	return text
}

func runXZ(t testing.TB, content []byte, flags ...string) []byte {
	t.Helper()
	cmd := exec.Command("xz", flags...)
	cmd.Stdin = bytes.NewReader(content)
	stored, err := cmd.Output()
	if err != nil {
		t.Fatalf("xz %q: %v", flags, err)
	}
	return stored
}

func readAll(r io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, 16<<20))
}

func TestXZInBlocks(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	want := compressible()
	for _, flags := range [][]string{{"-T2"}, {"-T1"}, {"--check=none"}, {"--check=sha256"}, {"--x86", "--lzma2=dict=4k"}} {
		stored := runXZ(t, want, append([]string{"-0", "--block-size=4k"}, flags...)...)
		r, err := Open(bytes.NewReader(stored))
		if _, inBlocks := r.(*blockReader); !inBlocks {
			t.Errorf("%q: it is read in order", flags)
		}
		if got, err := readAll(r, err); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%q: got %d bytes and error %v", flags, len(got), err)
		}
	}
}

func TestXZDamageNeverPasses(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	want := compressible()[:900]
	stored := runXZ(t, want, "--lzma2=dict=4k", "--block-size=300")
	for i := MagicSize; i < len(stored); i++ {
		if _, err := readAll(Open(bytes.NewReader(stored[:i]))); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d: got error %v", i, err)
		}
		flipped := bytes.Clone(stored)
		flipped[i] ^= 0x10
		if got, err := readAll(Open(bytes.NewReader(flipped))); err == nil && !bytes.Equal(got, want) {
			t.Fatalf("flipped at %d: got other bytes, and no error", i)
		}
	}
}

// FuzzXZ holds the blocks that are read at once to what reading in order gives.
func FuzzXZ(f *testing.F) {
	f.Add(runXZ(f, compressible()[:300], "--lzma2=dict=4k", "--block-size=100", "--check=none"))
	f.Fuzz(func(t *testing.T, stored []byte) {
		got, err := readAll(openXZ(io.NewSectionReader(bytes.NewReader(stored), 0, int64(len(stored)))))
		want, wantErr := readAll(XZ(bytes.NewReader(stored)))
		if wantErr == nil && (err != nil || !bytes.Equal(got, want)) {
			t.Fatalf("got %d bytes and error %v, want %d bytes", len(got), err, len(want))
		}
	})
}
