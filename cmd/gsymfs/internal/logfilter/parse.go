package logfilter

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A record is what one line of a log adds to a trace.
type record struct {
	frames      []stackFrame
	maxGap      int // how many other lines can lie between its frames and the next of their trace
	startsTrace bool
	endsTrace   bool

	code         *codeDump
	kernel       *kernelVersion
	callTrace    bool // it is the kernel's heading for a stack
	unknownFrame bool // it is a frame, but names no binary
	unknownPC    bool // it has a program counter that names no binary
}

// The values of maxGap.
const (
	stackGap  = 2  // allows for a line from another thread
	reportGap = 48 // allows for the registers and prose between the stacks of a report
)

// A parser reads the lines of one log in order.
type parser struct {
	maps symbolizer.Maps

	// What earlier lines have said.
	markup    markupState
	sanitizer sanitizerState
	kernel    kernelState
}

// keywords holds some text of every line that matters, unless there are maps.
var keywords = bytes.Split([]byte("0x|0X| ip|{{{|omm: |Code: |Call |---[|Linux version|Stack dump|Sanitizer: |(nil)"), []byte("|"))

// Syslog writes the escape character as #033.
var colourCode = pattern(`(?:\x1b|#033)\[[0-9;?]*[@-~]`)

// parse returns the records on a line. It has several if a progress bar overwrote it.
func (p *parser) parse(raw []byte) []record {
	// Most lines of a log are not stack lines, and regexp is slow.
	if p.maps == nil && !slices.ContainsFunc(keywords, func(keyword []byte) bool { return bytes.Contains(raw, keyword) }) {
		return nil
	}
	line := string(raw)
	if containsAny(line, "\x1b", "#033") {
		line = colourCode().ReplaceAllLiteralString(line, "")
	}
	var records []record
	for part := range strings.SplitSeq(line, "\r") {
		if r, ok := p.parseAnyFormat(part); ok {
			records = append(records, r)
		}
	}
	return records
}

// parseAnyFormat tries the stricter formats first, since the looser would match their lines too.
func (p *parser) parseAnyFormat(line string) (record, bool) {
	formats := [...]func(string) (record, bool){
		p.markup.parse,
		p.sanitizer.parseFrame,
		parseFault,
		p.kernel.parseFrames,
		parseGlibc,
		p.kernel.parseContext,
		p.parseUnknownPC,
		p.sanitizer.parseHeading,
		p.parseMapped,
		parseUnknownFrame,
	}
	for _, parse := range formats {
		if r, ok := parse(line); ok {
			return r, true
		}
	}
	return record{}, false
}

// pattern returns a regexp that is compiled at its first use, so that it costs the other
// commands' start-up nothing. In its text, HEX stands for hex digits, and 0x for 0X too.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(strings.NewReplacer("HEX", "[[:xdigit:]]+", "0x", "0[xX]").Replace(text))
	})
}

// submatches spares the search where a line lacks a keyword that every match has.
func submatches(re func() *regexp.Regexp, line, keyword string) []string {
	if !strings.Contains(line, keyword) {
		return nil
	}
	return re().FindStringSubmatch(line)
}

// parseHex returns 0 for a number that is absent or too large.
func parseHex(text string) uint64 {
	n, _ := names.ParseHex(text)
	return n
}

func parseFrameNumber(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		return unnumbered
	}
	return n
}

func parseBuildID(text string) symbolizer.BuildID {
	id, _ := hex.DecodeString(text) // one that is cut short matches nothing
	return symbolizer.BuildID(id)
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// tail returns up to n bytes from the end of a text, to bound a search in it.
func tail[T string | []byte](text T, n int) T { return text[max(0, len(text)-n):] }
