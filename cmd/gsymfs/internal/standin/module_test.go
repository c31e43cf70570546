package standin

import (
	"testing"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func TestARequestIsInTheFirstSectionThatIsLargeEnough(t *testing.T) {
	m := &module{info: &symbolizer.Info{Description: object.Description{
		Relocatable: true,
		Code: []object.CodeSection{
			{Name: ".text", Index: 2, Start: 0, End: 0x100},
			{Name: ".init.text", Index: 1, Start: 0x100, End: 0x120},
		},
	}}}
	for requested, want := range map[uint64]uint64{0: 0x100, 0x1f: 0x11f, 0x20: 0x20, 0xff: 0xff} {
		if got, ok := m.linkAddress(requested); !ok || got != want {
			t.Errorf("linkAddress(%#x) = %#x, %t; want %#x", requested, got, ok, want)
		}
		if got := m.requestAddress(want); got != requested {
			t.Errorf("requestAddress(%#x) = %#x, want %#x", want, got, requested)
		}
	}
	if got, ok := m.linkAddress(0x100); ok {
		t.Errorf("an offset beyond every section led to %#x", got)
	}
}
