package logfilter

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/span"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A record is what one line of a log adds to a trace.
type record struct {
	frames []stackFrame
	// maxGap is how many other lines can lie between its frames and the next of their trace.
	maxGap        int
	opens, closes bool // a trace

	code      *codeDump
	kernel    *kernelBuild
	callTrace bool // it is the kernel's heading for a stack
	lostFrame bool // it is a frame, but names no binary
	strayPC   bool // it has a program counter that names no binary
}

// The gap in a plain stack allows for a line from another thread. A report
// has registers and prose between its stacks.
const stackGap, reportGap = 2, 48

// A parser reads the lines of one log in order.
type parser struct {
	patterns
	maps symbolizer.Maps

	// What earlier lines have said.
	markup      markupContext
	llvmCrash   bool           // LLVM has announced a stack of its own
	announced   sanitizerStack // the next stack
	current     sanitizerStack
	callTrace   string     // the kernel's heading, if no entry has followed it yet
	lastCounter stackFrame // the kernel's program counter
}

// A sanitizerStack is what a report's heading says of its first stack.
type sanitizerStack struct {
	fatal  bool // only then is it worth the slow unwinder
	atCall bool // the error is no signal, so even the first frame is at a call
}

type patterns struct {
	colour, numbered, sanitizerError, glibc, fault, element, bare, bareNumber, lostFrame, signal *regexp.Regexp
	kernelPatterns
}

func pattern(text string) *regexp.Regexp {
	return regexp.MustCompile(strings.NewReplacer("HEX", "[[:xdigit:]]+", "0x", "0[xX]").Replace(text))
}

func newParser(maps symbolizer.Maps) *parser {
	return &parser{maps: maps, patterns: patterns{
		colour:         pattern(`(?:\x1b|#033)\[[0-9;?]*[@-~]`), // syslog writes the escape as #033
		numbered:       pattern(`(?:#(\d+)|SUMMARY:)(\s.*)?\s\((.+)\+(0xHEX)\)(?:\s+\(BuildId: (HEX)\))?`),
		sanitizerError: pattern(`(?:ERROR|WARNING): (\w+)Sanitizer: (\S+)`),
		glibc:          pattern(`(?:\((?:([^()\s]*)\+(0xHEX|0))?\) ?)?\[(0xHEX)\]`),
		fault:          pattern(`\bip[: ](HEX) sp[: ]HEX error[: ]HEX in (.+?)\[(?:(HEX),)?(HEX)\+(HEX)\]`),
		element:        pattern(`\{\{\{([a-z]+)(?::(.*?))?\}\}\}`),
		bare:           pattern(`\b(?:0x)?[[:xdigit:]]{5,16}\b(?:-HEX)?`),
		bareNumber:     pattern(`(?:#(\d+)|(?:^|\s)(\d+)[:#])\s+$`),
		lostFrame:      pattern(`(?:\[(?:0xHEX|\(nil\))\]|^\W*0xHEX)\s*$`),
		signal:         pattern(`(?i)\bsig(?:nal|segv|bus|ill|fpe|trap|abrt|alrm|prof)|\b(?:seg)?fault\b|\bsegv\b|bus error|illegal instruction`),
		kernelPatterns: compileKernelPatterns(),
	}}
}

// clues holds some text of every line that matters, unless there are maps.
var clues = bytes.Split([]byte("0x|0X| ip|{{{|omm: |Code: |Call |---[|Linux version|Stack dump|Sanitizer: |(nil)"), []byte("|"))

// parse returns the records on a line. It has several if a progress bar overwrote it.
func (p *parser) parse(raw []byte) (records []record) {
	// Most lines of a log are not stack lines, and regexp is slow.
	if p.maps == nil && !slices.ContainsFunc(clues, func(clue []byte) bool { return bytes.Contains(raw, clue) }) {
		return nil
	}
	line := string(raw)
	if strings.Contains(line, "\x1b") || strings.Contains(line, "#033") {
		line = p.colour.ReplaceAllLiteralString(line, "")
	}
	for part := range strings.SplitSeq(line, "\r") {
		if r, ok := p.parsePart(part); ok {
			records = append(records, r)
		}
	}
	return records
}

// parsePart tries each format in turn.
func (p *parser) parsePart(line string) (record, bool) {
	for _, format := range [...]func(string) (record, bool){
		p.parseMarkup, p.parseNumbered, p.parseFault, p.parseKernelFrames, p.parseGlibc, p.parseKernelContext, p.parseHeading, p.parseBare, p.parseLostFrame,
	} {
		if r, ok := format(line); ok {
			return r, true
		}
	}
	return record{}, false
}

func number(text string) uint64 {
	v, _ := names.ParseHex(text) // 0 if absent
	return v
}

func frameNumber(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		return unnumbered
	}
	return n
}

func parseID(text string) object.ID {
	id, _ := hex.DecodeString(text) // what is cut short matches nothing
	return object.ID(id)
}

func (p *parser) parseMarkup(line string) (record, bool) {
	if !strings.Contains(line, "{{{") {
		return record{}, false
	}
	return record{frames: p.markup.parse(p.element.FindAllStringSubmatch(line, -1)), maxGap: stackGap}, true
}

// parseHeading reads the lines that say whose stack follows.
func (p *parser) parseHeading(line string) (record, bool) {
	if strings.Contains(line, "Stack dump") {
		p.llvmCrash = true
		return record{opens: true}, true
	}
	m := match(p.sanitizerError, line, "Sanitizer: ")
	if m == nil {
		return record{}, false
	}
	signals := []string{"SEGV", "BUS", "FPE", "ILL", "ABRT", "TRAP", "stack-overflow", "UNKNOWN"}
	isSignal, isAddress := slices.Contains(signals, m[2]), m[1] == "Address"
	p.llvmCrash, p.announced = false, sanitizerStack{fatal: isSignal || isAddress, atCall: isAddress && !isSignal}
	return record{opens: true}, true
}

