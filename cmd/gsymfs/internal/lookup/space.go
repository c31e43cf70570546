package lookup

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// A Space is what addresses are in. Its methods are called from several goroutines at once.
type Space interface {
	// Lookup fills the answer for an address, and returns the address to print beside its frames.
	Lookup(address symbolizer.Address, answer *symbolizer.Answer) (printed uint64, err error)
	// BuildTime is [symbolizer.Info.Modified] for the binary that holds an address.
	BuildTime(address symbolizer.Address) time.Time
}

// A File is the Space of one binary.
type File struct {
	Binary *symbolizer.Binary
	Kind   symbolizer.Address // what the flags say of every address

	hasHinted atomic.Bool // which spares a batch of misses a warning for each
}

var errLooksLikeRunTime = errors.New("an address is far past the binary's end; for run-time ones, give --base or --pid")

// Lookup implements [Space].
func (f *File) Lookup(given symbolizer.Address, answer *symbolizer.Answer) (uint64, error) {
	address := f.Kind
	address.Value, address.Function, address.Size = given.Value, given.Function, given.Size
	resolved, err := f.Binary.Resolve(address)
	if err != nil {
		return 0, err
	}
	err = f.Binary.LookupInto(answer, resolved)
	if isPlainMiss(err) && !f.hasHinted.Load() && f.looksLikeRunTime(resolved) {
		f.hasHinted.Store(true)
		return 0, errLooksLikeRunTime
	}
	return addressAsAsked(address, resolved), err
}

func (f *File) looksLikeRunTime(address uint64) bool {
	// Zeroed data lies past what the headers list, and a loader moves a binary much further.
	const margin = 1 << 20
	info := f.Binary.Info()
	if !info.HasImageStart || f.Kind.Base != 0 || address < margin {
		return false
	}
	var end uint64
	for _, segment := range info.Segments {
		end = max(end, segment.Address+segment.Size)
	}
	for _, code := range info.Code {
		end = max(end, code.End)
	}
	return end != 0 && address-margin > end
}

// addressAsAsked returns the number that the user meant, before any step back into a call.
func addressAsAsked(address symbolizer.Address, resolved uint64) uint64 {
	switch {
	case address.Function == "":
		return address.Value
	case address.Caller:
		return resolved + 1
	}
	return resolved
}

// BuildTime implements [Space].
func (f *File) BuildTime(symbolizer.Address) time.Time { return f.Binary.Info().Modified() }

// Memory is a [symbolizer.AddressSpace] or a [symbolizer.Core].
type Memory interface {
	LookupInto(context.Context, *symbolizer.Answer, symbolizer.Address) error
	Open(context.Context, symbolizer.Address) (*symbolizer.Binary, uint64, error)
}

// A Process is the Space of run-time addresses.
type Process struct {
	Context context.Context
	Memory  Memory
	Caller  bool // every address is a return address
}

// Lookup implements [Space].
func (p *Process) Lookup(address symbolizer.Address, answer *symbolizer.Answer) (uint64, error) {
	address.Caller = p.Caller
	return address.Value, p.Memory.LookupInto(p.Context, answer, address)
}

// BuildTime implements [Space].
func (p *Process) BuildTime(address symbolizer.Address) time.Time {
	address.Caller = p.Caller
	b, _, err := p.Memory.Open(p.Context, address)
	if err != nil {
		return time.Time{}
	}
	defer b.Close()
	return b.Info().Modified()
}
