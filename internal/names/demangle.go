// Package names turns the names in a binary into text for people, paths and JSON.
//
// Names are untrusted input: every function here takes any bytes, and is safe for concurrent use.
package names

import (
	"bytes"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gsymfs/gsymfs/internal/names/internal/msvc"
)

// Limits on demangling, past which a name stays as it is stored. A few hundred
// mangled bytes can describe gigabytes of text.
const (
	MaxMangled       = 16 << 10
	maxDemangledLog2 = 18
	MaxDemangled     = 1 << maxDemangledLog2
)

// Demangle returns a C++ or Rust name with its parameters and without Rust's
// hash, and a Windows name without its calling convention. Any other comes back as it is.
func Demangle(name string) string {
	if isMicrosoft(name) {
		return tryMicrosoft(name, msvc.Demangle)
	}
	name, plt := cutPLT(name)
	text, _ := tryDemangle(withoutConvention(name))
	return text + plt
}

// cutPLT splits the name of a PLT stub into that of its function and "@plt".
func cutPLT(name string) (function, suffix string) {
	if function, ok := strings.CutSuffix(name, "@plt"); ok {
		return function, "@plt"
	}
	return name, ""
}

// isMangled goes by the prefix: C++'s, Rust's, or that of a Clang block in C++.
func isMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") || strings.HasPrefix(name, "___Z")
}

// tryDemangle returns name itself, and false, if it cannot be demangled within the limits.
func tryDemangle(name string, options ...demangle.Option) (text string, ok bool) {
	if !isMangled(name) || len(name) > MaxMangled {
		return name, false
	}
	defer func() {
		if recover() != nil { // the library can panic on a damaged name
			text, ok = name, false
		}
	}()
	text, err := demangle.ToString(name, append(options, demangle.MaxLength(maxDemangledLog2))...)
	if err != nil || text == "" || len(text) >= MaxDemangled {
		return name, false
	}
	return text, true
}

// Short returns a name that people can read and type: demangled, and without
// return type, parameters or template arguments. A suffix such as .cold stays.
func Short(name string) string {
	if isMicrosoft(name) {
		return tryMicrosoft(name, msvc.Short)
	}
	name, plt := cutPLT(name)
	name = withoutConvention(name)
	text, ok := tryDemangle(name, demangle.NoParams, demangle.NoTemplateParams, demangle.NoEnclosingParams, demangle.NoABITags)
	if ok {
		return withoutTemplateArgs(text) + cloneSuffix(name) + plt
	}
	if short, ok := shortGoGeneric(name); ok {
		return short + plt
	}
	return withoutTemplateArgs(name) + plt
}

// shortGoGeneric turns main.Map[go.shape.int] into main.Map[...], as Go's tracebacks do.
func shortGoGeneric(name string) (string, bool) {
	function, rest, _ := strings.Cut(name, "[")
	end := strings.LastIndexByte(rest, ']')
	if end < 0 || !strings.Contains(function, ".") || strings.Contains(function, "<") {
		return "", false
	}
	return function + "[...]" + rest[end+1:], true
}

// cloneSuffix returns what follows a mangled name, such as .isra.0.cold.
func cloneSuffix(name string) string {
	if strings.Contains(name, "17h") { // Rust's old mangling has dots of its own
		name = name[strings.LastIndexByte(name, 'E')+1:]
	}
	if dot := strings.IndexByte(name, '.'); dot >= 0 {
		suffix, _, _ := strings.Cut(name[dot:], ".llvm.") // a hash
		return suffix
	}
	return ""
}

// withoutTemplateArgs removes each list of template or generic arguments.
func withoutTemplateArgs(name string) string {
	if !strings.Contains(name, "<") {
		return name
	}
	out := make([]byte, 0, len(name))
	for i := 0; i < len(name); i++ {
		if !opensTemplateArgs(name, i, out) {
			out = append(out, name[i])
			continue
		}
		i = closingBracket(name, i)
		if i < 0 {
			return name
		}
		out = bytes.TrimSuffix(out, []byte(" "))  // as in operator< <char>
		out = bytes.TrimSuffix(out, []byte("::")) // as in Rust's leaf::<u8>
	}
	return string(out)
}

// opensTemplateArgs reports whether name[i] starts a list of arguments, given what
// has been kept of name[:i]. A < can also be part of an operator's name, or start
// Rust's <impl T> or <T as Trait>, or a name that MSVC made up.
func opensTemplateArgs(name string, i int, kept []byte) bool {
	if name[i] != '<' || len(kept) == 0 || strings.HasPrefix(name[i:], "<impl ") || startsUnnamedType(name, i) {
		return false
	}
	before := string(kept[max(0, len(kept)-len("operator< ")):])
	switch {
	case strings.HasSuffix(before, "operator"): // operator<
		return false
	case strings.HasSuffix(before, "operator<") && name[i-1] == '<': // operator<<, or MSVC's operator<<char>
		return i+1 < len(name) && isIdentifier(name[i+1:i+2])
	case strings.Contains(before, "operator"): // operator< <char>
		return true
	}
	// No name comes before <T as Trait>.
	return !strings.ContainsRune(" <(&", rune(kept[len(kept)-1]))
}

// closingBracket returns the index of the > that closes the < at open, or -1.
func closingBracket(name string, open int) int {
	depth := 0
	for i := open; i < len(name); i++ {
		switch {
		case name[i] == '<':
			depth++
		case name[i] == '>' && name[i-1] != '-':
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}
