package msvc

import (
	"strconv"
	"strings"
)

// A declarator is a type, as the text on each side of the name that it would declare.
type declarator struct {
	left, right string
	isPointer   bool
	isArray     bool
	qualifiers  qualifiers // those that left ends with
}

// qualifiers is a set of const and volatile.
type qualifiers uint8

func (q qualifiers) String() string {
	return [...]string{"", " const", " volatile", " const volatile"}[q]
}

// with adds qualifiers that t may have already, as a pointer states its own twice.
func (t declarator) with(q qualifiers) declarator {
	added := (q &^ t.qualifiers).String()
	if strings.HasSuffix(t.left, "*") || strings.HasSuffix(t.left, "&") {
		added = strings.TrimPrefix(added, " ")
	}
	t.left += added
	t.qualifiers |= q
	return t
}

// spaced adds a space to text that a word cannot follow directly.
func spaced(text string) string {
	if text == "" || strings.ContainsRune("*&( ", rune(text[len(text)-1])) {
		return text
	}
	return text + " "
}

var builtIn = map[string]string{
	"C": "signed char", "D": "char", "E": "unsigned char", "F": "short", "G": "unsigned short", "H": "int",
	"I": "unsigned int", "J": "long", "K": "unsigned long", "M": "float", "N": "double", "O": "long double", "X": "void",
	"_J": "__int64", "_K": "unsigned __int64", "_L": "__int128", "_M": "unsigned __int128", "_N": "bool",
	"_P": "auto", "_T": "decltype(auto)", "_Q": "char8_t", "_S": "char16_t", "_U": "char32_t", "_W": "wchar_t",
}

func (p *parser) typ() declarator {
	switch {
	case p.take("$$T"):
		return declarator{left: "std::nullptr_t"}
	case p.take("$$Q"):
		return p.pointer("&&", 0)
	case p.take("$$A6"):
		return p.functionType(p.signature(false))
	case p.take("$$A8@@"):
		return p.functionType(p.signature(true))
	case p.take("W4"):
		return declarator{left: "enum " + p.typeName()}
	}
	from := p.rest
	switch code := p.next(); code {
	case 'T', 'U', 'V':
		return declarator{left: [...]string{"union ", "struct ", "class "}[code-'T'] + p.typeName()}
	case 'P', 'Q', 'R', 'S':
		return p.pointer("*", qualifiers(code-'P'))
	case 'A':
		return p.pointer("&", 0)
	case 'Y':
		return p.array()
	case '?': // a placeholder, such as <auto>
		name := p.identifier()
		p.expect("@")
		return declarator{left: name}
	case '_':
		p.next()
	}
	name, ok := builtIn[from[:len(from)-len(p.rest)]]
	if !ok {
		p.fail()
	}
	return declarator{left: name}
}

// qualifiers also reports whether they are those of a member, whose class comes next.
func (p *parser) qualifiers() (q qualifiers, isMember bool) {
	switch code := p.next(); {
	case 'A' <= code && code <= 'D':
		return qualifiers(code - 'A'), false
	case 'Q' <= code && code <= 'T':
		return qualifiers(code - 'Q'), true
	}
	p.fail()
	return 0, false
}

func (p *parser) plainQualifiers() qualifiers {
	q, isMember := p.qualifiers()
	if isMember {
		p.fail()
	}
	return q
}

func (p *parser) qualifiedType() declarator {
	q := p.plainQualifiers()
	return p.typ().with(q)
}

// pointerModifiers passes over __ptr64, which every pointer of a 64-bit program is.
func (p *parser) pointerModifiers() (restrict, unaligned string) {
	p.take("E")
	if p.take("I") {
		restrict = "__restrict"
	}
	if p.take("F") {
		unaligned = "__unaligned "
	}
	return restrict, unaligned
}

