package msvc

import (
	"slices"
	"strconv"
	"strings"
)

// A symbol is a declaration, in the parts that it is written in.
type symbol struct {
	before     string // its access and type
	name       string
	parameters string
	after      string // the rest of its type
	isThunk    bool
}

// nested reads a symbol inside another, which is spelled in full.
func (p *parser) nested() string {
	s := p.symbol()
	if p.short {
		return s.name
	}
	return p.concat(s.before, s.name, s.parameters, s.after)
}

func (p *parser) symbol() symbol {
	p.expect("?")
	if p.failed {
		return symbol{}
	}
	own := p.ownName()
	if own.kind == initializer && strings.HasPrefix(p.rest, "?") { // of a static member, which is given in full
		own = ownName{text: p.concat(own.text, "`", p.nested(), "''")}
		p.expect("@")
	}
	scopes := p.scopes()
	var s symbol
	var result declarator
	if storage, isVariable := p.takeDigit(); isVariable {
		s = p.variable(storage)
	} else {
		s, result = p.function()
	}

	name, class := own.text, ""
	if len(scopes) > 0 {
		class = scopes[len(scopes)-1]
	}
	switch own.kind {
	case plain:
	case structor:
		name += class
		if class == "" {
			p.fail()
		}
	case conversion:
		name = p.concat(name, own.arguments, " ", result.left, result.right)
		own.arguments = ""
		if result.left == "" {
			p.fail()
		}
	case initializer:
		scopes, name = nil, p.concat(name, "'", p.join(scopes, "::"), "''")
	}
	s.name = p.join(append(scopes, name+own.arguments+s.name), "::")
	return s
}

func (p *parser) variable(storage int) symbol {
	const externC = 9 // a function whose type is not stated
	accesses := []string{"private: static ", "protected: static ", "public: static ", "", ""}
	if storage == externC {
		return symbol{before: `extern "C" `}
	}
	if storage >= len(accesses) {
		p.fail()
		return symbol{}
	}
	t := p.typ()
	p.pointerModifiers()
	qualifiers, isMember := p.qualifiers()
	if isMember {
		p.typeName()
	}
	if !t.isPointer { // there they repeat those of what it points to
		t = t.with(qualifiers)
	}
	return symbol{before: accesses[storage] + spaced(t.left), after: t.right}
}

// function returns a symbol whose name is only what a thunk adds to it.
func (p *parser) function() (s symbol, result declarator) {
	const static, virtual, thunk = 1, 2, 3
	accesses := []string{"private: ", "protected: ", "public: ", ""}
	linkage := ""
	if p.take("$$J0") {
		linkage = `extern "C" `
	}
	// Each letter has a twin for far calls.
	var access, kind int
	if p.take("$") {
		access, kind = int(p.next()-'0')/2, thunk
		s.name = "`vtordisp{" + p.offset() + ", " + p.offset() + "}'"
	} else {
		letter := int(p.next() - 'A')
		access, kind = letter/8, letter%8/2
		if kind == thunk {
			s.name = "`adjustor{" + p.offset() + "}'"
		}
	}
	isMember := access < len(accesses)-1
	if access >= len(accesses) || !isMember && kind != 0 {
		p.fail()
		return symbol{}, declarator{}
	}
	f := p.signature(isMember && kind != static)
	modifiers := [...]string{static: "static ", virtual: "virtual ", thunk: "virtual "}
	s.before = p.concat(accesses[access], modifiers[kind], linkage, f.beforeConvention(), f.convention, " ")
	s.parameters, s.after = f.parameters, f.result.right
	s.isThunk = kind == thunk
	return s, f.result
}

// offset reads a number of 32 bits, which may be negative in either way.
func (p *parser) offset() string {
	magnitude, negative := p.number()
	if negative {
		magnitude = -magnitude
	}
	return strconv.Itoa(int(int32(magnitude)))
}

// scopes reads the scopes around a name, and returns them with the outermost first.
func (p *parser) scopes() (scopes []string) {
	for p.until("@") {
		scopes = append(scopes, p.scope())
	}
	slices.Reverse(scopes)
	return scopes
}
