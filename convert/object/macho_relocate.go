package object

import (
	"debug/macho"
	"fmt"
	"slices"
)

// relocator returns what relocates a debug section of an object file, or nil if that is right as it is stored.
//
// The sections of such a file have addresses of their own. A field that refers to a section holds
// the address already, and LLVM writes no other kind. One that refers to a symbol holds only the addend.
func (m *machoFile) relocator(s *macho.Section) func(contents []byte) error {
	refersToSymbol := func(r macho.Reloc) bool { return r.Extern }
	if !m.Relocatable || s.Seg != "__DWARF" || !slices.ContainsFunc(s.Relocs, refersToSymbol) {
		return nil
	}
	return func(contents []byte) error {
		symbols := m.rawSymbols()
		for _, r := range s.Relocs {
			f, known := m.fixupOf(r)
			switch {
			case !r.Extern:
				continue
			case !known:
				return fmt.Errorf("unknown relocation type %d of %s at offset %#x", r.Type, m.Arch, r.Addr)
			case uint64(r.Value) >= uint64(len(symbols)) || uint64(r.Addr)+uint64(f.bits/8) > uint64(len(contents)):
				return fmt.Errorf("the relocation at offset %#x is out of bounds", r.Addr)
			}
			m.apply(f, contents[r.Addr:], symbols[r.Value].Value)
		}
		return nil
	}
}

func (m *machoFile) fixupOf(r macho.Reloc) (f fixup, known bool) {
	const absolute = 0 // on every processor
	switch cpu := m.headers.Cpu; {
	case r.Type == absolute:
		return fixup{add, 8 << r.Len}, !r.Pcrel
	case cpu == macho.CpuAmd64 && macho.RelocTypeX86_64(r.Type) == macho.X86_64_RELOC_SUBTRACTOR,
		cpu == macho.CpuArm64 && macho.RelocTypeARM64(r.Type) == macho.ARM64_RELOC_SUBTRACTOR:
		return fixup{subtract, 8 << r.Len}, true
	}
	return fixup{}, false
}
