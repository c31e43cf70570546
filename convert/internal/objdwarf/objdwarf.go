// Package objdwarf hands the debug sections of an object file to the DWARF
// reader, which knows nothing of files.
package objdwarf

import (
	"fmt"
	"slices"

	"github.com/gsymfs/gsymfs/convert/internal/dwarf"
	"github.com/gsymfs/gsymfs/convert/object"
)

// Load returns the DWARF of a binary, a debug file or a supplementary file.
// Its .debug_info may still be inflating, so the caller must check that section for errors.
func Load(f *object.File) (*dwarf.Data, error) {
	info := f.Section(".debug_info")
	s := dwarf.Sections{Order: f.Order, Info: info.Partial(), AwaitInfo: info.Await}
	if err := load(f, wanted(&s, "")); err != nil {
		// Wait for the whole section, so that the text does not depend on timing.
		if _, infoErr := info.Bytes(); infoErr != nil {
			return nil, fmt.Errorf("%w; %w", err, infoErr)
		}
		return nil, err
	}
	data := dwarf.New(s)
	data.ModeBit = f.ModeBit()
	if f.Shift != 0 {
		data.Moves = dwarf.Shifted(int64(f.Shift))
	}
	return data, nil
}

// LoadSplit returns the DWARF of a .dwo or .dwp file.
func LoadSplit(f *object.File) (*dwarf.SplitFile, error) {
	s := dwarf.Sections{Order: f.Order}
	err := load(f, append(wanted(&s, ".dwo"), section{".debug_info.dwo", &s.Info}))
	if err != nil {
		return nil, err
	}
	return dwarf.NewSplitFile(s)
}

// Skeletons lists a file's split units, and inflates little if it has none.
func Skeletons(f *object.File) ([]dwarf.Skeleton, error) {
	if !f.Has(".debug_addr") {
		return nil, nil
	}
	abbrev, err := f.Section(".debug_abbrev").Bytes()
	if err != nil || !dwarf.MayHaveSkeletons(abbrev) {
		return nil, err
	}
	s := dwarf.Sections{Order: f.Order}
	// The line tables are most of such a file, and no part of a skeleton.
	sections := slices.DeleteFunc(wanted(&s, ""), func(w section) bool { return w.into == &s.Line })
	sections = append(sections, section{".debug_info", &s.Info})
	if err := load(f, sections); err != nil {
		return nil, err
	}
	return dwarf.New(s).Skeletons(), nil
}

// A section is one to load, and where its contents go.
type section struct {
	name string
	into *[]byte
}

// wanted lists what the reader needs besides .debug_info. The other debug
// sections, such as location lists, stay compressed.
func wanted(s *dwarf.Sections, suffix string) []section {
	return []section{
		{".debug_abbrev" + suffix, &s.Abbrev},
		{".debug_line" + suffix, &s.Line},
		{".debug_str" + suffix, &s.Str},
		{".debug_line_str" + suffix, &s.LineStr},
		{".debug_str_offsets" + suffix, &s.StrOffsets},
		{".debug_addr" + suffix, &s.Addr},
		{".debug_ranges" + suffix, &s.Ranges},
		{".debug_rnglists" + suffix, &s.RngLists},
		{".debug_types" + suffix, &s.Types},
		{".debug_cu_index", &s.CUIndex},
		{".debug_tu_index", &s.TUIndex},
	}
}

// load starts all the sections before it waits for any.
func load(f *object.File, sections []section) error {
	for _, s := range sections {
		f.Section(s.name)
	}
	for _, s := range sections {
		data, err := f.Section(s.name).Bytes()
		if err != nil {
			return err
		}
		*s.into = data
	}
	return nil
}
