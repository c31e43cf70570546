package standin

import (
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// What a request can ask for.
const (
	commandCode  = "CODE"  // the frames at an address
	commandData  = "DATA"  // the global variable there
	commandFrame = "FRAME" // the local variables of the function there
)

// buildIDPrefix starts a module that is named by its build ID, in hex.
const buildIDPrefix = "BUILDID:"

// A request is one line of llvm-symbolizer's input: "[COMMAND] [MODULE] OPERAND".
type request struct {
	command string
	module  string // a path or a build ID
	operand string // an address, or a symbol and an offset
	// fromSanitizer means that it has a command and a quoted path, as only the sanitizers' requests do.
	fromSanitizer bool
}

// parseRequest never fails: what it cannot make sense of ends as a miss.
func parseRequest(line, defaultModule string) request {
	r := request{command: commandCode}
	word, rest, _ := strings.Cut(line, " ")
	if word == commandCode || word == commandData || word == commandFrame {
		r.command = word
		r.fromSanitizer = strings.HasPrefix(rest, `"`)
		line = strings.TrimSpace(rest)
	}

	line = withoutTrailingText(line, defaultModule != "")
	// The last space ends the path, because pprof does not quote one that has spaces.
	space := strings.LastIndexAny(line, " \t")
	switch {
	case space >= 0:
		path := strings.TrimSpace(line[:space])
		r.module = unquote(strings.TrimPrefix(path, "FILE:"))
		r.operand = line[space+1:]
	case defaultModule != "":
		r.module = defaultModule
		r.operand = line
	default:
		r.module = line
	}
	return r
}

// withoutTrailingText ends a line at its address, as LLVM does, so that a line of nm's output will do.
// Since a path may have spaces, an address after one counts only if it starts with 0x.
func withoutTrailingText(line string, mayLackModule bool) string {
	for start := 0; start < len(line); {
		length := strings.IndexAny(line[start:], " \t")
		if length < 0 {
			break
		}
		word, end := line[start:start+length], start+length
		_, isHex := names.ParseHex(word)
		isAddress := isHex && (start == 0 && mayLackModule && word[0] <= '9' || start > 0 && strings.HasPrefix(word, "0x"))
		if isAddress && !strings.ContainsAny(line[end:], `"'`) {
			return line[:end]
		}
		start = end + 1
	}
	return line
}

// parseNumber reads an operand that is an address.
func (d *dialect) parseNumber(operand string) (uint64, bool) {
	if d.hexAddresses {
		return names.ParseHex(operand)
	}
	number, err := strconv.ParseUint(operand, 0, 64)
	return number, err == nil
}

// parseSymbol differs from [symbolizer.ParseAddress] as LLVM does:
// the offset is optional, and is decimal without 0x.
func parseSymbol(text string) symbolizer.Address {
	if plus := strings.LastIndexByte(text, '+'); plus > 0 {
		if offset, err := strconv.ParseUint(text[plus+1:], 0, 64); err == nil {
			return symbolizer.Address{Function: text[:plus], Value: offset}
		}
	}
	return symbolizer.Address{Function: text}
}

// unquote removes a pair of single or double quotes. The protocol has no escapes.
func unquote(text string) string {
	last := len(text) - 1
	if last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		return text[1:last]
	}
	return text
}

// parseTarget reads a path, or "path:arch" as the sanitizers name a slice of a fat Mach-O file.
func parseTarget(module, defaultArch string) symbolizer.Target {
	path, suffix, _ := strings.Cut(module, ":")
	startsLikeArch := strings.HasPrefix(suffix, "x86_64") || strings.HasPrefix(suffix, "arm")
	if startsLikeArch && !strings.ContainsAny(suffix, "/.") {
		return symbolizer.Target{Path: path, Arch: suffix}
	}
	return symbolizer.Target{Path: module, Arch: defaultArch}
}
