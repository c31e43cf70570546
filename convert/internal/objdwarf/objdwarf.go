// Package objdwarf hands the debug sections of an object file to the DWARF
// reader, which knows nothing of files.
package objdwarf

import (
	"errors"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/object"
)

// Load returns the DWARF of a binary, a debug file or a supplementary file.
// Its .debug_info may still be inflating.
func Load(f *object.File) (*dwarf.Data, error) {
	info := f.Section(".debug_info")
	s, err := otherSections(f, "")
	if err := errors.Join(err, info.Await(0)); err != nil {
		return nil, err
	}
	s.Info, s.AwaitInfo = info.Partial(), info.Await
	return dwarf.New(s), nil
}

// LoadSplit returns the DWARF of a .dwo or .dwp file.
func LoadSplit(f *object.File) (*dwarf.SplitFile, error) {
	info := f.Section(".debug_info.dwo")
	s, err := otherSections(f, ".dwo")
	if err != nil {
		return nil, err
	}
	s.Info, err = info.Bytes()
	if err != nil {
		return nil, err
	}
	return dwarf.NewSplitFile(s)
}

// otherSections loads what the reader needs besides .debug_info. The other debug
// sections, such as location lists, stay compressed.
func otherSections(f *object.File, suffix string) (dwarf.Sections, error) {
	s := dwarf.Sections{Order: f.Order}
	// Start them all before waiting for any.
	wanted := []struct {
		section *object.Section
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
		data, err := w.section.Bytes()
		if err != nil {
			return s, err
		}
		*w.into = data
	}
	return s, nil
}
