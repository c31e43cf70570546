package procmaps

import (
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/internal/span"
)

const sample = `55d0c0a00000-55d0c0a01000 r--p 00000000 fe:00 12  /opt/my app
55d0c0a01000-55d0c0a03000 r-xp 00001000 fe:00 12  /opt/my app
7f0000000000-7f0000001000 r-xp 00002000 fe:00 13  /lib/old.so (deleted)
7ffd00000000-7ffd00002000 r-xp 00000000 00:00 0   [vdso]
7ffe00000000-7ffe00002000 rw-p 00000000 00:00 0
`

func TestParseAsPeopleSaveIt(t *testing.T) {
	want := Maps{
		{Range: span.Range{Start: 0x55d0c0a01000, End: 0x55d0c0a03000}, Offset: 0x1000, Path: "/opt/my app"},
		{Range: span.Range{Start: 0x7f0000000000, End: 0x7f0000001000}, Offset: 0x2000, Path: "/lib/old.so", Deleted: true},
	}
	for name, text := range map[string]string{
		"plain": sample, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "CR": strings.ReplaceAll(sample, "\n", "\r"), "BOM": "\ufeff" + sample,
		"blank lines": strings.ReplaceAll(sample, "\n", "\n\n  "), "smaps": strings.ReplaceAll(sample, "\n", "\nSize: 4 kB\n"),
	} {
		if got, err := Parse(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, error %v", name, got, err)
		}
	}
	for text, want := range map[string]string{"": "no mappings", sample + "hello": "line 6"} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
