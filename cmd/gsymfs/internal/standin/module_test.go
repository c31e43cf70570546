package standin

import (
	"testing"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func TestParseSymbol(t *testing.T) {
	for text, want := range map[string]symbolizer.Address{
		"main":         {Function: "main"},
		"main+0x13":    {Function: "main", Value: 0x13},
		"main+13":      {Function: "main", Value: 13},
		"operator+":    {Function: "operator+"},
		"operator++1":  {Function: "operator+", Value: 1},
		"main+nothing": {Function: "main+nothing"},
		"+1":           {Function: "+1"},
	} {
		if got := parseSymbol(text); got != want {
			t.Errorf("parseSymbol(%q) = %+v, want %+v", text, got, want)
		}
	}
}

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
