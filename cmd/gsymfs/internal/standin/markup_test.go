package standin

import (
	"io"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/markup"
)

func TestMalformedMarkupIsKept(t *testing.T) {
	checkSessions(t, Symbolizer, []session{
		{name: "no tag", args: "--filter-markup", input: "{{{1, 2}}} {{{symbol}}}\n", stdout: "{{{1, 2}}} {{{symbol}}}\n"},
		{
			name: "no address", args: "--filter-markup", input: "{{{bt:1}}}\n{{{bt:1}}}\n", stdout: "[[[bt:1]]]\n[[[bt:1]]]\n",
			stderr: "llvm-symbolizer: {{{bt:1}}}: the element is malformed\n",
		},
	})
}

func FuzzFilterMarkup(f *testing.F) {
	f.Add("plain\r\ntext")
	f.Add("{{{module:0:a:elf:ab12}}}\n{{{mmap:0x10:0x10:load:0:rx:0}}}\n\x1b[31m{{{bt:0:0x11}}} {{{data:0x11}}}\n{{{reset}}}")
	f.Fuzz(func(t *testing.T, log string) {
		var out strings.Builder
		if err := Symbolizer(t.Context(), newEnv(strings.NewReader(log), &out, io.Discard), []string{"--filter-markup"}); err != nil {
			t.Fatal(err)
		}
		isPlain := log != "" && !strings.Contains(log, markup.Opening) && !strings.Contains(log, "\x1b")
		if isPlain && out.String() != strings.TrimSuffix(log, "\n")+"\n" {
			t.Errorf("a log without markup came out as %q", out.String())
		}
	})
}
