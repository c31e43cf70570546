package msf_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert/internal/msf"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func containers(streams [][]byte) map[string][]byte {
	return map[string][]byte{
		"MSF":          testbin.MSF(streams),
		"MSFZ":         testbin.MSFZ(streams, testbin.Uncompressed),
		"MSFZ zstd":    testbin.MSFZ(streams, testbin.Zstd),
		"MSFZ deflate": testbin.MSFZ(streams, testbin.Deflate),
	}
}

func TestAnyPartOfAnyStream(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	rng := rand.New(source)
	streams := make([][]byte, 200) // so that the directory takes several blocks
	for i := range streams {
		streams[i] = make([]byte, rng.IntN(3)*rng.IntN(2000))
		_, _ = source.Read(streams[i]) // it cannot fail
	}
	for name, data := range containers(streams) {
		f, err := msf.Open(data)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var buffer []byte
		for i, want := range append(streams, nil) {
			stream := f.Stream(uint32(i))
			from := rng.IntN(len(want) + 1)
			size := rng.IntN(len(want) - from + 1)
			got, err := stream.Read(uint64(from), uint64(size), &buffer)
			if err != nil || !bytes.Equal(got, want[from:from+size]) || stream.Size() != uint64(len(want)) {
				t.Fatalf("%s: stream %d is wrong from %d on; error %v", name, i, from, err)
			}
			if _, err := stream.Read(1, stream.Size(), nil); err == nil || !strings.Contains(err.Error(), "past the stream") {
				t.Fatalf("%s: reading past stream %d gave error %v", name, i, err)
			}
		}
	}
}

func FuzzContainer(f *testing.F) {
	for _, data := range containers([][]byte{[]byte("a short stream"), nil, bytes.Repeat([]byte("long"), 200)}) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := msf.Open(data)
		if err != nil {
			return
		}
		for number := range uint32(8) {
			stream := file.Stream(number)
			if got, err := stream.Bytes(); err == nil && uint64(len(got)) != stream.Size() {
				t.Errorf("stream %d has %d bytes, not %d", number, len(got), stream.Size())
			}
		}
	})
}
