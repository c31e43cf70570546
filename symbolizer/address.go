package symbolizer

import (
	"fmt"
	"math/bits"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/internal/names"
)

// An Address is a place in a binary, in any of the ways in which tools give one.
// With only Value set, it is a link-time address.
type Address struct {
	Value uint64

	// At most one of these four says what Value counts from.
	Function   string   // the start of a function: any of its symbols, or its listed name
	FileOffset bool     // the start of the file
	Relative   bool     // the image's start, as an RVA or "module + offset" does
	Mapping    *Mapping // the start of a process's memory, which has the binary here

	// Base is where the image's start was loaded. It makes a Relative address a run-time one.
	Base uint64
	// Size, if not 0, is the Function's as the Linux kernel prints it. It
	// tells apart the functions of one name, and those of another build.
	Size uint64
	// Caller says that this is a return address, so that the call is the byte before it.
	Caller bool
}

// Resolve returns the link-time address to look up for an address of any kind.
func (b *Binary) Resolve(a Address) (uint64, error) {
	switch {
	case b.isClosed():
		return 0, ErrClosed
	case a.Function != "" && a.FileOffset:
		return 0, fmt.Errorf("%w: an offset into the file names no function", ErrSyntax)
	case a.Function != "" && a.Relative:
		return 0, fmt.Errorf("%w: a relative address names no function", ErrSyntax)
	case a.Function != "" && a.Mapping != nil:
		return 0, errFunctionAtRunTime
	case a.Function != "":
		return b.resolveInFunction(a)
	}
	headers, err := b.info.headersFor(a)
	if err != nil {
		return 0, err
	}
	return a.In(headers)
}

// In is [Binary.Resolve] given only the binary's headers, which is enough for an address that names no function.
func (a Address) In(binary *object.Description) (uint64, error) {
	switch {
	case a.Function != "":
		return 0, fmt.Errorf("%w: headers name no function", ErrSyntax)
	case a.FileOffset && len(binary.Segments) == 0:
		return 0, whyNoSegments(binary)
	case a.Relative && !binary.HasImageStart:
		return 0, whyNoImageStart(binary)
	case a.Caller && a.Value == 0:
		return 0, ErrNotFound
	case a.Mapping != nil:
		return a.Mapping.Address(binary, a.code())
	case a.FileOffset:
		return addressOfOffset(binary, a.code())
	case a.Relative:
		return addressInImage(binary, a.code(), a.Base)
	}
	return a.code(), nil
}

func addressInImage(binary *object.Description, value, base uint64) (uint64, error) {
	address, carry := bits.Add64(binary.ImageStart, value-base, 0)
	if value < base || carry != 0 {
		return 0, ErrNotFound
	}
	return address, nil
}

var errFunctionAtRunTime = fmt.Errorf("%w: a run-time address names no function", ErrSyntax)

// code returns the value that leads to the instruction itself. For an offset of 0
// into a function it wraps, and so still leads to the byte before.
func (a *Address) code() uint64 { return machine.Within(a.Value, a.Caller) }

func (b *Binary) resolveInFunction(a Address) (uint64, error) {
	m, err := b.use()
	if err != nil {
		return 0, err
	}
	found, err := m.Candidates(a.Function)
	if err != nil {
		return 0, err
	}
	function, err := b.choose(m, found, a.Function, a.Size)
	if err != nil {
		return 0, err
	}
	// A call can be a function's last instruction, and then returns to its end.
	if a.Value > function.Size() || a.Value == function.Size() && !a.Caller {
		return 0, because(ErrNotFound, "%s is only %#x bytes long", names.Text(a.Function), function.Size())
	}
	return function.Start + a.code(), nil
}

// KernelFunction returns the function that the Linux kernel prints as "symbol+0x0/size".
// It ends where the kernel takes it to, which is at the next symbol.
func (b *Binary) KernelFunction(symbol string, size uint64) (gsym.Range, error) {
	m, err := b.use()
	if err != nil {
		return gsym.Range{}, err
	}
	found, err := m.Symbols(symbol)
	if err != nil {
		return gsym.Range{}, err
	}
	return b.choose(m, found, symbol, size)
}

func whyNoSegments(binary *object.Description) error {
	what := "a .gsym file"
	switch {
	case binary.Format.IsSymbolFile():
		what = "a symbol file"
	case binary.DebugOnly:
		what = "a debug-only file"
	case binary.Relocatable:
		what = "a relocatable file"
	}
	return fmt.Errorf("%w, because %s lacks the segments of the loadable binary", ErrNoSegments, what)
}

func whyNoImageStart(binary *object.Description) error {
	why := "the file has no loadable segment"
	if binary.Relocatable {
		why = "a relocatable file is not loaded as one image"
	} else if binary.Arch == "" {
		why = "a .gsym file does not say where the image starts"
	}
	return fmt.Errorf("%w, because %s", ErrNoImageStart, why)
}