// match spares the search where a line lacks some text that every match has.
func match(re *regexp.Regexp, line, text string) []string {
	if !strings.Contains(line, text) {
		return nil
	}
	return re.FindStringSubmatch(line)
}

// parseNumbered reads the lines of a sanitizer, and those of LLVM's own crashes.
func (p *parser) parseNumbered(line string) (record, bool) {
	m := match(p.numbered, line, ")")
	if m == nil {
		return record{}, false
	}
	frame := stackFrame{reference: reference{path: m[3], id: parseID(m[5])}, number: frameNumber(m[1])}
	frame.Value = number(m[4])
	words := strings.Fields(m[2])
	if len(words) > 0 && hasPrefix(words[0], "0x", "0X") { // ThreadSanitizer has a name there, such as add
		frame.runtime = number(words[0])
	}
	if frame.runtime != 0 && frame.id == "" && p.isLLVM(m[2], words) {
		frame.usage, frame.unwinder = unwound, precise
		return record{frames: []stackFrame{frame}, maxGap: stackGap, opens: frame.number == 0}, true
	}

	if frame.number <= 0 {
		p.current, p.announced = p.announced, sanitizerStack{}
	}
	frame.usage, frame.unwinder = steppedBack, lossy
	if p.current.fatal {
		frame.unwinder = precise
	}
	if frame.number <= 0 && !p.current.atCall {
		frame.usage = innermost
	}
	return record{frames: []stackFrame{frame}, maxGap: reportGap, closes: frame.number == unnumbered}, true
}

// isLLVM tells the two apart by what stands between a line's number and its
// binary. A sanitizer puts "in" before a name, and two spaces where there is none.
func (p *parser) isLLVM(between string, words []string) bool {
	if len(words) > 1 {
		return words[1] != "in"
	}
	const padded = "0x0000" // to 16 digits; a sanitizer's addresses have 12
	isPadded := len(words[0]) == len("0x")+16 && strings.EqualFold(words[0][:len(padded)], padded)
	return !strings.HasSuffix(between, " ") && (p.llvmCrash || isPadded)
}

// lowestMapped is where the lowest page that Linux lets a program map starts.
const lowestMapped = 0x1000

func (p *parser) parseGlibc(line string) (record, bool) {
	if !strings.Contains(line, "[0") {
		return record{}, false
	}
	// glibc writes nothing between the path and the bracket.
	at := p.glibc.FindStringIndex(line)
	if at == nil || at[0] == 0 || strings.ContainsRune(" \t", rune(line[at[0]-1])) {
		return record{}, false
	}
	m := p.glibc.FindStringSubmatch(line[at[0]:])
	frame := stackFrame{reference: reference{path: line[:at[0]], prefixed: true}, unwinder: precise, number: unnumbered, runtime: number(m[3])}
	frame.Function, frame.Value = m[1], number(m[2])
	switch {
	case m[2] == "" && frame.runtime < lowestMapped: // an index, as in id[0xff]
		return record{}, false
	case m[2] == "": // the binary is not position-independent
		frame.Value = frame.runtime
	case m[1] != "" && frame.Value == 0:
		frame.kind, frame.usage = dynamicSymbol, exact
	case m[1] != "":
		frame.kind = dynamicSymbol
	}
	return record{frames: []stackFrame{frame}, maxGap: stackGap}, true
}

// parseFault reads what the kernel says when a program crashes.
func (p *parser) parseFault(line string) (record, bool) {
	m := match(p.fault, line, " in ")
	if m == nil {
		return record{}, false
	}
	pages := span.Range{Start: number(m[4]), End: number(m[4]) + number(m[5])}
	frame := stackFrame{reference: reference{path: m[2], bare: true}, kind: segmentAddress, usage: exact, isCounter: true, number: unnumbered}
	frame.Value, frame.Mapping = number(m[1]), &symbolizer.Mapping{Range: pages}
	if m[3] != "" { // older kernels do not give the address's offset in the file
		frame.kind, frame.Mapping.Offset = runtimeAddress, number(m[3])-(frame.Value-pages.Start)
	}
	// These two are traps in x86's sense: they are raised after their instruction.
	if strings.Contains(line, "trap int3 ") || strings.Contains(line, "trap overflow ") {
		frame.usage = returned
	}
	return record{frames: []stackFrame{frame}, maxGap: stackGap, opens: true}, true
}

func (p *parser) parseBare(line string) (r record, ok bool) {
	if p.maps == nil {
		return r, false
	}
	// The pattern also takes in a range, as in a dump of the maps, which is then no number.
	for _, at := range p.bare.FindAllStringIndex(line, -1) {
		runtime := number(line[at[0]:at[1]])
		m, mapped := p.maps.Find(runtime)
		if !mapped {
			continue
		}
		frame := stackFrame{reference: reference{path: m.Path, deleted: m.Deleted}, kind: runtimeAddress, number: unnumbered}
		frame.Address = symbolizer.Address{Value: runtime, Mapping: m}
		const longestNumber = 32
		if n := p.bareNumber.FindStringSubmatch(line[max(0, at[0]-longestNumber):at[0]]); n != nil {
			frame.number, frame.unwinder = frameNumber(n[1]+n[2]), lossy
		}
		r.frames = append(r.frames, frame)
	}
	r.maxGap = stackGap
	return r, len(r.frames) > 0
}

// parseLostFrame reads a frame in code that was made at run time, or at a null pointer.
func (p *parser) parseLostFrame(line string) (record, bool) {
	const longest = 64
	return record{lostFrame: true}, p.lostFrame.MatchString(line[max(0, len(line)-longest):])
}
