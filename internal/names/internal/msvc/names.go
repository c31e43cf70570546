package msvc

import (
	"slices"
	"strconv"
	"strings"
)

// A knownName is one that a digit can refer to.
type knownName struct{ mangled, text string }

// remember notes the name that was read since the input was from.
func (p *parser) remember(from, text string) string {
	name := knownName{from[:len(from)-len(p.rest)], text}
	if len(p.seen.names) < mostReferences && !slices.Contains(p.seen.names, name) {
		p.seen.names = append(p.seen.names, name)
	}
	return text
}

// identifier reads a plain name, or a reference to any.
func (p *parser) identifier() string {
	if index, ok := p.takeDigit(); ok {
		if index >= len(p.seen.names) {
			p.fail()
			return ""
		}
		return p.seen.names[index].text
	}
	from := p.rest
	name, rest, ok := strings.Cut(from, "@")
	if !ok || name == "" || name[0] == '?' {
		p.fail()
		return ""
	}
	p.rest = rest
	return p.remember(from, name)
}

// className reads one part of a qualified name, which may be a template's.
func (p *parser) className() string {
	from := p.rest
	if !p.take("?$") {
		return p.identifier()
	}
	name := p.template()
	if name.kind != plain {
		p.fail()
	}
	return p.remember(from, name.text+name.arguments)
}

func (p *parser) typeName() string {
	name := p.className()
	return p.join(append(p.scopes(), name), "::")
}

func (p *parser) scope() string {
	from := p.rest
	switch {
	case strings.HasPrefix(from, "?$") || !p.take("?"):
		return p.className()
	case p.take("A0x"):
		for p.until("@") {
			p.next()
		}
		return p.remember(from, "`anonymous namespace'")
	}
	block, _ := p.number()
	p.expect("?")
	return p.concat("`", p.nested(), "'::`", strconv.FormatUint(block, 10), "'")
}

// An ownName is the last part of a symbol's name. Some kinds are completed by what follows.
type ownName struct {
	kind      nameKind
	text      string
	arguments string // of a template
}

type nameKind uint8

const (
	plain       nameKind = iota
	structor             // a constructor or destructor, completed by its class
	conversion           // completed by the return type
	initializer          // completed by the variable that the scopes name
)

func (p *parser) ownName() ownName {
	switch {
	case p.take("?$"):
		return p.template()
	case p.take("?"):
		return p.specialName()
	}
	return ownName{text: p.identifier()}
}

func (p *parser) specialName() ownName {
	const longestCode = 3
	for size := 1; size <= min(longestCode, len(p.rest)); size++ {
		if name, ok := specialNames[p.rest[:size]]; ok {
			p.rest = p.rest[size:]
			return name
		}
	}
	p.fail()
	return ownName{}
}

var specialNames = map[string]ownName{
	"0": {kind: structor}, "1": {kind: structor, text: "~"}, "B": {kind: conversion, text: "operator"},

	"__E": {kind: initializer, text: "`dynamic initializer for "},
	"__F": {kind: initializer, text: "`dynamic atexit destructor for "},

	"2": {text: "operator new"}, "3": {text: "operator delete"}, "_U": {text: "operator new[]"}, "_V": {text: "operator delete[]"},
	"4": {text: "operator="}, "5": {text: "operator>>"}, "6": {text: "operator<<"}, "7": {text: "operator!"},
	"8": {text: "operator=="}, "9": {text: "operator!="}, "A": {text: "operator[]"}, "C": {text: "operator->"},
	"D": {text: "operator*"}, "E": {text: "operator++"}, "F": {text: "operator--"}, "G": {text: "operator-"},
	"H": {text: "operator+"}, "I": {text: "operator&"}, "J": {text: "operator->*"}, "K": {text: "operator/"},
	"L": {text: "operator%"}, "M": {text: "operator<"}, "N": {text: "operator<="}, "O": {text: "operator>"},
	"P": {text: "operator>="}, "Q": {text: "operator,"}, "R": {text: "operator()"}, "S": {text: "operator~"},
	"T": {text: "operator^"}, "U": {text: "operator|"}, "V": {text: "operator&&"}, "W": {text: "operator||"},
	"X": {text: "operator*="}, "Y": {text: "operator+="}, "Z": {text: "operator-="}, "_0": {text: "operator/="},
	"_1": {text: "operator%="}, "_2": {text: "operator>>="}, "_3": {text: "operator<<="}, "_4": {text: "operator&="},
	"_5": {text: "operator|="}, "_6": {text: "operator^="}, "__L": {text: "operator co_await"}, "__M": {text: "operator<=>"},

	"_D": {text: "`vbase dtor'"}, "_E": {text: "`vector deleting dtor'"}, "_G": {text: "`scalar deleting dtor'"},
	"_F": {text: "`default ctor closure'"}, "_O": {text: "`copy ctor closure'"},
	"_H": {text: "`vector ctor iterator'"}, "_I": {text: "`vector dtor iterator'"}, "_J": {text: "`vector vbase ctor iterator'"},
	"_L": {text: "`eh vector ctor iterator'"}, "_M": {text: "`eh vector dtor iterator'"}, "_N": {text: "`eh vector vbase ctor iterator'"},
}

func (p *parser) template() ownName {
	outer := p.seen
	p.seen = backReferences{}
	defer func() { p.seen = outer }()

	var name ownName
	if p.take("?") {
		name = p.specialName()
	} else {
		name.text = p.identifier()
	}
	var arguments []string
	for p.until("@") {
		// These mark an empty parameter pack, or the end of one.
		if !p.take("$S") && !p.take("$$V") && !p.take("$$$V") && !p.take("$$Z") {
			arguments = append(arguments, p.templateArgument())
		}
	}
	if !p.short {
		name.arguments = p.concat("<", p.join(arguments, ", "), ">")
	}
	return name
}

func (p *parser) templateArgument() string {
	// The value of an auto parameter comes after its type, and without its $.
	isValue := p.take("$M")
	if isValue {
		p.typ()
	} else if !strings.HasPrefix(p.rest, "$$") {
		isValue = p.take("$")
	}
	var t declarator
	switch {
	case isValue:
		return p.templateValue()
	case p.take("$$Y"):
		return p.typeName()
	case p.take("$$C"):
		t = p.qualifiedType()
	default:
		p.take("$$B") // comes before an array
		t = p.typ()
	}
	return t.left + t.right
}

func (p *parser) templateValue() string {
	switch p.next() {
	case '0':
		magnitude, negative := p.number()
		if negative {
			return "-" + strconv.FormatUint(magnitude, 10)
		}
		return strconv.FormatUint(magnitude, 10)
	case '1':
		return "&" + p.nested()
	case 'E':
		return p.nested()
	}
	p.fail()
	return ""
}
