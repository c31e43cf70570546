package object

import (
	"errors"
	"strings"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
)

// DWARF loads the sections that package dwarf reads, side by side, and leaves
// the rest compressed. It returns while .debug_info may still be coming.
func (f *File) DWARF() (*dwarf.Data, error) {
	info := f.Section(".debug_info")
	s, err := f.dwarfSections("")
	s.Info, s.AwaitInfo = info.Partial(), info.Await
	return dwarf.New(s), errors.Join(err, info.Await(0))
}

// SplitDWARF loads the sections of a .dwo or .dwp file.
func (f *File) SplitDWARF() (*dwarf.SplitFile, error) {
	info := f.Section(".debug_info.dwo")
	s, err := f.dwarfSections(".dwo")
	if err != nil {
		return nil, err
	}
	if s.Info, err = info.Bytes(); err != nil {
		return nil, err
	}
	return dwarf.NewSplitFile(s)
}

func (f *File) dwarfSections(suffix string) (dwarf.Sections, error) {
	s := dwarf.Sections{Order: f.Order}
	wanted := []struct {
		section *Section
		into    *[]byte
	}{
		{f.Section(".debug_abbrev" + suffix), &s.Abbrev},
		{f.Section(".debug_line" + suffix), &s.Line},
		{f.Section(".debug_str" + suffix), &s.Str},
		{f.Section(".debug_line_str" + suffix), &s.LineStr},
		{f.Section(".debug_str_offsets" + suffix), &s.StrOffsets},
		{f.Section(".debug_addr" + suffix), &s.Addr},
		{f.Section(".debug_ranges" + suffix), &s.Ranges},
		{f.Section(".debug_rnglists" + suffix), &s.RngLists},
		{f.Section(".debug_types" + suffix), &s.Types},
		{f.Section(".debug_cu_index"), &s.CUIndex},
		{f.Section(".debug_tu_index"), &s.TUIndex},
	}
	for _, w := range wanted {
		var err error
		if *w.into, err = w.section.Bytes(); err != nil {
			return s, err
		}
	}
	return s, nil
}

// CloseDWARF gives back the memory of the debug sections, which must not be used again.
func (f *File) CloseDWARF() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, s := range f.loaded {
		if strings.HasPrefix(name, ".debug_") {
			s.close()
			delete(f.loaded, name)
		}
	}
}
