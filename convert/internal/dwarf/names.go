package dwarf

import (
	"bytes"
	"fmt"
)

// An Identity is what the DIEs linked from a function say about it.
type Identity struct {
	Linkage, Name []byte // either may be empty

	declaration Ref // the last DIE of the chain, whose parent gives the scope
}

// follow calls visit on e and then on each DIE that it completes, until visit
// returns false. It overwrites e.
func (e *DIE) follow(visit func() (bool, error)) error {
	for range MaxLinks {
		if more, err := visit(); !more || err != nil {
			return err
		}
		var link Attr
		switch {
		case e.Has(AttrAbstractOrigin):
			link = AttrAbstractOrigin
		case e.Has(AttrSpecification):
			link = AttrSpecification
		case e.Has(AttrSignature):
			link = AttrSignature
		default:
			return nil
		}
		ref, err := e.Ref(link)
		if err == nil {
			err = ref.Read(e)
		}
		if err != nil {
			return err
		}
	}
	return e.explain(fmt.Errorf("its references loop, or pass the limit of %d", MaxLinks))
}

// Identify finds the names of the function, call or scope at r. It stops at a
// linkage name, so Name is then set only if it came no later.
func (r Ref) Identify() (id Identity, err error) {
	var e DIE
	if err := r.Read(&e); err != nil {
		return id, err
	}
	err = e.follow(func() (more bool, err error) {
		id.declaration = Ref{e.Unit, e.Offset}
		if len(id.Name) == 0 {
			id.Name, err = e.String(AttrName)
			if err != nil {
				return false, err
			}
		}
		id.Linkage, err = e.String(AttrLinkageName)
		return len(id.Linkage) == 0, err
	})
	return id, err
}

// AppendName appends the linkage name, or else the name with its enclosing
// namespaces, classes and functions. The language is that of the unit which
// refers to the function, and counts where the function's own does not say.
func (id *Identity) AppendName(dst []byte, language Language) ([]byte, error) {
	if len(id.Linkage) > 0 {
		return append(dst, id.Linkage...), nil
	}
	if own := id.declaration.Unit.Language; own != 0 {
		language = own
	}
	// GCC names some clones by their mangled symbols.
	if len(id.Name) == 0 || !language.IsCPlusPlus() || bytes.HasPrefix(id.Name, []byte("_Z")) {
		return append(dst, id.Name...), nil
	}
	scopes, size := make([][]byte, 0, 8), len(id.Name)
	for depth, at := 0, id.declaration; ; depth++ {
		scope, ok, err := at.Scope()
		if err != nil {
			return dst, err
		}
		if !ok {
			break
		}
		var name []byte
		name, at, err = scope.scopeName()
		if err != nil {
			return dst, err
		}
		size += len(name)
		if depth == MaxDepth || size > MaxString {
			return dst, fmt.Errorf("the scopes around %#x loop, or pass the limits on depth and length", id.declaration.Offset)
		}
		if len(name) > 0 {
			scopes = append(scopes, name)
		}
	}
	for i := len(scopes) - 1; i >= 0; i-- {
		// A lambda's <lambda()> would read as template arguments.
		if name := scopes[i]; name[0] == '<' && name[len(name)-1] == '>' {
			dst = append(append(append(dst, '{'), name[1:len(name)-1]...), '}')
		} else {
			dst = append(dst, name...)
		}
		dst = append(dst, "::"...)
	}
	return append(dst, id.Name...), nil
}

// scopeName returns the name of a scope, and the DIE that declares it.
func (r Ref) scopeName() (name []byte, declaration Ref, err error) {
	var e DIE
	if err := r.Read(&e); err != nil {
		return nil, r, err
	}
	err = e.follow(func() (more bool, err error) {
		declaration = Ref{e.Unit, e.Offset}
		if len(name) == 0 {
			name, err = e.String(AttrName)
		}
		return true, err
	})
	return name, declaration, err
}

// A Decl is where something is declared: a line in one of a unit's files. The zero Decl is unknown.
type Decl struct {
	Unit       *Unit
	File, Line uint64
}

// Declared returns where the function at r is declared.
func (r Ref) Declared() (decl Decl, err error) {
	var e DIE
	if err := r.Read(&e); err != nil {
		return decl, err
	}
	// A definition repeats only what differs from its declaration.
	err = e.follow(func() (bool, error) {
		if decl.Unit == nil && e.Has(AttrDeclFile) {
			decl.Unit, decl.File = e.Unit, e.Uint(AttrDeclFile)
		}
		if decl.Line == 0 {
			decl.Line = e.Uint(AttrDeclLine)
		}
		return decl.Unit == nil || decl.Line == 0, nil
	})
	return decl, err
}
