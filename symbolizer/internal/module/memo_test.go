package module

import (
	"strings"
	"testing"
)

func TestAMemoKeepsAnyTextWithinItsBudget(t *testing.T) {
	const size, fit = 1000, 10
	computed := 0
	m := newMemo(func(id uint32) Path {
		computed++
		return Path{Text: strings.Repeat(string(rune('0'+id)), size)}
	}, 1024, fit*size)
	getAll := func(count uint32) {
		for id := range count {
			if text := m.get(id).Text; text[0] != byte('0'+id) {
				t.Fatalf("%d has the text of another: %.10s", id, text)
			}
		}
	}
	getAll(fit)
	getAll(fit)
	if computed != fit {
		t.Errorf("%d texts were computed %d times", fit, computed)
	}

	getAll(5 * fit)
	kept := 0
	for i := range m.slots {
		if m.slots[i].Load() != nil {
			kept++
		}
	}
	if kept > fit+1 {
		t.Errorf("it keeps %d texts", kept)
	}
}
