package object

import (
	"slices"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// HasCodeOf reports whether a file lays its code out as a binary does. An ID does not show
// that, since tools such as BOLT keep it. If the binary was prelinked, see [File.FollowPrelink].
func (d *Description) HasCodeOf(binary *Description) bool {
	switch {
	case d.Arch != binary.Arch:
		return false
	case binary.Sectionless && !d.Sectionless:
		return fillSegments(d.CodeRanges(), binary.CodeRanges())
	case d.Sectionless && !binary.Sectionless:
		return fillSegments(binary.CodeRanges(), d.CodeRanges())
	}
	return slices.Equal(d.CodeRanges(), binary.CodeRanges()) || d.PrelinkShift(binary) != 0
}

// fillSegments reports whether each section is in one of the segments, and each segment has a section.
func fillSegments(sections, segments span.Set) bool {
	isOutside := func(section gsym.Range) bool { return !segments.Covers(section) }
	isEmpty := func(segment gsym.Range) bool { return !sections.Overlaps(segment) }
	return !slices.ContainsFunc(sections, isOutside) && !slices.ContainsFunc(segments, isEmpty)
}

// PrelinkShift returns how far a binary has moved since a debug file was split from it, modulo 2⁶⁴.
// It is 0 unless all sections of code have moved alike.
func (d *Description) PrelinkShift(binary *Description) uint64 {
	if !d.canBePrelinked() || !binary.canBePrelinked() {
		return 0
	}
	shift := binary.Code[0].Start - d.Code[0].Start
	movedAlike := func(before, after CodeSection) bool {
		return after.Name == before.Name && after.Start == before.Start+shift && after.End == before.End+shift
	}
	if !slices.EqualFunc(d.Code, binary.Code, movedAlike) {
		return 0
	}
	return shift
}

// canBePrelinked is false with code at address 0, which would be mistaken for discarded code or the other way round.
func (d *Description) canBePrelinked() bool {
	isLinkedELF := d.Format == ELF && !d.Relocatable && !d.Sectionless
	return isLinkedELF && len(d.Code) > 0 && !span.Set(d.CodeRanges()).Contains(0)
}

// FollowPrelink gives a debug file the addresses that its binary has now. Call it before any other use of the file.
// The contents of sections do not change, so whoever reads addresses from those must add [File.Shift].
func (f *File) FollowPrelink(binary *Description) {
	shift := f.PrelinkShift(binary)
	if shift == 0 {
		return
	}
	f.Shift += shift
	f.ImageStart += shift
	for i := range f.Code {
		f.Code[i].Start += shift
		f.Code[i].End += shift
	}
	f.container.(*elfFile).shiftSections(shift)
}
