package convert

import (
	"bytes"
	"iter"
	"strconv"
)

// This file looks into Itanium C++ symbols without demangling them, which would cost far more.

func isMangled(symbol []byte) bool { return bytes.HasPrefix(symbol, []byte("_Z")) }

// resemblance counts the parts of a qualified name that a mangled symbol spells.
func resemblance(symbol, qualified []byte) (parts int) {
	if !isMangled(symbol) {
		return 0
	}
	for part := range bytes.SplitSeq(qualified, []byte("::")) {
		part, _, _ = bytes.Cut(part, []byte("<"))
		spelled := append(strconv.AppendInt(nil, int64(len(part)), 10), part...)
		if bytes.Contains(symbol, spelled) {
			parts++
		}
	}
	return parts
}

// identifiers yields the first names that a mangled symbol spells, among which
// is the function's own. Each is its length in decimal, and then its text.
func identifiers(symbol []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		const most = 6
		length, found := 0, 0
		for i := 0; i < len(symbol) && found < most; i++ {
			if digit := int(symbol[i] - '0'); digit <= 9 {
				length = min(10*length+digit, len(symbol))
				continue
			}
			if length == 0 {
				continue
			}
			if !yield(symbol[i:min(i+length, len(symbol))]) {
				return
			}
			i += length - 1
			length = 0
			found++
		}
	}
}
