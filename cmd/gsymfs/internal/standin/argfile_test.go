package standin

import (
	"slices"
	"strings"
	"testing"
)

var wordCases = map[string][]string{
	"":                  nil,
	" \t\r\n":           nil,
	"-e app\r\n-f":      {"-e", "app", "-f"},
	`--exe="my app" ''`: {"--exe=my app", ""},
	`my\ app 'it\'s'`:   {"my app", "it's"},
	`"a 'b" #c`:         {"a 'b", "#c"},
	`"not closed`:       {"not closed"},
	`last\`:             {"last"},
}

func TestSplitWords(t *testing.T) {
	for text, want := range wordCases {
		if got := splitWords(text); !slices.Equal(got, want) {
			t.Errorf("splitWords(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzSplitWords(f *testing.F) {
	for text := range wordCases {
		f.Add(text)
	}
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, text string) {
		words := splitWords(text)
		var quoted strings.Builder
		for _, word := range words {
			quoted.WriteString(`"` + escaper.Replace(word) + `" `)
		}
		if again := splitWords(quoted.String()); !slices.Equal(again, words) {
			t.Errorf("in quotes, %q came back as %q", words, again)
		}
	})
}
