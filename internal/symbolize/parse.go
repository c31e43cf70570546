package symbolize

import (
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/address"
	"github.com/gsymfs/gsymfs/internal/procmaps"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A stackFrame is an address as a log gives it.
type stackFrame struct {
	reference
	address.Spec
	kind  addressKind
	usage usage
	// mapping turns a runtimeAddress into an offset, or gives a segmentOffset its size.
	mapping procmaps.Mapping
	runtime uint64 // if the log gives it beside a symbol
}

type addressKind uint8

const (
	linkAddress   addressKind = iota // or a symbol and an offset
	dynamicSymbol                    // and an offset
	fileOffset
	runtimeAddress
	segmentOffset // into the binary's executable segment
)

// usage says whether an address is where a call returns to.
type usage uint8

const (
	exact    usage = iota
	returned       // always
	unwound        // unless a signal interrupted this frame
)

type patterns struct {
	colour, sanitizer, glibc, fault, kernel, kernelHeader, element, bare *regexp.Regexp
}

func compile() patterns {
	re := func(pattern string) *regexp.Regexp {
		return regexp.MustCompile(strings.NewReplacer("HEX", "[[:xdigit:]]+", "0x", "0[xX]").Replace(pattern))
	}
	return patterns{
		colour:       re(`(?:\x1b|#033)\[[0-9;?]*[@-~]`), // syslog writes the escape as #033
		sanitizer:    re(`(?:#\d+|SUMMARY:)(?:\s.*)?\s\((.+)\+(0xHEX)\)(?:\s+\(BuildId: (HEX)\))?`),
		glibc:        re(`(?:\((?:([^()\s]*)\+(0xHEX|0))?\) ?)?\[(0xHEX)\]`),
		fault:        re(`\bip[: ](HEX) sp[: ]HEX error[: ]HEX in (.+?)\[(?:(HEX),)?(HEX)\+(HEX)\]`),
		kernel:       re(`([\w.$]+)\+(0xHEX)/(0xHEX)(?: \[([\w-]+)(?: (HEX))?\])?`),
		kernelHeader: re(`\bComm: .* #\S+(?:.* ([[:xdigit:]]{40})\b)?`),
		element:      re(`\{\{\{([a-z]+)(?::(.*?))?\}\}\}`),
		bare:         re(`\b(?:0x)?[[:xdigit:]]{5,16}\b(?:-HEX)?`),
	}
}

func number(text string) uint64 {
	v, _ := address.Hex(text) // 0 if absent
	return v
}

func parseID(text string) object.ID {
	id, _ := hex.DecodeString(text) // what is cut short matches nothing
	return object.ID(id)
}

// parse returns the frames on a line, by the first format that fits.
func (f *Filter) parse(line string) []stackFrame {
	if strings.Contains(line, "{{{") {
		return f.markup.parse(f.element.FindAllStringSubmatch(line, -1))
	}
	if m := f.sanitizer.FindStringSubmatch(line); m != nil {
		// The runtime has already stepped back into the call.
		return []stackFrame{{reference: reference{path: m[1], id: parseID(m[3])}, Spec: address.Spec{Value: number(m[2])}}}
	}
	if m := f.fault.FindStringSubmatch(line); m != nil {
		return []stackFrame{faultFrame(m)}
	}
	if at := f.kernel.FindStringSubmatchIndex(line); at != nil {
		return []stackFrame{f.kernelFrame(line[:at[0]], f.kernel.FindStringSubmatch(line[at[0]:]))}
	}
	if m := f.kernelHeader.FindStringSubmatch(line); m != nil {
		f.kernelID = parseID(m[1])
		return nil
	}
	// glibc writes nothing between the path and the bracket.
	if at := f.glibc.FindStringSubmatchIndex(line); at != nil && at[0] > 0 && !strings.ContainsRune(" \t", rune(line[at[0]-1])) {
		return []stackFrame{glibcFrame(line[:at[0]], f.glibc.FindStringSubmatch(line[at[0]:]))}
	}
	return f.bareFrames(line)
}

func faultFrame(m []string) stackFrame {
	frame := stackFrame{reference: reference{path: m[2], bare: true}, kind: fileOffset, Spec: address.Spec{Value: number(m[3])}}
	if start := number(m[4]); m[3] == "" { // older kernels give only the mapping
		frame.kind, frame.Value = segmentOffset, number(m[1])-start
		frame.mapping.Range = span.Range{Start: start, End: start + number(m[5])}
	}
	return frame
}

func (f *Filter) kernelFrame(before string, m []string) stackFrame {
	frame := stackFrame{
		reference: reference{path: "vmlinux", id: f.kernelID, bare: true},
		Spec:      address.Spec{Function: m[1], Value: number(m[2]), Size: number(m[3])},
		usage:     returned,
	}
	if m[4] != "" {
		frame.path, frame.id = m[4]+".ko", parseID(m[5])
	}
	// The labels under which x86, arm64, PowerPC, RISC-V and 32-bit arm print the program counter.
	for _, label := range []string{"RIP:", "EIP:", "pc :", "NIP ", "epc :", "PC is at"} {
		if strings.Contains(before, label) || frame.Value == 0 {
			frame.usage = exact
		}
	}
	return frame
}

func glibcFrame(before string, m []string) stackFrame {
	frame := stackFrame{reference: reference{path: before, prefixed: true}, usage: unwound, runtime: number(m[3])}
	switch frame.Function, frame.Value = m[1], number(m[2]); {
	case m[2] == "": // the binary is not position-independent
		frame.Value = frame.runtime
	case m[1] != "":
		if frame.kind = dynamicSymbol; frame.Value == 0 {
			frame.usage = exact
		}
	}
	return frame
}

func (f *Filter) bareFrames(line string) (frames []stackFrame) {
	if f.Maps == nil {
		return nil
	}
	// The pattern also takes in a range, as in a dump of the maps, which is then no number.
	for _, text := range f.bare.FindAllString(line, -1) {
		if m, ok := f.Maps.Find(number(text)); ok {
			frames = append(frames, stackFrame{
				reference: reference{path: m.Path, deleted: m.Deleted}, Spec: address.Spec{Value: number(text)},
				kind: runtimeAddress, usage: unwound, mapping: *m,
			})
		}
	}
	return frames
}