func (p *parser) pointer(sign string, own qualifiers) declarator {
	if p.take("6") {
		return p.functionPointer(p.signature(false), sign).with(own)
	}
	if p.take("8") {
		class := p.typeName()
		return p.functionPointer(p.signature(true), class+"::"+sign).with(own)
	}
	restrict, unaligned := p.pointerModifiers()
	q, isMember := p.qualifiers()
	if isMember {
		sign = p.typeName() + "::" + sign
	}
	target := p.typ().with(q)
	if target.isArray {
		sign, target.right = "("+sign, ")"+target.right
	}
	t := declarator{left: p.concat(spaced(target.left), unaligned, sign), right: target.right, isPointer: true}.with(own)
	if restrict != "" {
		t.left = spaced(t.left) + restrict
	}
	return t
}

func (p *parser) functionPointer(f signature, sign string) declarator {
	return declarator{
		left:      p.concat(f.beforeConvention(), "(", f.convention, " ", sign),
		right:     p.concat(")", f.parameters, f.result.right),
		isPointer: true,
	}
}

func (p *parser) functionType(f signature) declarator {
	return declarator{left: p.concat(f.beforeConvention(), f.convention), right: p.concat(f.parameters, f.result.right)}
}

func (p *parser) array() declarator {
	var bounds []string
	for rank, _ := p.number(); rank > 0 && !p.failed; rank-- {
		bound := ""
		if size, _ := p.number(); size > 0 {
			bound = strconv.FormatUint(size, 10)
		}
		bounds = append(bounds, bound)
	}
	var t declarator
	if p.take("$$C") {
		t = p.qualifiedType()
	} else {
		t = p.typ()
	}
	t.right = p.concat("[", p.join(bounds, "]["), "]", t.right)
	t.isPointer, t.isArray = false, true
	return t
}

// A signature is the type of a function.
type signature struct {
	result     declarator // empty for a constructor or destructor
	convention string
	parameters string // in parentheses, and then the qualifiers of this
}

func (f *signature) beforeConvention() string {
	if f.result.left == "" {
		return ""
	}
	return f.result.left + " "
}

var conventions = map[byte]string{
	'A': "__cdecl", 'C': "__pascal", 'E': "__thiscall", 'G': "__stdcall", 'I': "__fastcall", 'M': "__clrcall", 'Q': "__vectorcall",
}

func (p *parser) signature(hasThis bool) (f signature) {
	var ofThis string
	if hasThis {
		ofThis = p.thisQualifiers()
	}
	f.convention = conventions[p.next()]
	switch {
	case f.convention == "":
		p.fail()
	case p.take("@"):
	case p.take("?"):
		f.result = p.qualifiedType()
	default:
		f.result = p.typ()
	}
	parameters := p.parameters()
	exceptions := ""
	if p.take("_E") {
		exceptions = " noexcept"
	} else {
		p.expect("Z")
	}
	f.parameters = p.concat("(", parameters, ")", ofThis, exceptions)
	return f
}

func (p *parser) thisQualifiers() string {
	restrict, unaligned := p.pointerModifiers()
	reference := ""
	if p.take("G") {
		reference = "&"
	} else if p.take("H") {
		reference = "&&"
	}
	text := p.plainQualifiers().String()
	for _, word := range []string{restrict, unaligned, reference} {
		if word != "" {
			text += " " + strings.TrimSpace(word)
		}
	}
	return text
}

func (p *parser) parameters() string {
	if p.take("X") {
		return "void"
	}
	var list []string
	for p.until("@") {
		if p.take("Z") {
			list = append(list, "...")
			break
		}
		list = append(list, p.parameter())
	}
	return p.join(list, ", ")
}

func (p *parser) parameter() string {
	if index, ok := p.takeDigit(); ok {
		if index >= len(p.seen.types) {
			p.fail()
			return ""
		}
		return p.seen.types[index]
	}
	before := len(p.rest)
	t := p.typ()
	// A type of one letter is no longer than a reference to it.
	if before-len(p.rest) > 1 && len(p.seen.types) < mostReferences {
		p.seen.types = append(p.seen.types, t.left+t.right)
	}
	return t.left + t.right
}
