package dwarf

import (
	"fmt"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A form is the encoding of an attribute's value (section 7.5.6).
type form uint16

const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formData2         form = 0x05
	formData4         form = 0x06
	formData8         form = 0x07
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formData1         form = 0x0b
	formFlag          form = 0x0c
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRef1          form = 0x11
	formRef2          form = 0x12
	formRef4          form = 0x13
	formRef8          form = 0x14
	formRefUdata      form = 0x15
	formIndirect      form = 0x16
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formFlagPresent   form = 0x19
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formRefSup4       form = 0x1c
	formStrpSup       form = 0x1d
	formData16        form = 0x1e
	formLineStrp      form = 0x1f
	formRefSig8       form = 0x20
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formRefSup8       form = 0x24
	formStrx1         form = 0x25
	formStrx2         form = 0x26
	formStrx3         form = 0x27
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx2        form = 0x2a
	formAddrx3        form = 0x2b
	formAddrx4        form = 0x2c
	formGNUAddrIndex  form = 0x1f01
	formGNUStrIndex   form = 0x1f02
	formGNURefAlt     form = 0x1f20
	formGNUStrpAlt    form = 0x1f21
	formAddrxOffset   form = 0x2001
	formInvalid       form = 0xffff
)

var formNames = map[form]string{
	formAddr: "addr", formBlock2: "block2", formBlock4: "block4", formData2: "data2", formData4: "data4",
	formData8: "data8", formString: "string", formBlock: "block", formBlock1: "block1", formData1: "data1",
	formFlag: "flag", formSdata: "sdata", formStrp: "strp", formUdata: "udata", formRefAddr: "ref_addr",
	formRef1: "ref1", formRef2: "ref2", formRef4: "ref4", formRef8: "ref8", formRefUdata: "ref_udata",
	formIndirect: "indirect", formSecOffset: "sec_offset", formExprloc: "exprloc", formFlagPresent: "flag_present",
	formStrx: "strx", formAddrx: "addrx", formRefSup4: "ref_sup4", formStrpSup: "strp_sup", formData16: "data16",
	formLineStrp: "line_strp", formRefSig8: "ref_sig8", formImplicitConst: "implicit_const",
	formLoclistx: "loclistx", formRnglistx: "rnglistx", formRefSup8: "ref_sup8",
	formStrx1: "strx1", formStrx2: "strx2", formStrx3: "strx3", formStrx4: "strx4",
	formAddrx1: "addrx1", formAddrx2: "addrx2", formAddrx3: "addrx3", formAddrx4: "addrx4",
	formGNUAddrIndex: "GNU_addr_index", formGNUStrIndex: "GNU_str_index", formGNURefAlt: "GNU_ref_alt",
	formGNUStrpAlt: "GNU_strp_alt", formAddrxOffset: "LLVM_addrx_offset",
}

func (f form) String() string {
	if name, ok := formNames[f]; ok {
		return "DW_FORM_" + name
	}
	return fmt.Sprintf("DW_FORM_%#x", uint16(f))
}

func toForm(code uint64) form { return form(min(code, uint64(formInvalid))) }

// An encoding is what the sizes of forms depend on.
type encoding struct {
	version     uint16
	addressSize uint8
	offsetSize  uint8
}

const variableSize = -1

func (e encoding) sizeOf(f form) int {
	switch f {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formData8, formRef8, formRefSig8, formRefSup8:
		return 8
	case formData16:
		return 16
	case formAddr:
		return int(e.addressSize)
	case formRefAddr:
		if e.version == 2 {
			return int(e.addressSize)
		}
		return int(e.offsetSize)
	case formStrp, formLineStrp, formStrpSup, formSecOffset, formGNURefAlt, formGNUStrpAlt:
		return int(e.offsetSize)
	default:
		return variableSize
	}
}

func (f form) isLEB() bool {
	switch f {
	case formSdata, formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		return true
	default:
		return false
	}
}

// A value is an attribute as stored, before any table is consulted. For an
// inline string it holds the offset, and for a block nothing.
type value struct {
	form form
	bits uint64
}

func (e encoding) read(c *cursor.Cursor, f form) value {
	if f == formIndirect {
		f = toForm(c.ULEB())
	}
	v := value{form: f}
	switch size := e.sizeOf(f); {
	case size > 8:
		c.Skip(uint64(size))
	case size >= 0:
		v.bits = c.Uint(size)
	case f == formSdata:
		v.bits = uint64(c.SLEB())
	case f.isLEB():
		v.bits = c.ULEB()
	case f == formString:
		v.bits = c.Pos()
		c.CString()
	case f == formExprloc || f == formBlock:
		c.Skip(c.ULEB())
	case f == formBlock1:
		c.Skip(c.Uint(1))
	case f == formBlock2:
		c.Skip(c.Uint(2))
	case f == formBlock4:
		c.Skip(c.Uint(4))
	case f == formAddrxOffset:
		v.bits = c.ULEB()<<32 | c.Uint(4)
	default:
		c.Failf("unknown form %v", f)
	}
	return v
}
