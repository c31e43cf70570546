package convert

import (
	"bytes"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/names"
)

// This file recognises aliases by their names.

// areAliases reports whether the symbols at an address show that they name one function.
func areAliases(symbols []object.Symbol) bool {
	for i := 1; i < len(symbols); i++ {
		preferred, s := &symbols[0], &symbols[i]
		isMarker := s.Kind == object.Indirect || s.Kind == object.Label && s.Size == 0 && preferred.Size > 0
		if !isMarker && !areRelated(preferred.Name, s.Name) {
			return false
		}
	}
	return true
}

// areRelated recognises the ways in which compilers and C libraries name aliases.
func areRelated(a, b []byte) bool {
	a = bytes.TrimSuffix(a, []byte(".localalias"))
	b = bytes.TrimSuffix(b, []byte(".localalias"))
	switch {
	case bytes.Equal(a, b):
		return true
	case isMangled(a) || isMangled(b):
		return areVariants(a, b)
	default:
		return isReservedFormOf(a, b) || isReservedFormOf(b, a)
	}
}

// isReservedFormOf is true for __libc_malloc and malloc.
func isReservedFormOf(reserved, name []byte) bool {
	name = bytes.TrimLeft(name, "_")
	prefix, ok := bytes.CutSuffix(reserved, name)
	return ok && len(name) > 0 && bytes.HasPrefix(prefix, []byte("_")) && bytes.HasSuffix(prefix, []byte("_"))
}

// areVariants reports whether two different symbols are one constructor or
// destructor, for the complete object (C1, D1) and for a base (C2, D2).
func areVariants(a, b []byte) bool {
	if len(a) != len(b) {
		return false
	}
	i := 0
	for a[i] == b[i] {
		i++
	}
	if i == 0 || a[i-1] != 'C' && a[i-1] != 'D' || !bytes.Equal(a[i+1:], b[i+1:]) {
		return false
	}
	// The letter and the digit may be part of an identifier, as in getC1.
	return names.Demangle(string(a)) == names.Demangle(string(b))
}
