package names

import (
	"encoding/binary"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// isUnsafe reports whether a character could break a line, move a terminal's
// cursor or reorder text. A size of 1 with RuneError is a byte that is not UTF-8.
func isUnsafe(r rune, size int) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) || r == utf8.RuneError && size == 1
}

// isPrintableASCII tests eight bytes at a time, since demangled names run to thousands.
func isPrintableASCII(s string) bool {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; len(s) >= 8; s = s[8:] {
		word := binary.LittleEndian.Uint64([]byte(s[:8]))
		belowSpace := word - ' '*ones
		aboveTilde := word + (0x7f-'~')*ones
		if (word|belowSpace|aboveTilde)&highBits != 0 {
			return false
		}
	}
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// containsAnyByte is many times as fast as [strings.ContainsAny] for a long s and a few bytes.
func containsAnyByte(s, set string) bool {
	for i := range len(set) {
		if strings.IndexByte(s, set[i]) >= 0 {
			return true
		}
	}
	return false
}

// An escaper appends the escaped form of the character r, whose bytes are char.
type escaper func(out []byte, char string, r rune) []byte

// escape returns s with its unsafe characters, and those in special, escaped by write.
func escape(s, special string, write escaper) string {
	if isPrintableASCII(s) && !containsAnyByte(s, special) {
		return s
	}
	var out []byte
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if isUnsafe(r, size) || strings.ContainsRune(special, r) {
			out = write(out, s[:size], r)
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out)
}

// bytewise returns an escaper that formats each byte of a character.
func bytewise(format string) escaper {
	return func(out []byte, char string, _ rune) []byte {
		for _, b := range []byte(char) {
			out = fmt.Appendf(out, format, b)
		}
		return out
	}
}

// Text makes s safe as a field of a line, by writing control characters as \x09.
func Text(s string) string { return escape(s, "", bytewise(`\x%02x`)) }

// JSON returns s as it stands between the quotes of a JSON string.
func JSON(s string) string {
	return escape(s, `"\`, func(out []byte, char string, r rune) []byte {
		if r == '"' || r == '\\' {
			return append(out, '\\', char[0])
		}
		return fmt.Appendf(out, `\u%04x`, r)
	})
}

// IsPlain reports whether [Text] and [JSON] both return s as it is.
func IsPlain(s string) bool { return JSON(s) == s }

// MaxFileName is the most bytes that Linux allows in a file's name.
const MaxFileName = 255

// FileName makes s a name in a folder, by writing % and / as %25 and %2F, and
// control characters likewise. A name that is too long loses its middle to a hash.
func FileName(s string) string {
	if s == "." || s == ".." {
		return strings.Repeat("%2E", len(s))
	}
	name := escape(s, "%/", bytewise("%%%02X"))
	if len(name) <= MaxFileName {
		return name
	}
	middle := fmt.Sprintf("~%016x~", xxh3.HashString(s))
	keep := (MaxFileName - len(middle)) / 2
	return strings.ToValidUTF8(name[:keep], "") + middle + strings.ToValidUTF8(name[len(name)-keep:], "")
}

// FromFileName undoes the escapes of [FileName], in either case.
func FromFileName(name string) string {
	if s, err := url.PathUnescape(name); err == nil {
		return s
	}
	return name // a bare %, as in operator%
}

// Spellings returns the listed names that a typed one may mean: its escapes may be in another case, or absent.
func Spellings(name string) [2]string {
	return [...]string{name, FileName(FromFileName(name))}
}
