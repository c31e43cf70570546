package sourcetext

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// separators has Windows's too, since a binary may have been built there.
const separators = `/\`

// A PathMap rewrites the paths in debug data. The zero PathMap changes none.
type PathMap struct {
	rules []rule // the longest first
}

type rule struct {
	from string // without a separator at its end, so the root is empty
	to   string
}

// ParsePathMap reads rules of the form OLD=NEW. Of two with the same OLD, the first counts.
func ParsePathMap(rules []string) (PathMap, error) {
	var m PathMap
	for _, text := range rules {
		from, to, found := strings.Cut(text, "=")
		if !found || from == "" {
			return PathMap{}, fmt.Errorf("%q is not OLD=NEW", text)
		}
		m.rules = append(m.rules, rule{from: strings.TrimRight(from, separators), to: to})
	}
	slices.SortStableFunc(m.rules, func(a, b rule) int { return cmp.Compare(len(b.from), len(a.from)) })
	return m, nil
}

// IsEmpty reports whether the map has no rule.
func (m PathMap) IsEmpty() bool { return len(m.rules) == 0 }

// Rewrite replaces the longest OLD that is whole components at the start of a path.
func (m PathMap) Rewrite(path string) string {
	if path == "" {
		return ""
	}
	for _, r := range m.rules {
		rest, found := strings.CutPrefix(path, r.from)
		switch {
		case found && rest == "":
			return r.to
		case found && strings.ContainsAny(rest[:1], separators):
			return r.join(rest)
		}
	}
	return path
}

// join puts NEW before the rest of a path, which starts with a separator.
func (r rule) join(rest string) string {
	if strings.Contains(r.from+rest[:1], `\`) {
		rest = strings.ReplaceAll(rest, `\`, "/")
	}
	if r.to == "" {
		return strings.TrimLeft(rest, "/")
	}
	return strings.TrimRight(r.to, "/") + rest
}
