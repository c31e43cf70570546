package breakpad

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Module is the build that a symbol file describes.
type Module struct {
	Arch string // as the file spells it
	// ID is in the byte order of the binary's own, and is empty if that has none.
	// Where the file has no code ID, an ELF build ID is cut or padded to [GUIDSize].
	ID  []byte
	Age uint32 // of a PDB
}

// GUIDSize is the number of bytes in a debug ID, without its age.
const GUIDSize = 16

const (
	magicSize  = 64       // what HasMagic looks at
	headerSize = 16 << 10 // what ReadModule looks at
)

// HasMagic reports whether a file that starts with some bytes is a symbol file, be it
// in UTF-16. Several languages start a source file with MODULE, so it asks for the ID too.
func HasMagic(start []byte) bool {
	start = start[:min(len(start), magicSize)]
	goesOn := len(start) == magicSize
	if isUTF16(start) {
		start = bytes.ReplaceAll(start[2:], []byte{0}, nil)
	}
	start = bytes.TrimPrefix(start, []byte(byteOrderMark))
	l := line{rest: bytes.TrimLeft(start, " \t\r\n")}
	if !l.accept("MODULE") {
		return false
	}
	l.word() // the system
	l.word() // the processor
	count := slices.IndexFunc(l.rest, func(b byte) bool { return digits[b] == notDigit })
	if count < 0 && goesOn {
		const enough = 8 // which even UTF-16 has room for
		return len(l.rest) >= enough
	}
	return count >= 2*GUIDSize
}

func isUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
}

// ReadModule reads the first lines of a file that [HasMagic], and touches no others.
func ReadModule(data []byte) (Module, error) {
	if isUTF16(data) {
		return Module{}, errors.New("it is a Breakpad symbol file in UTF-16; save it as UTF-8")
	}
	data = bytes.TrimPrefix(data[:min(len(data), headerSize)], []byte(byteOrderMark))
	var system, arch, debugID, codeID string
	for l := range lines(data, 0, len(data)) {
		isFirst := l.kind == kindModule && system == ""
		if !isFirst && l.kind != kindInfo && l.kind != kindBlank {
			break
		}
		switch {
		case isFirst && bytes.ContainsRune(l.name(), '\r'):
			return Module{}, errors.New("it is a Breakpad symbol file whose lines end with CR alone; save it with LF or CRLF")
		case isFirst:
			system, arch, debugID = string(l.word()), string(l.word()), string(l.word())
		case l.accept("CODE_ID"):
			codeID = string(l.word())
		}
	}
	guid, age, err := parseDebugID(debugID)
	if err != nil {
		return Module{}, fmt.Errorf("its MODULE record is damaged: %q is not a debug ID", debugID)
	}
	return Module{Arch: arch, ID: binaryID(system, guid, codeID), Age: age}, nil
}

func parseDebugID(text string) (guid []byte, age uint32, err error) {
	if len(text) < 2*GUIDSize {
		return nil, 0, hex.ErrLength
	}
	guid, err = hex.DecodeString(text[:2*GUIDSize])
	count, ageErr := strconv.ParseUint("0"+text[2*GUIDSize:], 16, 32)
	return guid, uint32(count), cmp.Or(err, ageErr)
}

// binaryID returns the ID as the binary has it.
func binaryID(system string, guid []byte, codeID string) []byte {
	if [GUIDSize]byte(guid) == [GUIDSize]byte{} {
		return nil
	}
	switch strings.ToLower(system) {
	case "windows", "mac", "macos", "ios", "tvos", "watchos":
		return guid
	}
	if buildID, err := hex.DecodeString(codeID); err == nil && len(buildID) > 0 {
		return buildID
	}
	return SwapGUID(guid)
}

// SwapGUID turns a stored GUID into the byte order of its text, or back. A debug ID takes the start of an ELF build ID for one.
func SwapGUID(id []byte) []byte {
	guid := make([]byte, GUIDSize)
	copy(guid, id)
	slices.Reverse(guid[:4])
	slices.Reverse(guid[4:6])
	slices.Reverse(guid[6:8])
	return guid
}
