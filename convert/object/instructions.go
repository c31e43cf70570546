package object

// CodeAt returns a view of the machine code from a link-time address to the end
// of its segment or section. It returns nil if the file holds no code there.
func (f *File) CodeAt(address uint64) []byte {
	if e, isELF := f.container.(*elfFile); isELF && f.Relocatable {
		return e.relocatableCodeAt(address)
	}
	if m, isMachO := f.container.(*machoFile); isMachO && f.Relocatable {
		return m.relocatableCodeAt(address)
	}
	for _, s := range f.Segments {
		if into := address - s.Address; s.Executable && into < s.Size {
			code, _ := f.slice("code", s.Offset-uint64(f.origin)+into, s.Size-into) // nil in a file that is cut off
			return code
		}
	}
	return nil
}

func (e *elfFile) relocatableCodeAt(address uint64) []byte {
	for i, s := range e.headers.Sections {
		if into := address - e.bases[i]; isCode(s) && into < uint64(len(e.contents[i])) {
			return e.contents[i][into:]
		}
	}
	return nil
}

func (m *machoFile) relocatableCodeAt(address uint64) []byte {
	for _, s := range m.Code {
		if s.Range().Contains(address) {
			offset := uint64(m.headers.Sections[s.Index].Offset)
			code, _ := m.slice("code", offset+address-s.Start, s.End-address) // nil in a file that is cut off
			return code
		}
	}
	return nil
}
