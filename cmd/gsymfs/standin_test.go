package main

import (
	"slices"
	"strings"
	"testing"
)

func TestThroughLink(t *testing.T) {
	for given, want := range map[string]string{
		"/opt/addr2line -e app":       "gsymfs addr2line -e app",
		"aarch64-linux-gnu-addr2line": "gsymfs addr2line",
		"llvm-addr2line-22 -e app":    "gsymfs llvm-addr2line -e app",
		"llvm-symbolizer-22":          "gsymfs llvm-symbolizer",
		"/addr2line/gsymfs lookup":    "/addr2line/gsymfs lookup",
	} {
		if got := throughLink(strings.Fields(given)); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q became %q, want %q", given, got, want)
		}
	}
}
