package object

import (
	"bytes"
	"debug/pe"
	"fmt"
	"slices"
	"sort"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/internal/span"
)

// exports returns the symbols that the file exports by name. Most of a library's functions are not
// among them, so none may reach to the next: each has the size that the exception table or its code shows.
func (p *peFile) exports() ([]Symbol, error) {
	symbols, err := p.readExports()
	if len(symbols) == 0 {
		return nil, err
	}
	functions := p.FunctionRanges()
	limits := make([]uint64, 0, len(symbols)+len(functions)+len(p.Code))
	for _, s := range symbols {
		limits = append(limits, s.Address)
	}
	for _, r := range functions {
		limits = append(limits, r.Start)
	}
	for _, s := range p.Code {
		limits = append(limits, s.End)
	}
	slices.Sort(limits)

	code := machine.NewCode(p.Arch, p.CodeAt)
	sizes := map[uint64]uint64{} // folding can give thousands of names one address
	for i, s := range symbols {
		if s.Kind == Function && sizes[s.Address] == 0 {
			next, _ := slices.BinarySearch(limits, s.Address+1)
			sizes[s.Address] = endOf(gsym.Range{Start: s.Address, End: limits[next]}, functions, code) - s.Address
		}
		symbols[i].Size = sizes[s.Address]
	}
	return symbols, err
}

func (p *peFile) readExports() (symbols []Symbol, err error) {
	const countAt, longestName = 20, 4096
	directory := p.directories[pe.IMAGE_DIRECTORY_ENTRY_EXPORT]
	if directory.Size == 0 || p.DebugOnly {
		return nil, nil
	}
	c := p.at(directory.VirtualAddress)
	c.Seek(countAt)
	addressCount, nameCount := uint64(c.U32()), uint64(c.U32())
	addresses, names, ordinals := p.at(c.U32()), p.at(c.U32()), p.at(c.U32())
	addresses.Limit(4 * addressCount)
	code := span.Set(p.CodeRanges())
	for range names.Count(nameCount, 4) {
		name := p.at(names.U32())
		name.Limit(min(longestName, uint64(name.Len())))
		entry := addresses
		entry.Skip(4 * uint64(ordinals.U16()))
		relative := entry.U32()
		s := Symbol{Name: p.exportName(name.CString()), Address: p.base + uint64(relative), Kind: Data}
		// In place of an address, a forwarder has the name of another library's function.
		isForwarder := relative-directory.VirtualAddress < directory.Size
		if isForwarder || len(s.Name) == 0 || entry.Err() != nil || ordinals.Err() != nil {
			continue
		}
		if code.Contains(s.Address &^ p.ModeBit()) {
			s.Kind = Function
			s.Address &^= p.ModeBit()
		}
		symbols = append(symbols, s)
	}
	for _, err := range []error{c.Err(), addresses.Err(), names.Err(), ordinals.Err()} {
		if err != nil {
			return symbols, fmt.Errorf("the export table is damaged: %w", err)
		}
	}
	return symbols, nil
}

// exportName drops the underscore of _f@8. Linkers have dropped that of a cdecl function, and MinGW's this one too.
func (p *peFile) exportName(name []byte) []byte {
	if bytes.IndexByte(name, '@') > 0 && !bytes.HasPrefix(name, []byte("_Z")) {
		return p.withoutPrefix(name)
	}
	return name
}

// endOf returns where the function that starts some room is sure to reach.
func endOf(room gsym.Range, functions []gsym.Range, code *machine.Code) uint64 {
	next := sort.Search(len(functions), func(i int) bool { return functions[i].Start > room.Start })
	if next > 0 && functions[next-1].Contains(room.Start) {
		return min(functions[next-1].End, room.End)
	}
	return max(sweep(room, code), room.Start+1)
}

// sweep follows a function's instructions in order. Where control does not flow on, it
// goes on only if a conditional branch leads to what is next: a jump may be a tail call.
func sweep(room gsym.Range, code *machine.Code) (end uint64) {
	targets := map[uint64]bool{}
	end = room.Start
	flows, afterCall := true, false
	for at := room.Start; at < room.End; {
		in, ok := code.At(at)
		if !ok || in.End > room.End {
			break
		}
		at = in.End
		isPadding := in.Kind == machine.Nop || in.Kind == machine.Trap
		// A call that never returns is followed by padding, or at once by a function, which may start with a push.
		if afterCall && (isPadding || in.Kind == machine.Push && in.Start%usualAlignment == 0) {
			flows = false
		}
		flows = flows || targets[in.Start]
		afterCall = in.Kind == machine.Call
		if !flows && isPadding {
			continue
		}
		if !flows {
			break
		}
		if in.Kind == machine.Branch {
			targets[in.Target] = true
		}
		end = in.End
		flows = in.Kind != machine.Return && in.Kind != machine.Jump && in.Kind != machine.Trap
	}
	return end
}

// usualAlignment is that of functions on x86.
const usualAlignment = 16
