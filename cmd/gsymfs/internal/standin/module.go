package standin

import (
	"errors"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A module is a binary that a request names, or why it cannot answer.
type module struct {
	binary *symbolizer.Binary // nil if it could not be opened
	code   *symbolizer.Binary // what answers for its code: the same, or a .gsym file; nil if err is set
	info   *symbolizer.Info   // as much as was learned; never nil
	err    error

	// These are read only for --relativenames.
	units    unitRanges
	unitsErr error
}

func newModule(b *symbolizer.Binary, err error) *module {
	if err == nil {
		return &module{binary: b, code: b, info: b.Info()}
	}
	if failure, ok := errors.AsType[*symbolizer.Error](err); ok {
		return &module{info: failure.Info, err: failure.Err}
	}
	return &module{info: &symbolizer.Info{}, err: err}
}

func (m *module) close() {
	m.binary.Close()
	m.code.Close()
}

// unreadable reports whether the file is no binary at all. One that merely has
// no functions is answered with misses, as by the real tools.
func (m *module) unreadable() bool { return m.err != nil && m.info.Arch == "" }

func (m *module) lookupInto(answer *symbolizer.Answer, address uint64) error {
	if m.err != nil {
		return m.err
	}
	return m.code.LookupInto(answer, address)
}

func (m *module) resolve(a symbolizer.Address) (uint64, error) {
	if m.err != nil {
		return 0, m.err
	}
	return m.code.Resolve(a)
}

// variableAt returns a blank symbol for a miss.
func (m *module) variableAt(address uint64) (variable symbolizer.Symbol) {
	if m.binary != nil {
		variable, _ = m.binary.VariableAt(address)
	}
	return variable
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
