package machine

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"

	"github.com/gsymfs/gsymfs/internal/span"
)

// A Kind is what an instruction does to the flow of control.
type Kind uint8

// The kinds.
const (
	Plain Kind = iota // goes on to the next instruction
	Nop               // or a landing pad, which does nothing either
	Push              // matters because a return after it is a jump
	Call
	Jump   // always
	Branch // on a condition
	Return
	Trap // a breakpoint, or undefined on purpose
)

// An Instruction is as much of one as a stack trace can be checked against.
type Instruction struct {
	span.Range
	Kind   Kind
	Direct bool // it states its Target
	Target uint64
	opcode uint32 // the same for instructions that differ only in a constant
}

// A decoder reads the instruction that starts code.
type decoder func(code []byte, address uint64) (Instruction, bool)

// An isa is what is known of one processor's instructions.
type isa struct {
	decode    decoder
	width     uint64   // of every instruction; 0 if it varies
	sigreturn []string // the code that a signal handler returns to
}

// isas is keyed by [object.Description.Arch].
var isas = map[string]isa{
	"x86_64": {decode: x86Decoder(64), sigreturn: []string{"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"}},
	"i386":   {decode: x86Decoder(32), sigreturn: []string{"\xb8\xad\x00\x00\x00\xcd\x80", "\x58\xb8\x77\x00\x00\x00\xcd\x80"}},
	"arm64":  {decode: decodeARM64, width: 4, sigreturn: []string{"\x68\x11\x80\xd2\x01\x00\x00\xd4"}},
}

func x86Decoder(bits int) decoder {
	return func(code []byte, address uint64) (Instruction, bool) {
		for _, form := range x86Forms {
			if len(code) >= len(form.code) && string(code[:len(form.code)]) == form.code {
				return Instruction{Range: span.Range{Start: address, End: address + uint64(len(form.code))}, Kind: form.kind}, true
			}
		}
		raw, err := x86asm.Decode(code, bits)
		if err != nil || raw.Op == 0 { // the latter is a prefix of something unknown
			return Instruction{}, false
		}
		in := Instruction{Range: span.Range{Start: address, End: address + uint64(raw.Len)}, opcode: raw.Opcode}
		if distance, ok := raw.Args[0].(x86asm.Rel); ok {
			in.Kind, in.Direct, in.Target = Branch, true, in.End+uint64(distance)
		}
		switch raw.Op {
		case x86asm.CALL, x86asm.LCALL:
			in.Kind = Call
		case x86asm.JMP, x86asm.LJMP:
			in.Kind = Jump
		case x86asm.RET, x86asm.LRET:
			in.Kind = Return
		case x86asm.NOP:
			in.Kind = Nop
		case x86asm.PUSH:
			in.Kind = Push
		case x86asm.INT, x86asm.HLT, x86asm.UD0, x86asm.UD1, x86asm.UD2:
			in.Kind = Trap
		default:
		}
		return in, true
	}
}

// x86Forms lists the common instructions that x86asm lacks, or takes for longer than they are.
var x86Forms = []struct {
	code string
	kind Kind
}{
	{"\xf3\x0f\x1e\xfa", Nop},   // endbr64
	{"\xf3\x0f\x1e\xfb", Nop},   // endbr32
	{"\xc5\xf8\x77", Plain},     // vzeroupper
	{"\xc5\xfc\x77", Plain},     // vzeroall
	{"\xc4\xe1\x78\x77", Plain}, // vzeroupper, in the long encoding
	{"\xc4\xe1\x7c\x77", Plain}, // vzeroall, likewise
}

// arm64Forms lists the instructions that are not Plain. The masks for register
// branches admit the forms that authenticate their pointer.
var arm64Forms = []struct {
	mask, value uint32
	kind        Kind
	shift, bits uint // where the distance to a direct target is, counted in instructions
}{
	{0xfc000000, 0x94000000, Call, 0, 26},   // bl
	{0xfc000000, 0x14000000, Jump, 0, 26},   // b
	{0xff000000, 0x54000000, Branch, 5, 19}, // b.cond
	{0x7e000000, 0x34000000, Branch, 5, 19}, // cbz, cbnz
	{0x7e000000, 0x36000000, Branch, 5, 14}, // tbz, tbnz
	{0xfeff0000, 0xd63f0000, Call, 0, 0},    // blr
	{0xfeff0000, 0xd61f0000, Jump, 0, 0},    // br
	{0xffffffff, 0xd65f03c0, Return, 0, 0},  // ret
	{0xfffffbff, 0xd65f0bff, Return, 0, 0},  // retaa, retab
	{0xffff0000, 0xd65f0000, Jump, 0, 0},    // ret through another register than the link register
	{0xfffff01f, 0xd503201f, Nop, 0, 0},     // every hint, such as bti
	{0xffe0001f, 0xd4200000, Trap, 0, 0},    // brk
	{0xffff0000, 0x00000000, Trap, 0, 0},    // udf
}

func decodeARM64(code []byte, address uint64) (Instruction, bool) {
	if len(code) < 4 || address%4 != 0 {
		return Instruction{}, false
	}
	const withoutConstant, adrp, adrpMask = 0xffc0001f, 0x90000000, 0x9f000000
	word := binary.LittleEndian.Uint32(code)
	in := Instruction{Range: span.Range{Start: address, End: address + 4}, opcode: word & withoutConstant}
	if word&adrpMask == adrp { // its constant spills into the top byte
		in.opcode &= adrpMask | 0x1f
	}
	for _, form := range arm64Forms {
		if word&form.mask != form.value {
			continue
		}
		in.Kind, in.Direct = form.kind, form.bits > 0
		if in.Direct {
			distance := int32(word>>form.shift<<(32-form.bits)) >> (32 - form.bits)
			in.Target = address + uint64(4*int64(distance))
		}
		break
	}
	return in, true
}
