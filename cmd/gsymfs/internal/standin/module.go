package standin

import (
	"errors"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A module is a binary that a request names, or why it cannot answer.
type module struct {
	binary *symbolizer.Binary // nil if err is set
	info   *symbolizer.Info   // as much as was learned; never nil
	err    error
}

func newModule(b *symbolizer.Binary, err error) *module {
	if err == nil {
		return &module{binary: b, info: b.Info()}
	}
	if failure, ok := errors.AsType[*symbolizer.Error](err); ok {
		return &module{info: failure.Info, err: failure.Err}
	}
	return &module{info: &symbolizer.Info{}, err: err}
}

func (m *module) close() { m.binary.Close() }

// unreadable reports whether the file is no binary at all. One that merely has
// no functions is answered with misses, as by the real tools.
func (m *module) unreadable() bool { return m.err != nil && m.info.Arch == "" }

func (m *module) lookupInto(answer *symbolizer.Answer, address uint64) error {
	if m.err != nil {
		return m.err
	}
	return m.binary.LookupInto(answer, address)
}

// resolveSymbol returns the link-time address of "main" or "main+0x13".
func (m *module) resolveSymbol(text string) (uint64, bool) {
	if m.err != nil {
		return 0, false
	}
	address, err := m.binary.Resolve(parseSymbol(text))
	return address, err == nil
}

// parseSymbol differs from [symbolizer.ParseAddress] as both real tools do:
// the offset is optional, and is decimal without 0x.
func parseSymbol(text string) symbolizer.Address {
	if plus := strings.LastIndexByte(text, '+'); plus > 0 {
		if offset, err := strconv.ParseUint(text[plus+1:], 0, 64); err == nil {
			return symbolizer.Address{Function: text[:plus], Value: offset}
		}
	}
	return symbolizer.Address{Function: text}
}

// linkAddress returns the link-time address for one in a request. The two differ only in a
// relocatable file, where every section starts at 0 and the real tools take the first that is large enough.
func (m *module) linkAddress(requested uint64) (uint64, bool) {
	if !m.info.Relocatable {
		return requested, true
	}
	var first *object.CodeSection
	for i := range m.info.Code {
		section := &m.info.Code[i]
		if requested < section.Range().Size() && (first == nil || section.Index < first.Index) {
			first = section
		}
	}
	if first == nil {
		return 0, false
	}
	return first.Start + requested, true
}

// requestAddress returns a link-time address as a request would give it.
func (m *module) requestAddress(address uint64) uint64 {
	if !m.info.Relocatable {
		return address
	}
	for _, section := range m.info.Code {
		if section.Range().Contains(address) {
			return address - section.Start
		}
	}
	return address
}

// section returns the code section with a name, or nil.
func (m *module) section(name string) *object.CodeSection {
	for i := range m.info.Code {
		if m.info.Code[i].Name == name {
			return &m.info.Code[i]
		}
	}
	return nil
}
