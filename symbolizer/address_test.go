package symbolizer

import (
	"errors"
	"fmt"
	"testing"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]Address{
		"0x4010a0": {Value: 0x4010a0}, "0X4010A0": {Value: 0x4010a0}, "4010a0": {Value: 0x4010a0},
		"0x00000000000000000004010a0": {Value: 0x4010a0}, "add": {Value: 0xadd}, "0": {},
		"add+0": {Function: "add"}, "main+1a": {Function: "main", Value: 0x1a},
		"operator++0x2":          {Function: "operator+", Value: 2},
		"net/http.Get+0x1a/0x40": {Function: "net/http.Get", Value: 0x1a, Size: 0x40},
		"0x4010a0,":              {Value: 0x4010a0}, "4010a0:": {Value: 0x4010a0}, "0x4010a0UL": {Value: 0x4010a0}, "0x10ull,": {Value: 0x10},
		"[<ffffffff8100001a>]": {Value: 0xffffffff8100001a}, "00007ff6`1a2b3c4d": {Value: 0x7ff61a2b3c4d},
		"fffff803`1a2b3c4d:": {Value: 0xfffff8031a2b3c4d}, "main+0x1a/0x40,": {Function: "main", Value: 0x1a, Size: 0x40},
	} {
		if got, err := ParseAddress(text); got != want || err != nil {
			t.Errorf("%s: got %+v, error %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "0x", "main", "main+", "+1", "-1", "1_0", "10000000000000000", "f+1/", "0x0x1",
		"call", "full", "0xUL", "1LUL", ",", "1,2", "1,,", "1:2", "[<>]", "[<1", "1`2", "`1a2b3c4d", "a.c:1",
	} {
		if got, err := ParseAddress(text); !errors.Is(err, ErrSyntax) {
			t.Errorf("%q: got %+v, error %v", text, got, err)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("operator++0X1a/40")
	f.Add("00ffffffff81000000")
	f.Fuzz(func(t *testing.T, text string) {
		address, err := ParseAddress(text)
		if err != nil {
			return
		}
		clean := fmt.Sprintf("%#x", address.Value)
		if address.Function != "" {
			clean = fmt.Sprintf("%s+%s/%x", address.Function, clean, address.Size)
		}
		if again, err := ParseAddress(clean); again != address || err != nil {
			t.Errorf("%q is %+v, but %q is %+v; error %v", text, address, clean, again, err)
		}
	})
}
