package symbolizer_test

import (
	"testing"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// must is for calls whose failure is not what a test is about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func mustOpen(t *testing.T, path string) *symbolizer.Binary {
	t.Helper()
	b := must(symbolizer.Open(t.Context(), path))
	t.Cleanup(func() { b.Close() })
	return b
}
