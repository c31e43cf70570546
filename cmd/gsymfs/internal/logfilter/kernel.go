package logfilter

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// kernelName is what the kernel's own frames are looked up under.
const kernelName = "vmlinux"

type kernelPatterns struct {
	symbol, counter, warning, strayPC, header, banner, stamp, kernelID, codeLine *regexp.Regexp
}

func compileKernelPatterns() kernelPatterns {
	// The program counter on x86, PowerPC, arm and others, SPARC, RISC-V and MIPS, LoongArch, s390, ARC and PA-RISC.
	const registers = `IP|NIP|pc|PC|TPC|s?epc|era|ERA|PSW|ERET|IAOQ\[0\]`
	const numbers = `(?:[\s:=()<>\[\]]|(?:0x)?HEX)*`
	const release, build = `(\d+\.\d+[\w.+~-]*)`, `(#[\w.+~-]+)([^"\\]*)` // a quote ends a field of a structured log
	return kernelPatterns{
		symbol:   pattern(`([\w.$]+)\+(0xHEX)/(0xHEX)(?: \[([\w-]+)(?: (HEX))?\])?( \(PK?\))?`),
		counter:  pattern(`(?:(?:[RE]IP|(?:^|[^\w.-])(?:` + registers + `))(?: is at|[\s:\]])` + numbers + `|(?:idling|ernel BUG|(?:interrupt|Exception): HEX) at )$`),
		warning:  pattern(`WARNING: (?:.* )?at (?:\S+ )?$`),
		strayPC:  pattern(`\b[RE]IP: |segfault at`),
		header:   pattern(`\b[Cc]omm: .* ` + release + ` ` + build),
		banner:   pattern(`Linux version ` + release + ` \(.*\) ` + build),
		stamp:    pattern(`Debian [\w.+~-]+|\d\d:\d\d:\d\d \S+ \d{4}`),
		kernelID: pattern(`\b[[:xdigit:]]{40}\b`),
		codeLine: pattern(`\bCode: ((?:HEX +)*)[<(](HEX)[>)]((?: +HEX\b)*)`),
	}
}

// A kernelBuild is what a log says of the kernel that wrote it.
type kernelBuild struct {
	id      object.ID
	release string
	stamps  []string // what else its banner has: the build's number, and a package version or a time
	booted  bool     // the line is the banner itself
}

// A codeDump is a Code: line. Its words are bytes on x86, and instructions elsewhere.
type codeDump struct {
	words   []string
	counter int // the word at the program counter
}

func (p *parser) parseKernelFrames(line string) (r record, ok bool) {
	if !strings.Contains(line, "/0") {
		return r, false
	}
	end := 0
	for _, at := range p.symbol.FindAllStringIndex(line, -1) {
		const longestLabel = 512
		frame := p.kernelFrame(line[max(end, at[0]-longestLabel):at[0]], p.symbol.FindStringSubmatch(line[at[0]:at[1]]))
		r.frames, end = append(r.frames, frame), at[1]
	}
	if len(r.frames) == 0 {
		return r, false
	}
	r.maxGap, r.opens = reportGap, strings.Contains(line, "WARNING: ")
	return r, true
}

func (p *parser) kernelFrame(label string, m []string) stackFrame {
	frame := stackFrame{reference: reference{path: kernelName, bare: true}, kind: kernelSymbol, number: unnumbered}
	frame.Address = symbolizer.Address{Function: m[1], Value: number(m[2]), Size: number(m[3])}
	if m[4] != "" {
		frame.path, frame.id = m[4]+".ko", parseID(m[5])
	}
	heading := p.callTrace
	p.callTrace = ""
	// The first entry repeats the program counter on most processors, and x86 marks a stale copy with ?.
	mayRepeat := heading != "" || strings.HasSuffix(label, "? ")
	switch {
	case p.counter.MatchString(label):
		frame.usage, frame.isCounter = exact, true
		p.lastCounter = frame
	case m[6] != "", frame.Value == 0, mayRepeat && frame.reference == p.lastCounter.reference && frame.Address == p.lastCounter.Address:
		frame.usage = exact
	case heading == arm64Heading, strings.Contains(label, "WARNING: ") && p.warning.MatchString(label):
		frame.usage = trapOrCall
	}
	return frame
}

// Only arm64 spells its heading so. Its trace starts with the program counter, if it has one.
const arm64Heading, otherHeading = "Call trace:", "Call Trace:"

// parseKernelContext reads the lines of an oops that have no frame.
func (p *parser) parseKernelContext(line string) (record, bool) {
	for _, heading := range []string{arm64Heading, otherHeading} {
		if strings.Contains(line, heading) {
			p.callTrace = heading
			return record{callTrace: true}, true
		}
	}
	if strings.Contains(line, "[ cut here ]") || strings.Contains(line, "[ end trace") {
		p.lastCounter = stackFrame{}
		return record{closes: true}, true
	}
	if m := match(p.codeLine, line, "Code: "); m != nil {
		before := strings.Fields(m[1])
		return record{code: &codeDump{slices.Concat(before, m[2:3], strings.Fields(m[3])), len(before)}}, true
	}
	if m := match(p.banner, line, "Linux version"); m != nil {
		build := p.kernelBuild(m)
		build.booted = true
		return record{kernel: build, opens: true}, true
	}
	if m := match(p.header, line, "omm: "); m != nil {
		return record{kernel: p.kernelBuild(m)}, true
	}
	// With maps, such a line can still hold an address of the process.
	if p.strayPC.MatchString(line) {
		r, _ := p.parseBare(line)
		r.strayPC = true
		return r, true
	}
	return record{}, false
}

func (p *parser) kernelBuild(m []string) *kernelBuild {
	return &kernelBuild{
		id:      parseID(p.kernelID.FindString(m[3])),
		release: m[1],
		stamps:  append([]string{m[2]}, p.stamp.FindAllString(m[3], -1)...),
	}
}

// update takes in a later line. An oops repeats only part of the banner.
func (k *kernelBuild) update(later *kernelBuild) {
	restates := !later.booted && later.release == k.release && !slices.ContainsFunc(later.stamps, func(stamp string) bool {
		return !slices.Contains(k.stamps, stamp)
	})
	if restates {
		k.id = later.id
	} else {
		*k = *later
	}
}
