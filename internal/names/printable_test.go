package names

import "testing"

func TestEveryByteAtEveryPosition(t *testing.T) {
	for _, fill := range []string{"                   ", "~~~~~~~~~~~~~~~~~~~"} {
		for at := range len(fill) {
			for c := range 256 {
				text := []byte(fill)
				text[at] = byte(c)
				if got := isPrintableASCII(string(text)); got != (c >= ' ' && c <= '~') {
					t.Errorf("for %q it says %v", text, got)
				}
			}
		}
	}
}
