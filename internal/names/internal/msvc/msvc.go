// Package msvc demangles the C++ names of Microsoft's ABI, and spells them as llvm-undname does.
//
// It knows functions and variables, with templates, operators and local scopes. It
// refuses a name with any part that it does not know, or with anything left over.
package msvc

import "strings"

// Demangle returns a function's qualified name with its parameters, or a variable's
// qualified name. It fails if it would write more than limit bytes on the way.
func Demangle(mangled string, limit int) (string, bool) {
	s, ok := parse(parser{rest: mangled, budget: limit})
	if s.isThunk {
		return "[thunk]: " + s.name + s.parameters, ok
	}
	return s.name + s.parameters, ok
}

// Short is like [Demangle], but leaves out parameters and template arguments.
func Short(mangled string, limit int) (string, bool) {
	s, ok := parse(parser{rest: mangled, budget: limit, short: true})
	return s.name, ok
}

func parse(p parser) (symbol, bool) {
	s := p.symbol()
	return s, !p.failed && p.rest == ""
}

// A parser keeps its failure. It then has no input left, which ends every loop.
type parser struct {
	rest   string
	failed bool
	short  bool
	budget int // back references can double the text with each few bytes
	seen   backReferences
}

// backReferences is what a digit can stand for. Each template's arguments have their own.
type backReferences struct {
	names []knownName
	types []string
}

// mostReferences is the number of digits.
const mostReferences = 10

func (p *parser) fail() { p.rest, p.failed = "", true }

// take moves past a prefix, if that is next.
func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) expect(prefix string) {
	if !p.take(prefix) {
		p.fail()
	}
}

// until reports whether a list goes on, and otherwise moves past its end.
func (p *parser) until(end string) bool { return !p.failed && !p.take(end) }

func (p *parser) next() byte {
	if p.rest == "" {
		p.fail()
		return 0
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

// takeDigit moves past a digit, if one is next.
func (p *parser) takeDigit() (value int, found bool) {
	if p.rest == "" || p.rest[0] < '0' || p.rest[0] > '9' {
		return 0, false
	}
	return int(p.next() - '0'), true
}

// number reads a digit for 1 to 10, or else hex in the letters A to P.
func (p *parser) number() (magnitude uint64, negative bool) {
	negative = p.take("?")
	if digit, ok := p.takeDigit(); ok {
		return uint64(digit) + 1, negative
	}
	for p.until("@") {
		digit := p.next() - 'A'
		if digit > 0xf || magnitude>>60 != 0 {
			p.fail()
		}
		magnitude = magnitude<<4 | uint64(digit)
	}
	return magnitude, negative
}

// join is [strings.Join] within the budget.
func (p *parser) join(parts []string, separator string) string {
	for _, part := range parts {
		p.budget -= len(part) + len(separator)
	}
	if p.budget < 0 {
		p.fail()
		return ""
	}
	return strings.Join(parts, separator)
}

func (p *parser) concat(parts ...string) string { return p.join(parts, "") }
