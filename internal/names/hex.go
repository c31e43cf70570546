package names

import "strconv"

// ParseHex parses a number as people write addresses: in hex, with or without 0x, in either case.
func ParseHex(text string) (uint64, bool) {
	if len(text) > 2 && text[0] == '0' && (text[1] == 'x' || text[1] == 'X') {
		text = text[2:]
	}
	n, err := strconv.ParseUint(text, 16, 64)
	return n, err == nil
}

// AppendHex appends a number as gsymfs prints addresses.
func AppendHex(dst []byte, n uint64) []byte {
	return strconv.AppendUint(append(dst, "0x"...), n, 16)
}
