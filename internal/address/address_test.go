package address

import (
	"errors"
	"fmt"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Spec{
		"0x4010a0": {Value: 0x4010a0}, "0X4010A0": {Value: 0x4010a0}, "4010a0": {Value: 0x4010a0},
		"0x00000000000000000004010a0": {Value: 0x4010a0}, "add": {Value: 0xadd}, "0": {},
		"add+0": {Function: "add"}, "main+1a": {"main", 0x1a, 0}, "operator++0x2": {"operator+", 2, 0},
		"net/http.Get+0x1a/0x40": {"net/http.Get", 0x1a, 0x40},
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s: got %+v, error %v", text, got, err)
		}
	}
	for _, text := range []string{"", "0x", "main", "main+", "+1", "-1", "1_0", "10000000000000000", "f+1/", "0x0x1"} {
		if got, err := Parse(text); !errors.Is(err, ErrSyntax) {
			t.Errorf("%q: got %+v, error %v", text, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("operator++0X1a/40")
	f.Add("00ffffffff81000000")
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := Parse(text)
		if err != nil {
			return
		}
		clean := string(Append(nil, spec.Value))
		if spec.Function != "" {
			clean = fmt.Sprintf("%s+%s/%x", spec.Function, clean, spec.Size)
		}
		if again, err := Parse(clean); again != spec || err != nil {
			t.Errorf("%q is %+v, but %q is %+v; error %v", text, spec, clean, again, err)
		}
	})
}
