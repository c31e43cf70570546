package gsym_test

import (
	"testing"

	"github.com/gsymfs/gsymfs/gsym"
)

func TestZeroBuilder(t *testing.T) {
	b := &gsym.Builder{Jobs: 1}
	if err := b.Add(&gsym.Function{Range: gsym.Range{Start: 1, End: 2}}); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Finish(gsym.Header{}); err != nil {
		t.Fatal(err)
	}
}
