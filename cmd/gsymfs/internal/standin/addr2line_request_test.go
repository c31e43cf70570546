package standin

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/symbolizer"
)

var gnuRequestCases = map[string]gnuRequest{
	"":                       {},
	",":                      {},
	"+10":                    {symbol: symbolizer.Address{Value: 10}},
	"face":                   {number: 0xface, isNumber: true},
	"0x10: text":             {number: 0x10, isNumber: true},
	"10+4":                   {number: 0x10, isNumber: true},
	"1ffffffffffffffff":      {number: math.MaxUint64, isNumber: true},
	"do_exit":                {symbol: symbolizer.Address{Function: "do_exit"}, number: 0xd, isNumber: true},
	"face+0":                 {symbol: symbolizer.Address{Function: "face"}},
	"work text":              {symbol: symbolizer.Address{Function: "work"}},
	"work + 10":              {symbol: symbolizer.Address{Function: "work", Value: 10}},
	"work+0109":              {symbol: symbolizer.Address{Function: "work", Value: 8}},
	"work+0x4/0x20 [module]": {symbol: symbolizer.Address{Function: "work", Value: 4, Size: 0x20}},
}

func TestParseGNURequest(t *testing.T) {
	for text, want := range gnuRequestCases {
		if got := parseGNURequest(text); got != want {
			t.Errorf("parseGNURequest(%q) = %+v, want %+v", text, got, want)
		}
	}
}

func FuzzParseGNURequest(f *testing.F) {
	for text := range gnuRequestCases {
		f.Add(text, uint64(0x4010a0))
	}
	f.Fuzz(func(t *testing.T, text string, n uint64) {
		name := parseGNURequest(text).symbol.Function
		if !strings.HasPrefix(text, name) || strings.ContainsAny(name, whiteSpace+"+") {
			t.Errorf("the symbol %q is not the first word", name)
		}

		// What follows a number changes nothing.
		if got := parseGNURequest(fmt.Sprintf("%#x:%s", n, text)); got != (gnuRequest{number: n, isNumber: true}) {
			t.Errorf("after an address, it gives %+v", got)
		}
		want := gnuRequest{symbol: symbolizer.Address{Function: "f", Value: n}}
		if got := parseGNURequest(fmt.Sprintf("f+%d %s", n, text)); got != want {
			t.Errorf("after an offset, it gives %+v", got)
		}
	})
}
