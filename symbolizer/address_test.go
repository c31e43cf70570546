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
	} {
		if got, err := ParseAddress(text); got != want || err != nil {
			t.Errorf("%s: got %+v, error %v", text, got, err)
		}
	}
	for _, text := range []string{"", "0x", "main", "main+", "+1", "-1", "1_0", "10000000000000000", "f+1/", "0x0x1"} {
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
