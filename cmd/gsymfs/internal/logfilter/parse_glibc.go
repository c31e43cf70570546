package logfilter

import "strings"

// glibcFrame is what follows the path in "./app(outer+0x9) [0x562407fe31ec]". Only the brackets are always there.
var glibcFrame = pattern(`(?:\((?:([^()\s]*)\+(0xHEX|0))?\) ?)?\[(0xHEX)\]`)

// minMappedAddress is where the lowest page that Linux lets a program map starts.
const minMappedAddress = 0x1000

// parseGlibc reads a line from backtrace_symbols or backtrace_symbols_fd.
func parseGlibc(line string) (record, bool) {
	if !strings.Contains(line, "[0") {
		return record{}, false
	}
	bounds := glibcFrame().FindStringIndex(line)
	if bounds == nil {
		return record{}, false
	}
	path, rest := line[:bounds[0]], line[bounds[0]:]
	if path == "" || strings.TrimRight(path, " \t") != path { // glibc puts no space after the path
		return record{}, false
	}
	m := glibcFrame().FindStringSubmatch(rest)
	symbol, offset, address := m[1], m[2], m[3]

	frame := stackFrame{
		reference: reference{path: path, prefixed: true},
		unwinder:  unwindTables,
		number:    unnumbered,
		runtime:   parseHex(address),
	}
	switch {
	case offset == "" && frame.runtime < minMappedAddress: // an index, as in id[0xff]
		return record{}, false
	case offset == "": // the binary is not position-independent
		frame.Value = frame.runtime
	case symbol == "":
		frame.Value = parseHex(offset)
	default:
		frame.kind = dynamicSymbol
		frame.Function = symbol
		frame.Value = parseHex(offset)
		if frame.Value == 0 { // a function's calls cannot return to its first byte
			frame.role = rolePC
		}
	}
	return record{frames: []stackFrame{frame}, maxGap: stackGap}, true
}
