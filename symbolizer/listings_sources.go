package symbolizer

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
)

// A SourceFile is a file that some frame is in. Its Path is clean, with "/" between the parts,
// and its Name is that path as the mount's files/ has it. Paths that give one name are one file.
type SourceFile = module.SourceFile

// SourceFiles returns every source file, sorted by name. The caller must not change the slice.
func (b *Binary) SourceFiles() ([]SourceFile, error) {
	m, err := b.use()
	if err != nil {
		return nil, err
	}
	return m.SourceFiles()
}

// FindSourceFile returns the index in [Binary.SourceFiles] of the file with a path, which may have either slash.
// A relative path that is no file's whole path may be the trailing parts of one; of several, it is [ErrAmbiguous].
func (b *Binary) FindSourceFile(file string) (int, error) {
	files, err := b.SourceFiles()
	if err != nil {
		return 0, err
	}
	path := names.CleanPath(file)
	whole := strings.TrimPrefix(path, "/")
	tail := "/" + path // which no clean path ends in, if path is absolute
	var fits []int
	for i, f := range files {
		if strings.TrimPrefix(f.Path, "/") == whole {
			return i, nil
		}
		if strings.HasSuffix(f.Path, tail) {
			fits = append(fits, i)
		}
	}
	switch {
	case len(fits) == 1:
		return fits[0], nil
	case len(fits) > 1:
		return 0, ambiguousSource(files, fits)
	case len(files) == 0:
		return 0, because(ErrNotFound, "no source file has this name: the binary has no line numbers")
	}
	base := "/" + filepath.Base(path)
	if i := slices.IndexFunc(files, func(f SourceFile) bool { return strings.HasSuffix("/"+f.Path, base) }); i >= 0 {
		return 0, because(ErrNotFound, "no source file has this path; try %s", names.Text(files[i].Path))
	}
	return 0, because(ErrNotFound, "no source file has this name")
}

func ambiguousSource(files []SourceFile, fits []int) error {
	const most = 5
	var choices []string
	for _, i := range fits[:min(len(fits), most)] {
		choices = append(choices, names.Text(files[i].Path))
	}
	if len(fits) > most {
		choices = append(choices, fmt.Sprintf("and %d more", len(fits)-most))
	}
	return because(ErrAmbiguous, "several source files have this name: %s", strings.Join(choices, ", "))
}

// A LineRange is some code in which a frame, at whatever depth, is at one line of a source file.
// It reaches as far as that holds within the outer function.
type LineRange struct {
	gsym.Range
	Line     int    // 0 for code that belongs to no line
	Function string // the frame's, demangled
	Outer    string // the function that holds the code, demangled
}

// LineRanges returns the code of the file with an index in [Binary.SourceFiles], by line and then address.
// It is the inverse of [Binary.Lookup].
func (b *Binary) LineRanges(i int) ([]LineRange, error) {
	m, err := b.use()
	if err != nil {
		return nil, err
	}
	found, err := m.LineRanges(i)
	if err != nil {
		return nil, err
	}
	name := m.NewNamer()
	ranges := make([]LineRange, len(found))
	for j, r := range found {
		ranges[j] = LineRange{Range: r.Range, Line: int(r.Line), Function: name(r.Name).Demangled, Outer: name(r.Outer).Demangled}
	}
	return ranges, nil
}

// LineStarts returns the start of each range in which some frame is at a line of a source file, sorted and without repeats.
// The file is as for [Binary.FindSourceFile]. For a line without code, the [ErrNotFound] names the nearest that have some.
func (b *Binary) LineStarts(file string, line int) ([]uint64, error) {
	i, err := b.FindSourceFile(file)
	if err != nil {
		return nil, err
	}
	m, err := b.use()
	if err != nil {
		return nil, err
	}
	ranges, err := m.LineRanges(i)
	if err != nil {
		return nil, err
	}
	first, found := searchLine(ranges, line)
	if !found {
		return nil, noCode(ranges, line)
	}
	var starts []uint64
	for _, r := range ranges[first:] {
		if int(r.Line) != line {
			break
		}
		starts = append(starts, r.Start)
	}
	return slices.Compact(starts), nil
}

func searchLine(ranges []module.LineRange, line int) (first int, found bool) {
	return slices.BinarySearchFunc(ranges, line, func(r module.LineRange, line int) int { return cmp.Compare(int(r.Line), line) })
}

// noCode returns the error for a line that none of a file's ranges has.
func noCode(ranges []module.LineRange, line int) error {
	numbered, _ := searchLine(ranges, 1) // line 0 is near no other
	ranges = ranges[numbered:]
	next, _ := searchLine(ranges, line)
	switch nearest := ranges[max(0, next-1):min(len(ranges), next+1)]; len(nearest) {
	case 0:
		return because(ErrNotFound, "this line has no code, nor has any other in its file")
	case 1:
		return because(ErrNotFound, "this line has no code; the nearest that does is %d", nearest[0].Line)
	default:
		return because(ErrNotFound, "this line has no code; the nearest that do are %d and %d", nearest[0].Line, nearest[1].Line)
	}
}
