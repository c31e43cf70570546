package object

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
)

// A stub is a piece of the procedure linkage table, and the word that it jumps through.
type stub struct {
	address, size, slot uint64
}

// appendStubs adds a symbol such as puts@plt for each stub. The order of stubs
// differs between linkers, so each is decoded to find its relocation.
func (e *elfFile) appendStubs(symbols []Symbol) []Symbol {
	var stubs []stub
	for i, s := range e.headers.Sections {
		if !isCode(s) || e.Relocatable || s.Name != ".iplt" && !strings.HasPrefix(s.Name, ".plt") {
			continue
		}
		switch e.headers.Machine {
		case elf.EM_X86_64:
			stubs = e.appendAMD64Stubs(stubs, s, e.contents[i])
		case elf.EM_AARCH64:
			stubs = appendARM64Stubs(stubs, s.Addr, e.contents[i])
		default:
		}
	}
	if len(stubs) == 0 {
		return symbols
	}
	targets := e.slotNames(stubs, symbols)
	for _, s := range stubs {
		if name := targets[s.slot]; len(name) > 0 {
			symbols = append(symbols, Symbol{Name: slices.Concat(name, []byte("@plt")), Address: s.address, Size: s.size})
		}
	}
	return symbols
}

// slotNames returns the name of the function that fills each stub's slot.
func (e *elfFile) slotNames(stubs []stub, symbols []Symbol) map[uint64][]byte {
	names := make(map[uint64][]byte, len(stubs))
	for _, s := range stubs {
		names[s.slot] = nil
	}
	resolvers := map[uint64][]byte{}
	for _, s := range symbols {
		if s.Kind != Indirect {
			continue
		}
		if old := resolvers[s.Address]; old == nil || len(s.Name) < len(old) {
			resolvers[s.Address] = s.Name
		}
	}
	for r, table := range e.dynamicRelocations() {
		if _, used := names[r.offset]; !used {
			continue
		}
		if r.symbol == 0 {
			names[r.offset] = resolvers[e.wrap(uint64(r.addend))]
		} else if table.has(r.symbol) {
			names[r.offset] = cString(table.strings, uint64(table.at(int(r.symbol)).name))
		}
	}
	return names
}

func (e *elfFile) appendAMD64Stubs(stubs []stub, s *elf.Section, code []byte) []stub {
	const endbr64, bnd, jump, push = "\xf3\x0f\x1e\xfa", "\xf2", "\xff\x25", "\x68"
	// GNU ld packs stubs that need no lazy binding into 8 bytes: the jump and a nop.
	size := 16
	if len(code) >= 8 && (string(code[6:8]) == "\x66\x90" || code[0] == bnd[0]) {
		size = 8
	}
	var lazy []byte
	if parts := e.sections[".rela.plt"]; len(parts) == 1 && e.AddressSize == 8 {
		lazy = parts[0].stored
	}
	for at := 0; at+size <= len(code); at += size {
		found := stub{address: s.Addr + uint64(at), size: uint64(size)}
		rest := bytes.TrimPrefix(bytes.TrimPrefix(code[at:at+size], []byte(endbr64)), []byte(bnd))
		switch {
		case len(rest) >= 6 && string(rest[:2]) == jump:
			next := found.address + uint64(size-len(rest)+6)
			found.slot = next + uint64(int32(binary.LittleEndian.Uint32(rest[2:])))
		case len(rest) >= 5 && string(rest[:1]) == push: // the lazy half of a stub in .plt.sec
			if at := uint64(binary.LittleEndian.Uint32(rest[1:])) * 24; at+8 <= uint64(len(lazy)) {
				found.slot = binary.LittleEndian.Uint64(lazy[at:])
			}
		default:
			continue
		}
		stubs = append(stubs, found)
	}
	return stubs
}

// appendARM64Stubs looks for "adrp x16, page; ldr x17, [x16, offset]; ...; br x17".
func appendARM64Stubs(stubs []stub, address uint64, code []byte) []stub {
	const btiC, branch, nop = 0xd503245f, 0xd61f0220, 0xd503201f
	word := func(at int) uint32 {
		if at < 0 || at+4 > len(code) {
			return 0
		}
		return binary.LittleEndian.Uint32(code[at:])
	}
	for at := 0; at+16 <= len(code); at += 4 {
		adrp, ldr := word(at), word(at+4)
		if adrp&0x9f00001f != 0x90000010 || ldr&0xffc003ff != 0xf9400211 {
			continue
		}
		pages := int64(int32((adrp>>5&0x7ffff<<2|adrp>>29&3)<<11) >> 11)
		slot := (address+uint64(at))&^0xfff + uint64(pages<<12) + uint64(ldr>>10&0xfff)*8
		start, end := at, at+16
		if word(at-4) == btiC {
			start -= 4
		}
		for end-start < 24 && (word(end) == branch || word(end) == nop) {
			end += 4
		}
		stubs = append(stubs, stub{address + uint64(start), uint64(end - start), slot})
	}
	return stubs
}
