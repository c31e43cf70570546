// Package markup reads LLVM's symbolizer markup, in which a program that has no
// symbols logs where its modules are loaded, and then bare addresses:
//
//	{{{module:0:app:elf:d4eb}}}
//	{{{mmap:0x5642f3e08000:0x1000:load:0:rx:0x2000}}}
//	{{{bt:0:0x5642f3e081ba}}}
//
// [Cut] finds the elements on a line, and a [Context] keeps what they have declared.
package markup

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// An Element is one {{{TAG:FIELD:FIELD}}}.
type Element struct {
	Text   string // all of it, with the braces
	Tag    string
	Fields []string
}

// The delimiters of an element.
const (
	Opening = "{{{"
	closing = "}}}"
)

// Cut splits a text around its first element. Braces that no tag follows are only text.
func Cut(text string) (before string, e Element, after string, found bool) {
	for from := 0; ; from++ {
		skipped := strings.Index(text[from:], Opening)
		if skipped < 0 {
			return text, Element{}, "", false
		}
		from += skipped
		rest := text[from+len(Opening):]
		if !startsWithTag(rest) {
			continue
		}
		content, after, closed := strings.Cut(rest, closing)
		if !closed {
			return text, Element{}, "", false
		}
		parts := strings.Split(content, ":")
		return text[:from], Element{Text: text[from : len(text)-len(after)], Tag: parts[0], Fields: parts[1:]}, after, true
	}
}

func startsWithTag(text string) bool {
	rest := strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyz")
	return len(rest) < len(text) && (strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, closing))
}

// ErrMalformed means that an element's fields are not those of its tag.
var ErrMalformed = errors.New("the element is malformed")

// A Kind says what a code address points at.
type Kind uint8

// The kinds of code address.
const (
	Unstated      Kind = iota // only a backtrace leaves it so
	ReturnAddress             // "ra"
	Instruction               // "pc"
)

// A Location is a bt, pc or data element.
type Location struct {
	Frame   uint64 // its number in a backtrace
	Address uint64 // at run time
	Kind    Kind
}

// Location reads bt:FRAME:ADDRESS[:KIND], pc:ADDRESS[:KIND] or data:ADDRESS.
func (e Element) Location() (Location, error) {
	var l Location
	fields := fieldReader{rest: e.Fields}
	if e.Tag == "bt" {
		l.Frame = fields.number(10)
	} else {
		l.Kind = Instruction
	}
	l.Address = fields.number(0)
	switch {
	case slices.Contains(fields.rest, "ra"):
		l.Kind = ReturnAddress
	case slices.Contains(fields.rest, "pc"):
		l.Kind = Instruction
	}
	return l, fields.err
}

// A fieldReader takes an element's fields in order, and remembers whether any was wrong.
type fieldReader struct {
	rest []string
	err  error
}

func (r *fieldReader) require(ok bool) {
	if !ok {
		r.err = ErrMalformed
	}
}

func (r *fieldReader) text() string {
	r.require(len(r.rest) > 0)
	if r.err != nil {
		return ""
	}
	field := r.rest[0]
	r.rest = r.rest[1:]
	return field
}

// number takes a base as [strconv.ParseUint] does.
func (r *fieldReader) number(base int) uint64 {
	n, err := strconv.ParseUint(r.text(), base, 64)
	r.require(err == nil)
	return n
}
