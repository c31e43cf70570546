package dwarf

import (
	"bytes"
	"fmt"
)

// An Identity is what the entries linked from a function say about it.
type Identity struct {
	Linkage, Name []byte // either may be empty

	declaration Ref // the last entry of the chain, whose place gives the scope
}

// follow calls visit on e and then on each entry that it completes, until visit
// returns false. It overwrites e.
func (e *Entry) follow(visit func() (bool, error)) error {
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
	var e Entry
	if err := r.Read(&e); err != nil {
		return id, err
	}
	err = e.follow(func() (more bool, err error) {
		id.declaration = Ref{e.Unit, e.Offset}
		if len(id.Name) == 0 {
			if id.Name, err = e.String(AttrName); err != nil {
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
		if name, at, err = scope.scopeName(); err != nil {
			return dst, err
		}
		if size += len(name); depth == MaxDepth || size > MaxString {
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

// scopeName returns the name of a scope, and the entry that declares it.
func (r Ref) scopeName() (name []byte, declaration Ref, err error) {
	var e Entry
	if err := r.Read(&e); err != nil {
		return nil, r, err
	}
	err = e.follow(func() (more bool, err error) {
		if declaration = (Ref{e.Unit, e.Offset}); len(name) == 0 {
			name, err = e.String(AttrName)
		}
		return true, err
	})
	return name, declaration, err
}

// A Place is a line in one of a unit's files. The zero Place is unknown.
type Place struct {
	Unit       *Unit
	File, Line uint64
}

// Declared returns where the function at r is declared.
func (r Ref) Declared() (place Place, err error) {
	var e Entry
	if err := r.Read(&e); err != nil {
		return place, err
	}
	// A definition repeats only what differs from its declaration.
	err = e.follow(func() (bool, error) {
		if place.Unit == nil && e.Has(AttrDeclFile) {
			place.Unit, place.File = e.Unit, e.Uint(AttrDeclFile)
		}
		if place.Line == 0 {
			place.Line = e.Uint(AttrDeclLine)
		}
		return place.Unit == nil || place.Line == 0, nil
	})
	return place, err
}
