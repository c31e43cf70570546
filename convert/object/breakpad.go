package object

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"strings"

	"github.com/gsymfs/gsymfs/convert/internal/breakpad"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// breakpadArches has the processors that symbol files name otherwise than we do.
var breakpadArches = map[string]string{
	"x86": "i386", "amd64": "x86_64", "aarch64": "arm64", "mips64": "mips", "s390x": "s390",
	"riscv32": "riscv", "riscv64": "riscv", "loongarch64": "loongarch", "sparcv9": "sparc64",
}

func isBreakpad(data []byte) bool { return breakpad.HasMagic(data) }

// A breakpadFile has only records, and no headers that say where its code is.
type breakpadFile struct{}

func (breakpadFile) symbols(*Program) ([]Symbol, error) { return nil, nil }
func (breakpadFile) starts() []uint64                   { return nil }
func (breakpadFile) memory() Memory                     { return Memory{} }

func (f *File) readBreakpad() error {
	module, err := breakpad.ReadModule(f.data)
	if err != nil {
		return err
	}
	arch := strings.ToLower(module.Arch)
	f.container = breakpadFile{}
	f.Order = binary.LittleEndian // nothing in the file has an order
	f.Arch = cmp.Or(breakpadArches[arch], arch)
	f.AddressSize = breakpadAddressSize(arch)
	f.ID, f.Age = ID(module.ID), module.Age
	f.DebugOnly = true
	f.HasImageStart = true // its addresses count from there
	return nil
}

func breakpadAddressSize(arch string) int {
	switch arch {
	case "x86", "i386", "arm", "armv6", "armv7", "armv7s", "armv7k", "arm64_32", "mips", "ppc", "riscv32", "sparc":
		return 4
	}
	return 8
}

// BreakpadText returns a view of the whole of a Breakpad file.
func (f *File) BreakpadText() []byte { return f.data }

// BreakpadBase returns the link-time address from which the addresses in the file's Breakpad
// symbols count. In ELF that is the first loadable segment itself, and not the start of its page.
func (f *File) BreakpadBase() uint64 {
	if e, isELF := f.container.(*elfFile); isELF {
		for _, p := range e.headers.Progs {
			if p.Type == elf.PT_LOAD {
				return p.Vaddr
			}
		}
	}
	return f.ImageStart
}

// SOName returns the name by which programs ask for an ELF library, which is also its name in a
// store of Breakpad files. It returns "" for any other file.
func (f *File) SOName() string {
	e, isELF := f.container.(*elfFile)
	if !isELF {
		return ""
	}
	for i, s := range e.ofType(elf.SHT_DYNAMIC) {
		for c := cursor.New(e.contents[i], e.Order); c.Len() > 0; {
			tag, value := elf.DynTag(c.Uint(e.AddressSize)), c.Uint(e.AddressSize)
			if tag == elf.DT_SONAME && uint64(s.Link) < uint64(len(e.contents)) {
				return string(cString(e.contents[s.Link], value))
			}
		}
	}
	return ""
}
