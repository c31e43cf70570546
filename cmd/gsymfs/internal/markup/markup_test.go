package markup

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/gsym"
)

var cutCases = []struct {
	text, before, tag string
	fields            []string
	after             string
}{
	{"a {{{reset}}} b", "a ", "reset", nil, " b"},
	{"{{{bt:0:0x1:ra}}}{{{pc:0x2}}}", "", "bt", []string{"0", "0x1", "ra"}, "{{{pc:0x2}}}"},
	{"{{{symbol:}}}}", "", "symbol", []string{""}, "}"},
	{"{{{{pc:0x1}}}", "{", "pc", []string{"0x1"}, ""},
	{"{{{ 1 }}} {{{Pc:1}}} {{{pc:2}}}", "{{{ 1 }}} {{{Pc:1}}} ", "pc", []string{"2"}, ""},
	{"{{{pc:0x1}}", "{{{pc:0x1}}", "", nil, ""},
	{"{{{}}}", "{{{}}}", "", nil, ""},
}

func TestCut(t *testing.T) {
	for _, c := range cutCases {
		before, e, after, found := Cut(c.text)
		if before != c.before || e.Tag != c.tag || !slices.Equal(e.Fields, c.fields) || after != c.after || found != (c.tag != "") {
			t.Errorf("Cut(%q) = %q, %q, %q, %t", c.text, before, e, after, found)
		}
	}
}

func element(text string) Element {
	_, e, _, _ := Cut(Opening + text + closing)
	return e
}

func TestLocation(t *testing.T) {
	for text, want := range map[string]Location{
		"bt:010:0x20":  {Frame: 10, Address: 0x20},
		"bt:0:0x20:ra": {Address: 0x20, Kind: ReturnAddress},
		"bt:0:0x20:pc": {Address: 0x20, Kind: Instruction},
		"pc:0x20":      {Address: 0x20, Kind: Instruction},
		"pc:0x20:ra":   {Address: 0x20, Kind: ReturnAddress},
	} {
		if got, err := element(text).Location(); got != want || err != nil {
			t.Errorf("%s is %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestMalformedElements(t *testing.T) {
	for _, text := range []string{"bt:0", "bt:x:0x1", "pc", "module:x:a:elf:ab", "module:0:a:elf", "mmap:0x1:0x1:stack:0:r:0"} {
		e := element(text)
		_, err := e.Location()
		switch e.Tag {
		case "module":
			_, err = e.Module()
		case "mmap":
			_, err = e.Segment()
		}
		if !errors.Is(err, ErrMalformed) {
			t.Errorf("%s gave the error %v", text, err)
		}
	}
}

func TestOverlaps(t *testing.T) {
	var c Context
	c.AddSegment(Segment{Range: gsym.Range{Start: 10, End: 20}})
	for r, want := range map[gsym.Range]bool{
		{Start: 0, End: 10}: false, {Start: 0, End: 11}: true, {Start: 0, End: 30}: true, {Start: 19, End: 30}: true, {Start: 20, End: 30}: false,
	} {
		if got := c.Overlaps(Segment{Range: r}); got != want {
			t.Errorf("for %v it is %t", r, got)
		}
	}
}

func FuzzCut(f *testing.F) {
	for _, c := range cutCases {
		f.Add(c.text)
	}
	f.Add("{{{module:0:c:app:elf:d4eb}}}")
	f.Add("{{{mmap:0x1000:0x1000:load:0:rx:0x2000}}}")
	f.Fuzz(func(t *testing.T, text string) {
		before, e, after, found := Cut(text)
		if before+e.Text+after != text {
			t.Errorf("the parts are %q, %q and %q", before, e.Text, after)
		}
		if joined := Opening + strings.Join(append([]string{e.Tag}, e.Fields...), ":") + closing; found && joined != e.Text {
			t.Errorf("%q has the parts %q", e.Text, joined)
		}

		// Whatever is declared, its first byte is then found.
		var c Context
		m, _ := e.Module()
		s, _ := e.Segment()
		s.Module = m.Number
		c.AddModule(m)
		c.AddSegment(s)
		if _, address, found := c.Find(s.Start); found != (s.Start < s.End) || found && address != s.LinkAddress {
			t.Errorf("the start of %+v is %#x, %t", s, address, found)
		}
	})
}
