package packed

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// FuzzOpen holds the rewritten stream to what the decoder makes of the original.
func FuzzOpen(f *testing.F) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		f.Fatal(err)
	}
	zeros, ones := make([]byte, 3*maxBlockSize), bytes.Repeat([]byte{1}, 3*maxBlockSize)
	skippable := []byte("\x50\x2a\x4d\x18\x04\x00\x00\x00size")
	runs := []byte("\x28\xb5\x2f\xfd\x00\x50" + "\x02\x00\x10\x00" + "\x22\x00\x00\x07" + "\x08\x00\x00x" + "\x53\x00\x00\x00")
	whole := slices.Concat(skippable, encoder.EncodeAll(slices.Concat([]byte("start"), zeros, ones, zeros), nil), skippable, runs, runs)
	for size := MagicSize; size <= len(whole); size++ {
		f.Add(whole[:size])
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		want, wantErr := readAll(Zstd(bytes.NewReader(stored)))
		if !isZstd(stored) || errors.Is(wantErr, zstd.ErrWindowSizeExceeded) || errors.Is(wantErr, zstd.ErrDecoderSizeExceeded) {
			return
		}
		got, err := readAll(Open(bytes.NewReader(stored)))
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Fatalf("got %d bytes and error %v, want %d and %v", len(got), err, len(want), wantErr)
		}
	})
}
