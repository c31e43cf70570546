package symbolizer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
)

// choose returns the one function that is meant, of those found under a name. A size of 0 is any.
func (b *Binary) choose(m *module.Module, found []gsym.Range, name string, size uint64) (gsym.Range, error) {
	if len(found) == 0 {
		return gsym.Range{}, &UnknownFunctionError{Name: name}
	}
	if size != 0 {
		found = m.OfKernelSize(found, size, &b.info.Description)
	}
	switch len(found) {
	case 0:
		return gsym.Range{}, because(ErrNotFound, "no function named %s has size %#x", names.Text(name), size)
	case 1:
		return found[0], nil
	}
	return gsym.Range{}, ambiguity(m, found)
}

// ambiguity returns an error that lists some functions by the names that tell them apart.
func ambiguity(m *module.Module, found []gsym.Range) error {
	const most = 10
	slices.SortFunc(found, func(a, b gsym.Range) int { return cmp.Compare(a.Start, b.Start) })
	var choices []string
	for _, r := range found[:min(len(found), most)] {
		i, err := m.Reader().Find(r.Start)
		if err != nil {
			continue
		}
		listed, err := m.ListedName(i)
		if err != nil {
			return err
		}
		source, _ := m.OuterFrame(r.Start) // a damaged function has no file
		choices = append(choices, fmt.Sprintf("%s (size %#x, %s)", listed, r.Size(), frameOf(m, source).Location()))
	}
	if len(found) > most {
		choices = append(choices, fmt.Sprintf("and %d more", len(found)-most))
	}
	return fmt.Errorf("%w: %s", ErrAmbiguous, strings.Join(choices, ", "))
}
