package logfilter

import (
	"slices"
	"strings"
)

// sanitizerState reads the sanitizers' reports, and LLVM's own crashes, whose frames look much the same.
type sanitizerState struct {
	inLLVMCrash bool
	current     sanitizerStack
	next        sanitizerStack // from a heading whose stack has not started
}

// A sanitizerStack is what a report's heading says of its first stack.
type sanitizerStack struct {
	fatal  bool // only then does a sanitizer take the time to read unwind tables
	atCall bool // the error is no signal, so even the first frame is at a call
}

var (
	// ==1==ERROR: AddressSanitizer: heap-use-after-free
	sanitizerHeading = pattern(`(?:ERROR|WARNING): (\w+)Sanitizer: (\S+)`)
	// #0 0x557afe6a9819  (/path/app+0x115819) (BuildId: d4eb)
	sanitizerFrame = pattern(`(?:#(\d+)|SUMMARY:)(\s.*)?\s\((.+)\+(0xHEX)\)(?:\s+\(BuildId: (HEX)\))?`)
)

// signalErrors are what a heading calls the errors that a signal raised.
var signalErrors = []string{"SEGV", "BUS", "FPE", "ILL", "ABRT", "TRAP", "stack-overflow", "UNKNOWN"}

// parseHeading reads the lines that say whose stack follows.
func (s *sanitizerState) parseHeading(line string) (record, bool) {
	if strings.Contains(line, "Stack dump") {
		s.inLLVMCrash = true
		return record{startsTrace: true}, true
	}
	m := submatches(sanitizerHeading, line, "Sanitizer: ")
	if m == nil {
		return record{}, false
	}
	isASan := m[1] == "Address"
	isSignal := slices.Contains(signalErrors, m[2])
	s.inLLVMCrash = false
	s.next = sanitizerStack{fatal: isASan || isSignal, atCall: isASan && !isSignal}
	return record{startsTrace: true}, true
}

// parseFrame reads a numbered frame, or the one in a report's summary.
func (s *sanitizerState) parseFrame(line string) (record, bool) {
	m := submatches(sanitizerFrame, line, ")")
	if m == nil {
		return record{}, false
	}
	number, middle, path, offset, id := m[1], m[2], m[3], m[4], m[5]
	frame := stackFrame{reference: reference{path: path, id: parseBuildID(id)}, number: parseFrameNumber(number)}
	frame.Value = parseHex(offset)
	words := strings.Fields(middle)
	// ThreadSanitizer has a name in place of the address, and one such as "add" would pass for hex.
	if len(words) > 0 && hasAnyPrefix(words[0], "0x", "0X") {
		frame.runtime = parseHex(words[0])
	}
	if frame.runtime != 0 && frame.id == "" && s.isLLVMFrame(middle, words) {
		frame.role = roleUnwound
		frame.unwinder = unwindTables
		return record{frames: []stackFrame{frame}, maxGap: stackGap, startsTrace: frame.number == 0}, true
	}

	isSummary := frame.number == unnumbered
	startsStack := frame.number == 0 || isSummary
	if startsStack {
		s.current = s.next
		s.next = sanitizerStack{}
	}
	frame.role = roleSteppedBack
	if startsStack && !s.current.atCall {
		frame.role = roleInnermost
	}
	frame.unwinder = framePointers
	if s.current.fatal {
		frame.unwinder = unwindTables
	}
	return record{frames: []stackFrame{frame}, maxGap: reportGap, endsTrace: isSummary}, true
}

// isLLVMFrame goes by the middle of a line, between its number and its binary. There
// a sanitizer puts "in" before a name, and two spaces after an address that has none.
func (s *sanitizerState) isLLVMFrame(middle string, words []string) bool {
	if len(words) > 1 {
		return words[1] != "in"
	}
	if strings.HasSuffix(middle, " ") {
		return false
	}
	// LLVM pads an address to 16 digits, and a sanitizer to 12.
	digits := words[0][len("0x"):]
	isPadded := len(digits) == 16 && strings.HasPrefix(digits, "0000")
	return s.inLLVMCrash || isPadded
}
