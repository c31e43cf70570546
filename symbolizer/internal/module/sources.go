package module

import (
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

// A SourceFile is a file that some frame is in.
type SourceFile struct {
	// Path is clean, and has "/" between its parts. Paths that differ by no more than
	// that, or by a leading "/", are one file.
	Path string
	// Name is its path below the mount's files/. No Name is a folder in another.
	Name string
}

// A sourceIndex has the code of each source file. It holds the extents themselves, since to
// keep only which functions to decode would cost each of those once for every file that it has.
type sourceIndex struct {
	files  []SourceFile // by name
	code   []sourceCode // for each of those
	sizes  tableSizes   // the same; 0 until measured
	widths *memo[gsym.StringID, width]
}

// sourceCode is the extents of one file, by address.
type sourceCode []packedExtents

func (m *Module) indexSources() (*sourceIndex, error) {
	files, numbers := m.statedFiles()
	code, err := m.invertAll(numbers, len(files))
	if err != nil {
		return nil, err
	}
	// The table of files may have some that no frame is in.
	var used []int
	for i := range files {
		if len(code[i]) > 0 {
			used = append(used, i)
		}
	}
	byName := func(a, b int) int { return strings.Compare(files[a].Name, files[b].Name) }
	slices.SortFunc(used, byName)
	yieldToFolders(files, used)
	slices.SortFunc(used, byName)

	x := &sourceIndex{sizes: make(tableSizes, len(used)), widths: m.newWidths()}
	for _, i := range used {
		x.files = append(x.files, files[i])
		x.code = append(x.code, code[i])
	}
	return x, nil
}

// noSource is the number of a file that is not known.
const noSource = -1

// statedFiles returns the distinct files in the GSYM's table, and the number of each ID among them.
func (m *Module) statedFiles() (files []SourceFile, numbers []int) {
	numbers = make([]int, max(1, m.reader.NumFiles()))
	byName := map[string]int{}
	for id := range numbers {
		stated := m.reader.Path(gsym.FileID(id))
		if stated == "" {
			numbers[id] = noSource
			continue
		}
		path := names.CleanPath(stated)
		name := names.TreePath(path)
		number, known := byName[name]
		if !known {
			number = len(files)
			byName[name] = number
			files = append(files, SourceFile{Path: path, Name: name})
		}
		numbers[id] = number
	}
	return files, numbers
}

// yieldToFolders renames each of some files, sorted by name, whose name is a folder of another.
func yieldToFolders(files []SourceFile, sorted []int) {
	compare := func(i int, name string) int { return strings.Compare(files[i].Name, name) }
	for at, i := range sorted {
		folder := files[i].Name + "/"
		later := sorted[at+1:]
		first, _ := slices.BinarySearchFunc(later, folder, compare)
		if first < len(later) && strings.HasPrefix(files[later[first]].Name, folder) {
			files[i].Name = names.TreePath(files[i].Path + "\x00") // which no other path can hold
		}
	}
}

// invertAll returns the code of each of so many files, given the number of the file for each ID.
func (m *Module) invertAll(numbers []int, files int) ([]sourceCode, error) {
	type share struct {
		packers []extentPacker // by file
		err     error
	}
	invert := func(functions []int) share {
		packers := make([]extentPacker, files)
		inverter := gsym.NewInverter(m.reader)
		for _, function := range functions {
			extents, err := inverter.Extents(function)
			if err != nil {
				return share{err: err}
			}
			for i := range extents {
				if file := numbers[extents[i].File]; file != noSource {
					packers[file].add(function, &extents[i])
				}
			}
		}
		return share{packers: packers}
	}
	functions := make([]int, m.Len())
	for i := range functions {
		functions[i] = i
	}
	code := make([]sourceCode, files)
	for _, share := range parallel.Runs(0, functions, invert) {
		if share.err != nil {
			return nil, share.err
		}
		for file, packer := range share.packers {
			code[file] = append(code[file], packer.parts()...)
		}
	}
	return code, nil
}

// SourceFiles returns a view of every source file, by name.
func (m *Module) SourceFiles() ([]SourceFile, error) {
	x, err := m.sources()
	if err != nil {
		return nil, err
	}
	return x.files, nil
}

// sourcesWith returns the index, or [gsym.ErrNotFound] if it has no file i.
func (m *Module) sourcesWith(i int) (*sourceIndex, error) {
	x, err := m.sources()
	if err == nil && (i < 0 || i >= len(x.files)) {
		return nil, gsym.ErrNotFound
	}
	return x, err
}
