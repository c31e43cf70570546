package symbolizer

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/gsymfs/gsymfs/internal/names"
)

// ParseAddress reads "4010a0", "main+0x1a" or "main+0x1a/0x40". Numbers are hex, with or without 0x.
//
// It also takes them as they are pasted: "0x4010a0,", "4010a0:", "0x4010a0UL", "[0x4010a0]", "[<ffffffff8100001a>]" and "00007ff6`1a2b3c4d".
func ParseAddress(text string) (Address, error) {
	if value, ok := names.ParseHex(text); ok { // what batches hold
		return Address{Value: value}, nil
	}
	bare := trimPunctuation(text)
	var a Address
	number := bare
	sizeOK := true
	// The last plus sign splits it, since operator+ is a name.
	if plus := strings.LastIndexByte(bare, '+'); plus > 0 {
		offset, size, hasSize := strings.Cut(bare[plus+1:], "/")
		a.Function = bare[:plus]
		number = offset
		if hasSize {
			a.Size, sizeOK = names.ParseHex(size)
		}
	}
	value, valueOK := parsePastedHex(number)
	switch {
	case sizeOK && valueOK:
		a.Value = value
		return a, nil
	case looksLikeSourceFile(bare):
		return Address{}, fmt.Errorf("%.80q is %w; lookup takes one source line, as FILE:LINE", text, ErrSyntax)
	case looksLikeName(bare):
		return Address{}, fmt.Errorf("%.80q is %w; for a function, write %.80s+0", text, ErrSyntax, bare)
	}
	return Address{}, fmt.Errorf("%.80q is %w; write 0x4010a0 or main+0x1a", text, ErrSyntax)
}

// trimPunctuation drops what a list, a log, a debugger or the kernel puts around an address.
func trimPunctuation(text string) string {
	if last := len(text) - 1; last > 0 && strings.IndexByte(",:;", text[last]) >= 0 {
		text = text[:last]
	}
	for _, pair := range []string{`""`, "[]", "()", "<>"} {
		inside, opens := strings.CutPrefix(text, pair[:1])
		inside, closes := strings.CutSuffix(inside, pair[1:])
		// gdb's <work+4> has its offset in decimal, and to read that as hex would give another place.
		if opens && closes && (pair != "<>" || !strings.Contains(inside, "+") || strings.Contains(inside, "+0x")) {
			text = inside
		}
	}
	if strings.HasPrefix(text, "+0x") {
		return text[1:]
	}
	return text
}

func parsePastedHex(text string) (uint64, bool) {
	// WinDbg parts the halves of 64 bits. With a shorter low half, to join them would give another number.
	if high, low, found := strings.Cut(text, "`"); found && high != "" && len(low) == 8 {
		text = high + low
	}
	// Only a number that starts as C's do has their suffixes, or "call" and "full" would be addresses.
	if text != "" && unicode.IsDigit(rune(text[0])) {
		text = trimIntegerSuffix(text)
	}
	return names.ParseHex(text)
}

func trimIntegerSuffix(text string) string {
	digits := strings.TrimRight(text, "uUlL")
	switch strings.ToUpper(text[len(digits):]) {
	case "U", "L", "UL", "LU", "LL", "ULL", "LLU":
		return digits
	}
	return text
}

func looksLikeSourceFile(text string) bool {
	file, _, _ := strings.Cut(text, ":")
	return slices.Contains([]string{".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".go", ".rs", ".S"}, path.Ext(file))
}

// looksLikeName reports whether some text looks like the name of a function, with no offset.
func looksLikeName(text string) bool {
	startsName := func(r rune) bool { return r == '_' || unicode.IsLetter(r) }
	return strings.IndexFunc(text, startsName) == 0 && !strings.ContainsAny(text, "+= \t")
}
