package object_test

import (
	"fmt"
	"testing"

	"github.com/gsymfs/gsymfs/convert/object"
)

// Objects in remote caches are named by this text, and would be lost if it changed.
func TestCodeRangesPrintAsTheyAlwaysHave(t *testing.T) {
	for want, code := range map[string][]object.CodeSection{
		"[]": nil,
		"[{4096 4352} {8192 8200}]": {
			{Name: ".fini", Start: 0x2000, End: 0x2008},
			{Name: ".init", Start: 0x1000, End: 0x1010},
			{Name: ".text", Start: 0x1010, End: 0x1100},
		},
	} {
		d := object.Description{Code: code}
		if got := fmt.Append(nil, d.CodeRanges()); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
