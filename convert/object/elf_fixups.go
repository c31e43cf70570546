package object

import "debug/elf"

// A fixup is what a kind of relocation does: it combines the symbol's value
// plus the addend with a field of the section.
type fixup struct {
	operation operation
	bits      int // the field's width, or leb
}

// leb is the width of a ULEB128 field, which keeps the length that it has.
const leb = 0

type operation uint8

const (
	ignore operation = iota
	set
	add
	subtract
)

var (
	set32, set64 = fixup{set, 32}, fixup{set, 64}
	// threadLocal is an offset that is found only in the location of a variable.
	threadLocal = fixup{operation: ignore}
	// marker is a note to a linker that shortens code. Until then the field is right as it is.
	marker = fixup{operation: ignore}
)

// machineCSKY is EM_CSKY, which debug/elf lacks.
const machineCSKY elf.Machine = 252

// fixups holds the relocations that compilers use in debug sections, from each
// processor's ABI. Any other costs its section, since to skip it could give a wrong line.
var fixups = map[elf.Machine]map[uint32]fixup{
	elf.EM_X86_64: kinds(map[elf.R_X86_64]fixup{
		elf.R_X86_64_64: set64, elf.R_X86_64_32: set32, elf.R_X86_64_32S: set32,
		elf.R_X86_64_DTPOFF32: threadLocal, elf.R_X86_64_DTPOFF64: threadLocal,
	}),
	elf.EM_386: kinds(map[elf.R_386]fixup{elf.R_386_32: set32, elf.R_386_TLS_LDO_32: threadLocal}),
	elf.EM_AARCH64: kinds(map[elf.R_AARCH64]fixup{
		elf.R_AARCH64_ABS64: set64, elf.R_AARCH64_ABS32: set32, elf.R_AARCH64_P32_ABS32: set32,
		elf.R_AARCH64_TLS_DTPREL64: threadLocal,
	}),
	elf.EM_ARM: kinds(map[elf.R_ARM]fixup{elf.R_ARM_ABS32: set32, elf.R_ARM_TLS_LDO32: threadLocal}),
	elf.EM_PPC: kinds(map[elf.R_PPC]fixup{elf.R_PPC_ADDR32: set32, elf.R_PPC_UADDR32: set32, elf.R_PPC_DTPREL32: threadLocal}),
	elf.EM_PPC64: kinds(map[elf.R_PPC64]fixup{
		elf.R_PPC64_ADDR64: set64, elf.R_PPC64_ADDR32: set32, elf.R_PPC64_UADDR64: set64, elf.R_PPC64_UADDR32: set32,
		elf.R_PPC64_DTPREL64: threadLocal,
		elf.R_PPC64_TOC:      {operation: ignore}, // the second word of a function descriptor
	}),
	elf.EM_S390: kinds(map[elf.R_390]fixup{
		elf.R_390_64: set64, elf.R_390_32: set32, elf.R_390_TLS_LDO32: threadLocal, elf.R_390_TLS_LDO64: threadLocal,
	}),
	elf.EM_MIPS: kinds(map[elf.R_MIPS]fixup{
		elf.R_MIPS_64: set64, elf.R_MIPS_32: set32, elf.R_MIPS_TLS_DTPREL32: threadLocal, elf.R_MIPS_TLS_DTPREL64: threadLocal,
	}),
	elf.EM_SPARC: sparcFixups, elf.EM_SPARC32PLUS: sparcFixups, elf.EM_SPARCV9: sparcFixups,

	// The linkers of these two shorten code, so every distance is left as a pair of relocations.
	elf.EM_RISCV: kinds(map[elf.R_RISCV]fixup{
		elf.R_RISCV_64: set64, elf.R_RISCV_32: set32,
		elf.R_RISCV_SET6: {set, 6}, elf.R_RISCV_SET8: {set, 8}, elf.R_RISCV_SET16: {set, 16}, elf.R_RISCV_SET32: set32,
		elf.R_RISCV_ADD8: {add, 8}, elf.R_RISCV_ADD16: {add, 16}, elf.R_RISCV_ADD32: {add, 32}, elf.R_RISCV_ADD64: {add, 64},
		elf.R_RISCV_SUB6: {subtract, 6}, elf.R_RISCV_SUB8: {subtract, 8}, elf.R_RISCV_SUB16: {subtract, 16},
		elf.R_RISCV_SUB32: {subtract, 32}, elf.R_RISCV_SUB64: {subtract, 64},
		60:                {set, leb},      // R_RISCV_SET_ULEB128
		61:                {subtract, leb}, // R_RISCV_SUB_ULEB128
		elf.R_RISCV_RELAX: marker, elf.R_RISCV_TLS_DTPREL32: threadLocal, elf.R_RISCV_TLS_DTPREL64: threadLocal,
	}),
	elf.EM_LOONGARCH: kinds(map[elf.R_LARCH]fixup{
		elf.R_LARCH_64: set64, elf.R_LARCH_32: set32,
		elf.R_LARCH_ADD6: {add, 6}, elf.R_LARCH_SUB6: {subtract, 6},
		elf.R_LARCH_ADD8: {add, 8}, elf.R_LARCH_SUB8: {subtract, 8},
		elf.R_LARCH_ADD16: {add, 16}, elf.R_LARCH_SUB16: {subtract, 16},
		elf.R_LARCH_ADD32: {add, 32}, elf.R_LARCH_SUB32: {subtract, 32},
		elf.R_LARCH_ADD64: {add, 64}, elf.R_LARCH_SUB64: {subtract, 64},
		elf.R_LARCH_ADD_ULEB128: {add, leb}, elf.R_LARCH_SUB_ULEB128: {subtract, leb},
		elf.R_LARCH_RELAX: marker, elf.R_LARCH_TLS_DTPREL32: threadLocal, elf.R_LARCH_TLS_DTPREL64: threadLocal,
	}),

	// These two keep an addend in the field, although their tables are RELA.
	elf.EM_SH: {
		1:   {add, 32},   // R_SH_DIR32
		146: threadLocal, // R_SH_TLS_LDO_32
	},
	elf.EM_XTENSA: {
		1:  {add, 32},                      // R_XTENSA_32
		17: marker, 18: marker, 19: marker, // R_XTENSA_DIFF8, 16 and 32
		57: marker, 58: marker, 59: marker, // R_XTENSA_PDIFF8, 16 and 32
		60: marker, 61: marker, 62: marker, // R_XTENSA_NDIFF8, 16 and 32
		52: threadLocal, // R_XTENSA_TLS_DTPOFF
	},

	elf.EM_68K: {
		1:  set32,       // R_68K_32
		31: threadLocal, // R_68K_TLS_LDO32
	},
	elf.EM_ALPHA: {
		1:  set32,       // R_ALPHA_REFLONG
		2:  set64,       // R_ALPHA_REFQUAD
		33: threadLocal, // R_ALPHA_DTPREL64
	},
	elf.EM_ALTERA_NIOS2: {
		12: set32,       // R_NIOS2_BFD_RELOC_32
		34: threadLocal, // R_NIOS2_TLS_DTPREL
	},
	elf.EM_ARC_COMPACT: arcFixups, elf.EM_ARC_COMPACT2: arcFixups,
	elf.EM_BPF: {
		2: set64, // R_BPF_64_ABS64
		3: set32, // R_BPF_64_ABS32
	},
	machineCSKY: {
		1:  set32,       // R_CKCORE_ADDR32
		55: threadLocal, // R_CKCORE_TLS_LDO32
	},
	elf.EM_IA_64: {
		0x25: set32,       // R_IA64_DIR32LSB
		0x27: set64,       // R_IA64_DIR64LSB
		0x65: set32,       // R_IA64_SECREL32LSB
		0x67: set64,       // R_IA64_SECREL64LSB
		0xb7: threadLocal, // R_IA64_DTPREL64LSB
	},
	elf.EM_MICROBLAZE: {
		1:  set32,       // R_MICROBLAZE_32
		9:  marker,      // R_MICROBLAZE_64_NONE
		10: marker,      // R_MICROBLAZE_32_SYM_OP_SYM
		26: threadLocal, // R_MICROBLAZE_TLSDTPREL32
	},
	elf.EM_OPENRISC: {
		1:  set32,       // R_OR1K_32
		33: threadLocal, // R_OR1K_TLS_DTPOFF
	},
	elf.EM_PARISC: {
		1:   set32,       // R_PARISC_DIR32
		41:  set32,       // R_PARISC_SECREL32
		80:  set64,       // R_PARISC_DIR64
		104: set64,       // R_PARISC_SECREL64
		244: threadLocal, // R_PARISC_TLS_DTPOFF32
		245: threadLocal, // R_PARISC_TLS_DTPOFF64
	},
	elf.EM_QDSP6: {
		6:  set32,       // R_HEX_32
		47: threadLocal, // R_HEX_DTPREL_32
	},
}

var sparcFixups = map[uint32]fixup{
	3:  set32,       // R_SPARC_32
	23: set32,       // R_SPARC_UA32
	32: set64,       // R_SPARC_64
	54: set64,       // R_SPARC_UA64
	76: threadLocal, // R_SPARC_TLS_DTPOFF32
	77: threadLocal, // R_SPARC_TLS_DTPOFF64
}

var arcFixups = map[uint32]fixup{
	4:  set32,       // R_ARC_32
	67: threadLocal, // R_ARC_TLS_DTPOFF
}

func kinds[K ~int](typed map[K]fixup) map[uint32]fixup {
	plain := make(map[uint32]fixup, len(typed))
	for kind, f := range typed {
		plain[uint32(kind)] = f
	}
	return plain
}
