package inflate

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"

	kzlib "github.com/klauspost/compress/zlib"
)

func deflate(t testing.TB, data []byte, level int) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := zlib.NewWriterLevel(&out, level)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write(data); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// sample mixes skewed literals, which get long codes, with matches at every distance.
func sample(seed uint64, size int) []byte {
	dice := rand.New(rand.NewPCG(seed, 0))
	var data []byte
	for len(data) < size {
		if len(data) == 0 || dice.IntN(3) > 0 {
			data = append(data, byte(dice.ExpFloat64()*12))
			continue
		}
		distance := 1 + dice.IntN(min(len(data), 1<<dice.IntN(16)))
		for range dice.IntN(1 << dice.IntN(10)) {
			data = append(data, data[len(data)-distance])
		}
	}
	return data[:size]
}

func checkRoundTrips(t *testing.T) {
	t.Helper()
	for seed, size := range []int{0, 1, 31, 400, 6000, 70_000, 900_000} {
		want := sample(uint64(seed), size)
		for _, level := range []int{zlib.HuffmanOnly, zlib.NoCompression, zlib.BestSpeed, zlib.BestCompression} {
			got, settled := make([]byte, size), 0
			err := Zlib(got, deflate(t, want, level), func(written, _ int) error {
				if !bytes.Equal(got[settled:written], want[settled:written]) {
					t.Errorf("size %d, level %d: progress reported bytes that are wrong", size, level)
				}
				settled = written
				return nil
			})
			if err != nil || settled != size || !bytes.Equal(got, want) {
				t.Errorf("size %d, level %d: %d bytes, error %v", size, level, settled, err)
			}
		}
	}
}

func TestRoundTrip(t *testing.T) { checkRoundTrips(t) }

func TestErrors(t *testing.T) {
	const size = 50_000
	good := deflate(t, sample(1, size), zlib.DefaultCompression)
	badSum := bytes.Clone(good)
	badSum[len(badSum)-1]++
	for name, c := range map[string]struct {
		src  []byte
		size int
		want error
	}{
		"too small": {good, size - 1, ErrSize},
		"too large": {good, size + 1, ErrSize},
		"cut off":   {good[:len(good)/2], size, ErrCorrupt},
		"no header": {good[2:], size, ErrCorrupt},
		"checksum":  {badSum, size, ErrChecksum},
	} {
		if err := Zlib(make([]byte, c.size), c.src, nil); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func FuzzAgainstLibrary(f *testing.F) {
	for seed, size := range []int{0, 40, 3000, 20_000} {
		f.Add(deflate(f, sample(uint64(seed), size), zlib.BestCompression))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		var want []byte
		r, wantErr := kzlib.NewReader(bytes.NewReader(src))
		if wantErr == nil {
			want, wantErr = io.ReadAll(r)
		}
		const guard = 512
		buf := make([]byte, len(want)+guard)
		err := Zlib(buf[:len(want)], src, nil)
		if !bytes.Equal(buf[len(want):], make([]byte, guard)) {
			t.Fatal("wrote past the end of dst")
		}
		// The library also accepts a preset dictionary that is empty.
		if wantErr == nil && src[1]&0x20 == 0 && (err != nil || !bytes.Equal(buf[:len(want)], want)) {
			t.Fatalf("differs from the library; error %v", err)
		}
		if wantErr != nil && err == nil {
			t.Fatalf("accepted what the library rejects: %v", wantErr)
		}
	})
}

func BenchmarkZlib(b *testing.B) {
	data, err := os.ReadFile(os.Args[0])
	if err != nil {
		b.Fatal(err)
	}
	src := deflate(b, data, zlib.DefaultCompression)
	run := func(name string, inflate func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if err := inflate(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("ours", func() error { return Zlib(data, src, nil) })
	run("klauspost", func() error {
		r, err := kzlib.NewReader(bytes.NewReader(src))
		if err == nil {
			_, err = io.ReadFull(r, data)
		}
		return err
	})
}

func TestErrorFromProgressStopsTheWork(t *testing.T) {
	data := sample(1, 900_000)
	stop, calls := errors.New("stop"), 0
	err := Zlib(make([]byte, len(data)), deflate(t, data, zlib.BestSpeed), func(int, int) error {
		calls++
		return stop
	})
	if !errors.Is(err, stop) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}
