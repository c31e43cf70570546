package batch

import (
	"strings"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A worker answers blocks of lines on one core, and reuses its memory for each.
type worker struct {
	lookup LookupFunc
	json   bool
	answer symbolizer.Answer
	prefix []byte

	// The results of the latest block.
	out    []byte
	errs   []error
	misses int
}

func (w *worker) answerBlock(lines []string) {
	w.out = w.out[:0]
	w.errs = nil
	w.misses = 0
	for _, line := range lines {
		if text := strings.TrimSpace(line); text != "" {
			w.answerLine(text)
		}
	}
}

func (w *worker) answerLine(line string) {
	address, err := symbolizer.ParseAddress(line)
	if err != nil {
		w.addMiss(line, err)
		return
	}
	printed, err := w.lookup(address, &w.answer)
	switch {
	case err != nil && address.Function != "":
		w.addMiss(line, err)
	case err != nil:
		w.addMiss(string(names.AppendHex(nil, address.Value)), err)
	case w.json:
		w.out = w.answer.AppendJSON(w.out)
	default:
		w.prefix = names.AppendHex(w.prefix[:0], printed)
		w.prefix = append(w.prefix, '\t')
		w.out = w.answer.AppendLines(w.out, w.prefix)
	}
}

func (w *worker) addMiss(address string, why error) {
	w.misses++
	if why != symbolizer.ErrNotFound { //nolint:errorlint // an error that wraps it has more to say
		w.errs = append(w.errs, why)
	}
	if w.json {
		w.out = append(w.out, `{"address":"`...)
		w.out = append(w.out, names.JSON(address)...)
		w.out = append(w.out, `","frames":[]}`+"\n"...)
	} else {
		w.out = append(w.out, names.Text(address)...)
		w.out = append(w.out, "\t??\t??:0\n"...)
	}
}
