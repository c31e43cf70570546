package module

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/gsym"
)

func sampleEntry(t testing.TB) (*convert.Result, []byte) {
	t.Helper()
	b := gsym.NewBuilder()
	if err := b.Add(&gsym.Function{Range: gsym.Range{Start: 0x100, End: 0x110}, Name: b.String([]byte("f"))}); err != nil {
		t.Fatal(err)
	}
	image, err := b.Finish(gsym.Header{})
	if err != nil {
		t.Fatal(err)
	}
	result := &convert.Result{
		Image:    image,
		Warnings: []string{"odd"},
		Aliases:  []Symbol{{Name: "g", Address: 0x100, Size: 16}, {Name: "h", Address: 0x104}},
		Data:     []Symbol{{Name: "v", Address: 1, Size: 8}},
	}
	var data bytes.Buffer
	if err := WriteEntry(&data, result); err != nil {
		t.Fatal(err)
	}
	return result, data.Bytes()
}

// Buckets hold entries of every version, so this layout must stay readable.
func TestTheLayoutOfAnEntry(t *testing.T) {
	result, data := sampleEntry(t)
	size := result.Image.Size()
	const warnings, aliases, variables = "\x04\x03odd", "\x09\x80\x02\x10\x01g\x04\x00\x01h", "\x04\x01\x08\x01v"
	want := binary.LittleEndian.AppendUint64([]byte(warnings+aliases+variables), uint64(size))
	if !bytes.Equal(data[size:], want) {
		t.Errorf("after the GSYM comes %q", data[size:])
	}

	e, err := parseEntry(data)
	if err != nil || !bytes.Equal(e.gsym, data[:size]) || !slices.Equal(e.warnings, result.Warnings) {
		t.Errorf("it reads back as %+v; error %v", e, err)
	}
	if !slices.Equal(decodeSymbols(e.aliases), result.Aliases) || !slices.Equal(decodeSymbols(e.variables), result.Data) {
		t.Errorf("the symbols read back as %v and %v", decodeSymbols(e.aliases), decodeSymbols(e.variables))
	}
}

func FuzzParseEntry(f *testing.F) {
	_, data := sampleEntry(f)
	f.Add(data)
	f.Add(data[:5])
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := parseEntry(data)
		if err != nil {
			return
		}
		parts := len(e.warnings) + len(decodeSymbols(e.aliases)) + len(decodeSymbols(e.variables))
		if len(e.gsym)+parts > len(data) {
			t.Errorf("%d bytes gave a GSYM of %d, and %d other parts", len(data), len(e.gsym), parts)
		}
	})
}
