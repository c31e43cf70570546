package symbolizer

import (
	"strings"
	"testing"
)

func TestNamesNear(t *testing.T) {
	listed := strings.Fields(`main handle.constprop.0 handle.cold handler db::Index::build@0x10 db::Index::build@0x20
		net%2Fhttp.Get f g parse_header a::run b::run c::run d::run`)
	for typed, want := range map[string]string{
		"handle":             "handle.cold handle.constprop.0",
		"handle.constprop.1": "handle.cold handle.constprop.0",
		"handlers":           "handler",
		"mian":               "main",
		"Main":               "main",
		"main(int)":          "main",
		"build":              "db::Index::build",
		"Index::biuld":       "db::Index::build",
		"http.Get":           "net/http.Get",
		"parseHeadr":         "parse_header",
		"run":                "a::run b::run c::run",
		"h":                  "",
		"nobody":             "",
	} {
		if got := strings.Join(namesNear(typed, listed), " "); got != want {
			t.Errorf("near %s are %q, want %q", typed, got, want)
		}
	}
}
