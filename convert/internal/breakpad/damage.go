package breakpad

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

// damage lists the first faults in a file, and counts the rest.
type damage struct {
	faults []fault
	more   int
}

// A fault has an offset in place of a line number, which no part of a file knows by itself.
type fault struct {
	offset int
	what   string // follows "line N of the symbol file"
}

const mostFaults = 10

// note takes faults in the order of the file.
func (d *damage) note(offset int, what string) {
	if len(d.faults) == mostFaults {
		d.more++
		return
	}
	d.faults = append(d.faults, fault{offset, what})
}

// add takes the faults of any part of the file.
func (d *damage) add(other damage) {
	d.faults = append(d.faults, other.faults...)
	slices.SortStableFunc(d.faults, func(a, b fault) int { return cmp.Compare(a.offset, b.offset) })
	kept := min(len(d.faults), mostFaults)
	d.more += other.more + len(d.faults) - kept
	d.faults = d.faults[:kept]
}

func (d *damage) warnings(data []byte) (warnings []string) {
	number, counted := 1, 0
	for _, f := range d.faults {
		number += bytes.Count(data[counted:f.offset], []byte{'\n'})
		counted = f.offset
		warnings = append(warnings, fmt.Sprintf("line %d of the symbol file %s", number, f.what))
	}
	if d.more > 0 {
		warnings = append(warnings, fmt.Sprintf("the symbol file has %d more faults", d.more))
	}
	return warnings
}

// cutOffWarning is for a last line with no newline. An editor may have
// dropped that, so the line is read, but nothing shows that it is whole.
func cutOffWarning(data []byte) []string {
	last := bytes.LastIndexByte(data, '\n') + 1
	var d damage
	for l := range lines(data, last, len(data)) {
		// Unwind rules come after all that is read, and any record is whole once its CR is there.
		if l.kind != kindBlank && l.kind != kindStack && data[len(data)-1] != '\r' {
			d.note(last, "has no newline, so the file may be cut off")
		}
	}
	return d.warnings(data)
}
