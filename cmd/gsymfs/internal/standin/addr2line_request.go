package standin

import (
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A gnuRequest is one line of addr2line's input. The real tool reads as far as it
// can and ignores the rest, so scripts pass it "4010a0:" or "work+0x4/0x20 [module]".
// A word that starts with a letter from a to f may be a symbol or a number, and has both readings.
type gnuRequest struct {
	symbol   symbolizer.Address // has no Function if it is no symbol
	number   uint64
	isNumber bool
}

func parseGNURequest(text string) gnuRequest {
	if number, isHex := names.ParseHex(text); isHex {
		return gnuRequest{number: number, isNumber: true}
	}
	var r gnuRequest
	if text == "" || text == "," { // perf's, which is not worth a search of the symbols
		return r
	}
	startsWithDigit := '0' <= text[0] && text[0] <= '9'
	if !startsWithDigit {
		r.symbol = parseGNUSymbol(text)
	}
	if startsWithDigit || !strings.Contains(text, "+") {
		number, rest := cutNumber(text, 16)
		r.number = number
		r.isNumber = rest != text
	}
	return r
}

// parseGNUSymbol reads "NAME", "NAME+OFFSET" or the kernel's "NAME+OFFSET/SIZE".
func parseGNUSymbol(text string) symbolizer.Address {
	end := strings.IndexAny(text, whiteSpace+"+")
	if end < 0 {
		return symbolizer.Address{Function: text}
	}
	a := symbolizer.Address{Function: text[:end]}
	rest, hasOffset := strings.CutPrefix(strings.TrimLeft(text[end:], whiteSpace), "+")
	if !hasOffset {
		return a
	}
	a.Value, rest = cutNumber(strings.TrimLeft(rest, whiteSpace), 0)
	if size, hasSize := strings.CutPrefix(rest, "/"); hasSize {
		a.Size, _ = cutNumber(size, 0)
	}
	return a
}

// cutNumber reads the number that a text starts with, as C's strtoul does for a base of
// 16 or 0. No digits give 0, and too many give the largest number.
func cutNumber(text string, base int) (number uint64, rest string) {
	digits := "0123456789abcdefABCDEF"
	switch {
	case strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X"):
		base, text = 16, text[2:]
	case base == 0 && strings.HasPrefix(text, "0"):
		base, digits = 8, digits[:8]
	case base == 0:
		base, digits = 10, digits[:10]
	}
	rest = strings.TrimLeft(text, digits)
	number, _ = strconv.ParseUint(text[:len(text)-len(rest)], base, 64) // it fails with those two values
	return number, rest
}
