package names

import (
	"slices"
	"strings"
)

// abbreviated are the words that a mangled name can stand for without spelling them, as Ss does for std::string.
var abbreviated = []string{
	"operator", "std", "allocator", "string", "istream", "ostream", "iostream",
	"basic_string", "basic_istream", "basic_ostream", "basic_iostream", "nullptr_t",
}

// Stem returns a word that a name must hold to have a given [Short] form, or "" if none is sure. So a
// search need demangle only the few names that hold it. The form may be a [FileName], and end in "@0x10".
func Stem(short string) string {
	if suffix := strings.IndexAny(short, ".@"); suffix >= 0 {
		short = short[:suffix]
	}
	for _, part := range slices.Backward(strings.Split(short, "::")) {
		// The demangler's other words, such as "thunk", never stand alone.
		word := strings.TrimPrefix(part, "~")
		if isIdentifier(word) && !slices.Contains(abbreviated, word) {
			return word
		}
	}
	return ""
}

// isIdentifier takes only ASCII, since Rust encodes any other character.
func isIdentifier(word string) bool {
	return word != "" && strings.Trim(word, "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}
