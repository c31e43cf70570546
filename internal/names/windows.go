package names

import (
	"strconv"
	"strings"
)

func isMicrosoft(name string) bool { return strings.HasPrefix(name, "?") }

// tryMicrosoft returns name itself if it cannot be demangled within the limits.
func tryMicrosoft(name string, demangle func(mangled string, limit int) (string, bool)) string {
	// The text of a nested part is copied once for each level around it.
	const mostWritten = 16 * MaxDemangled
	if len(name) > MaxMangled {
		return name
	}
	text, ok := demangle(name, mostWritten)
	if !ok || len(text) >= MaxDemangled {
		return name
	}
	return text
}

// withoutConvention turns stdcall's f@8, fastcall's @f@8 and vectorcall's f@@8 into f.
// The number is the size of the arguments, which tells it from the version of an ELF symbol.
func withoutConvention(name string) string {
	const slotSize = 4
	at := strings.LastIndexByte(name, '@')
	if at < 0 {
		return name
	}
	size, err := strconv.ParseUint(name[at+1:], 10, 16)
	function, isFastcall := strings.CutPrefix(name[:at], "@")
	if !isFastcall {
		function = strings.TrimSuffix(function, "@")
	}
	if err != nil || size%slotSize != 0 || !isIdentifier(function) {
		return name
	}
	return function
}

// startsUnnamedType reports whether a name has MSVC's ::<lambda_1> or ::<unnamed-tag> at an index.
func startsUnnamedType(name string, i int) bool {
	return strings.HasSuffix(name[:i], "::") && (strings.HasPrefix(name[i:], "<lambda_") || strings.HasPrefix(name[i:], "<unnamed-"))
}
