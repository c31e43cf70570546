// Package address parses the ways in which people write a place in a binary.
package address

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ErrSyntax means that some text is not an address.
var ErrSyntax = errors.New("not an address")

// A Spec is an address, or an offset into a named function.
type Spec struct {
	Function string // empty for an address
	Value    uint64 // the address or the offset
	Size     uint64 // the function's, as the kernel prints it; 0 if not given
}

// Hex parses a number in hex, with or without 0x, in either case.
func Hex(text string) (uint64, bool) {
	if len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x' {
		text = text[2:]
	}
	v, err := strconv.ParseUint(text, 16, 64)
	return v, err == nil
}

// Parse reads "4010a0", "main+0x1a" or "main+0x1a/0x40". It splits at the last
// plus sign, since operator+ is a name.
func Parse(text string) (Spec, error) {
	var spec Spec
	number, ok := text, true
	if plus := strings.LastIndexByte(text, '+'); plus > 0 {
		spec.Function = text[:plus]
		var size string
		var sized bool
		if number, size, sized = strings.Cut(text[plus+1:], "/"); sized {
			spec.Size, ok = Hex(size)
		}
	}
	value, isHex := Hex(number)
	if !ok || !isHex {
		return Spec{}, fmt.Errorf("%q is %w: write it in hex, as 0x4010a0, or as main+0x1a", text, ErrSyntax)
	}
	spec.Value = value
	return spec, nil
}

// Append appends an address as gsymfs prints it.
func Append(dst []byte, address uint64) []byte {
	return strconv.AppendUint(append(dst, "0x"...), address, 16)
}
