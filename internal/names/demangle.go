// Package names turns the names in a binary into text for people, paths and JSON.
package names

import (
	"bytes"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// Limits on demangling, past which a name stays as it is stored. A few hundred
// mangled bytes can describe gigabytes of text.
const (
	MaxMangled   = 16 << 10
	maxTextPower = 18
	MaxDemangled = 1 << maxTextPower
)

// Demangle returns a C++ or Rust name with its parameters and without Rust's
// hash. Any other name comes back as it is.
func Demangle(name string) string {
	name, stub := cutStub(name)
	text, _ := expand(name)
	return text + stub
}

func cutStub(name string) (function, suffix string) {
	if function, ok := strings.CutSuffix(name, "@plt"); ok {
		return function, "@plt"
	}
	return name, ""
}

func expand(name string, options ...demangle.Option) (text string, mangled bool) {
	if !strings.HasPrefix(name, "_Z") && !strings.HasPrefix(name, "_R") && !strings.HasPrefix(name, "___Z") || len(name) > MaxMangled {
		return name, false
	}
	defer func() {
		if recover() != nil { // the library can panic on a damaged name
			text, mangled = name, false
		}
	}()
	text, err := demangle.ToString(name, append(options, demangle.MaxLength(maxTextPower))...)
	if err != nil || text == "" || len(text) >= MaxDemangled {
		return name, false
	}
	return text, true
}

// Short returns a name that people can read and type: demangled, and without
// return type, parameters or template arguments. A suffix such as .cold stays.
func Short(name string) string {
	name, stub := cutStub(name)
	text, mangled := expand(name, demangle.NoParams, demangle.NoTemplateParams, demangle.NoEnclosingParams, demangle.NoABITags)
	if mangled {
		return withoutArguments(text) + cloneSuffix(name) + stub
	}
	// Go's tracebacks print main.Map[go.shape.int] as main.Map[...].
	open, end := strings.IndexByte(name, '['), strings.LastIndexByte(name, ']')
	if open > 0 && end > open && strings.Contains(name[:open], ".") && !strings.Contains(name[:open], "<") {
		return name[:open] + "[...]" + name[end+1:] + stub
	}
	return withoutArguments(name) + stub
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

// withoutArguments removes <...> after a name. It keeps operator<, and Rust's
// <T as Trait>, which no name precedes.
func withoutArguments(name string) string {
	if !strings.Contains(name, "<") {
		return name
	}
	out := make([]byte, 0, len(name))
	for i := 0; i < len(name); i++ {
		before := string(out[max(0, len(out)-len("operator< ")):])
		inOperator := strings.HasSuffix(before, "operator") || strings.HasSuffix(before, "operator<") && name[i-1] == '<'
		opens := name[i] == '<' && len(out) > 0 && !inOperator && !strings.HasPrefix(name[i:], "<impl ") &&
			(!strings.ContainsRune(" <(&", rune(out[len(out)-1])) || strings.Contains(before, "operator"))
		if !opens {
			out = append(out, name[i])
			continue
		}
		end := closing(name, i)
		if end < 0 {
			return name
		}
		out, i = bytes.TrimSuffix(bytes.TrimSuffix(out, []byte(" ")), []byte("::")), end
	}
	return string(out)
}

// closing returns where the < at open is closed, or -1.
func closing(name string, open int) int {
	depth := 0
	for i := open; i < len(name); i++ {
		switch {
		case name[i] == '<':
			depth++
		case name[i] == '>' && name[i-1] != '-':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}
