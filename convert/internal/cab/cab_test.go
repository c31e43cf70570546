package cab_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert/internal/cab"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func unpack(data []byte) ([]byte, error) {
	member, err := cab.First(data)
	if err != nil {
		return nil, err
	}
	return member.Unpack()
}

func TestUnpack(t *testing.T) {
	var contents []byte
	for i := range 30000 {
		contents = fmt.Append(contents, i%7000)
	}
	cabinet := testbin.Cabinet("app.pdb", contents)
	if got, err := unpack(cabinet); err != nil || !bytes.Equal(got, contents) {
		t.Fatalf("got %d bytes and error %v", len(got), err)
	}
	const flagsAt, methodAt = 30, 42
	changed := func(at int, value byte) []byte { return slices.Replace(slices.Clone(cabinet), at, at+1, value) }
	for want, data := range map[string][]byte{
		"LZX":            changed(methodAt, 3),
		"whole file":     changed(flagsAt, 1),
		"wrong checksum": changed(200, ^cabinet[200]),
		"cut off":        cabinet[:len(cabinet)-1],
	} {
		if _, err := unpack(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error %v lacks %q", err, want)
		}
	}
}

func FuzzCabinet(f *testing.F) {
	const checksumAt = 68
	cabinet := testbin.Cabinet("app.pdb", []byte("some bytes, and some more bytes"))
	f.Add(slices.Clone(cabinet))
	clear(cabinet[checksumAt:][:4])
	f.Add(cabinet)
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := unpack(data); err != nil && got != nil {
			t.Errorf("%d bytes came with the error %v", len(got), err)
		}
	})
}
