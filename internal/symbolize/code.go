package symbolize

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

// An image is a binary's machine code. The zero image has none.
type image struct {
	object.Description
	file *os.File
}

// openImage returns the zero image if the file is unreadable, or if an ID is given and differs.
func openImage(policy *access.Policy, target resolve.Target, id object.ID) image {
	f, _, err := policy.Open(target.Path)
	if err != nil {
		return image{}
	}
	m := image{file: f}
	if headers, err := object.Open(f, target.Arch); err == nil {
		if headers.Close(); id == "" || headers.ID == id {
			m.Description = headers.Description
		}
	}
	return m
}

func (m image) close() {
	if m.file != nil {
		_ = m.file.Close() // read-only
	}
}

// read returns n bytes of code, or nil.
func (m image) read(address uint64, n int) []byte {
	for _, s := range m.Segments {
		if code := make([]byte, n); s.Executable && address-s.Address < s.Size {
			if _, err := m.file.ReadAt(code, int64(s.Offset+address-s.Address)); err == nil {
				return code
			}
		}
	}
	return nil
}

func isTrampolineName(name string) bool {
	return slices.Contains([]string{
		"__restore_rt", "__restore", "__default_rt_sa_restorer", "__default_sa_restorer",
		"__kernel_rt_sigreturn", "__kernel_sigreturn", "__vdso_rt_sigreturn",
	}, name)
}

// isTrampoline recognises the rt_sigreturn call that a signal handler returns
// to. It goes by the code because a stripped libc has no name for it.
func (m image) isTrampoline(address uint64) bool {
	const amd64, arm64 = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", "\x68\x11\x80\xd2\x01\x00\x00\xd4"
	code := m.read(address, len(amd64))
	return bytes.HasPrefix(code, []byte(amd64)) || bytes.HasPrefix(code, []byte(arm64))
}

// mayFollowCall returns false only if the code shows that no call returns to an
// address. Then it is exact, as a faulting address is wherever a log puts it.
func (m image) mayFollowCall(address uint64) bool {
	code := m.read(address-7, 7)
	switch {
	case code == nil:
		return true
	case m.Arch == "arm64":
		const bl, blr = 0x94000000, 0xd63f0000 // the latter's mask admits its authenticating forms
		word := binary.LittleEndian.Uint32(code[3:])
		return word&0xfc000000 == bl || word&0xfeff0000 == blr
	case m.Arch != "x86_64" && m.Arch != "i386":
		return true
	}
	const direct, indirect = 0xe8, 0xff
	for length := 2; length <= len(code); length++ {
		if call := code[len(code)-length:]; call[0] == indirect && call[1]>>3&7 == 2 && indirectLength(call) == length {
			return true
		}
	}
	return code[2] == direct
}

// indirectLength returns the length of an x86 instruction from its ModRM byte.
func indirectLength(call []byte) int {
	mode, register := call[1]>>6, call[1]&7
	length := 2 + [...]int{0, 1, 4, 0}[mode]
	if mode != 3 && register == 4 && len(call) > 2 { // a SIB byte follows
		length, register = length+1, call[2]&7
	}
	if mode == 0 && register == 5 {
		length += 4
	}
	return length
}
