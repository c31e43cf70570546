package symbolizer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/internal/names"
)

// An UnknownFunctionError is the [ErrNotFound] of an address whose function the binary does not have.
type UnknownFunctionError struct{ Name string }

func (e *UnknownFunctionError) Error() string { return "no function is named " + names.Text(e.Name) }
func (e *UnknownFunctionError) Unwrap() error { return ErrNotFound }

// NamesNear returns up to three names that someone may have meant by one that no function has, the likeliest
// first. Each will do as an [Address]'s Function. It reads every name, so call it only to show the result.
func (b *Binary) NamesNear(name string) ([]string, error) {
	listed, err := b.FunctionNames()
	if err != nil {
		return nil, err
	}
	return namesNear(name, listed), nil
}

func namesNear(name string, listed []string) (near []string) {
	const most = 3
	type match struct {
		name     string
		distance int
	}
	var matches []match
	typed := strings.ToLower(names.Short(name))
	for _, candidate := range listed {
		candidate, _, _ = strings.Cut(names.FromFileName(candidate), "@0x")
		if distance, isNear := nameDistance(typed, strings.ToLower(candidate)); isNear {
			matches = append(matches, match{candidate, distance})
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
	})
	matches = slices.Compact(matches)
	for _, m := range matches[:min(len(matches), most)] {
		if m.distance == matches[0].distance {
			near = append(near, m.name)
		}
	}
	return near
}

// nameDistance counts the slips of the hand between two names. It is free to leave out
// a scope or parameters, or to have another of the suffixes that compilers give clones.
func nameDistance(typed, candidate string) (distance int, isNear bool) {
	typed, _, _ = strings.Cut(typed, "(")
	typed = trimCloneSuffix(typed)
	candidate = trimCloneSuffix(candidate)
	if typed == "" {
		return 0, false
	}
	limit := min(len(typed)/3, 2)
	distance = editDistance(typed, candidate, limit)
	for i := range len(candidate) {
		if candidate[i] == ':' || candidate[i] == '.' || candidate[i] == '/' {
			distance = min(distance, editDistance(typed, candidate[i+1:], limit))
		}
	}
	return distance, distance <= limit
}

var cloneSuffixes = []string{".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".llvm.", ".localalias", ".__uniq.", ".specialized."}

func trimCloneSuffix(name string) string {
	if !strings.Contains(name, ".") {
		return name
	}
	for _, suffix := range cloneSuffixes {
		name, _, _ = strings.Cut(name, suffix)
	}
	return name
}

// editDistance counts the bytes to add, drop, change or swap, or returns more than limit.
// With so small a limit, to try each edit is far quicker than the usual table.
func editDistance(a, b string, limit int) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	switch {
	case a == "" || b == "":
		return len(a) + len(b)
	case limit == 0 || max(len(a)-len(b), len(b)-len(a)) > limit:
		return limit + 1
	}
	rest := min(editDistance(a[1:], b, limit-1), editDistance(a, b[1:], limit-1), editDistance(a[1:], b[1:], limit-1))
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		rest = min(rest, editDistance(a[2:], b[2:], limit-1))
	}
	return 1 + rest
}
