package convert

import (
	"fmt"
	"slices"

	"github.com/gsymfs/gsymfs/convert/locate"
)

// warnings keeps the first few, since one fault can repeat in every unit.
type warnings struct {
	lines   []string
	dropped int
}

func (w *warnings) addf(format string, args ...any) {
	const most = 20
	text := fmt.Sprintf(format, args...)
	switch {
	case slices.Contains(w.lines, text):
	case len(w.lines) == most:
		w.dropped++
	default:
		w.lines = append(w.lines, text)
	}
}

// tolerate turns damage into a warning, and returns any other error.
func (w *warnings) tolerate(err error) error {
	if err == nil || locate.IsTransient(err) {
		return err
	}
	w.addf("%v", err)
	return nil
}

func (w *warnings) list() []string {
	if w.dropped > 0 {
		return append(w.lines, fmt.Sprintf("and %d more warnings", w.dropped))
	}
	return w.lines
}
