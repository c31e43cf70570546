// Package locate finds the files that hold a binary's debug data.
//
// It tries a fixed list of paths, and lists no folder but a dSYM bundle's or a PE file's; a wider search is its
// caller's. A path inside a binary is never taken from the working directory. A file is used only
// if its ID or its checksum shows that it belongs to this very build.
package locate

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

// DefaultRoot is where Linux distributions install debug files.
const DefaultRoot = "/usr/lib/debug"

// Options say where to look. The zero value is ready to use.
type Options struct {
	Arch string // the slice of a fat Mach-O file
	// Roots are folders laid out like [DefaultRoot]. Nil means that one, and an
	// empty slice means none.
	Roots []string
	// DWP, if set, is the absolute path of a package of split DWARF to try before the usual ones.
	DWP string
	// Open opens a regular file, and names it by its absolute path without links.
	// For a folder it fails with [syscall.EISDIR]. The default is [Open].
	Open func(path string) (*os.File, error)
	// ReadDir returns the names in a folder, and should follow the same rules of
	// access as Open. The default is [os.ReadDir].
	ReadDir func(path string) ([]string, error)
	// Elsewhere, if set, is asked after the usual places. It yields the paths of files that fit a query, the
	// nearest first. An error that is transient fails the search, and any other is a warning.
	Elsewhere func(Query) iter.Seq2[string, error]
	// Fetch, if set, is asked last for the debug file with a build ID.
	// It returns [fs.ErrNotExist] if there is none to be had.
	Fetch func(object.ID) (*os.File, error)
	// Jobs is the most goroutines that inflate sections at once. Zero means one for each core.
	Jobs int
}

func (o Options) withDefaults() Options {
	if o.Roots == nil {
		o.Roots = []string{DefaultRoot}
	}
	if o.Open == nil {
		o.Open = Open
	}
	if o.ReadDir == nil {
		o.ReadDir = readDir
	}
	return o
}

// Found is a binary and its debug files. Close it after use.
type Found struct {
	object.Description
	Inputs   []Input  // the binary comes first; Split files are closed
	Missing  []string // paths that were tried for something not found
	Warnings []string
	Detail   Detail
	// InPlace means that there is DWARF, of which a part can be read without inflating or relocating all.
	InPlace bool
	// Wanted holds the build IDs of missing files, which a server might have.
	Wanted []object.ID
}

// Detail is how much the inputs know, from the least to the most.
type Detail uint8

// The levels of detail.
const (
	ExportedNames Detail = iota
	AllNames
	PartialDWARF // a supplementary or split file is missing
	WholeDWARF
)

// Close closes the debug files. The binary stays its caller's.
func (f *Found) Close() {
	for _, in := range f.Inputs {
		if in.Role != Binary {
			_ = in.File.Close() // read-only
		}
	}
}

// DebugFile returns the input that a debugger would read, or nil if there is no input.
func (f *Found) DebugFile() *os.File {
	switch {
	case len(f.Inputs) == 0:
		return nil
	case len(f.Inputs) > 1 && f.Inputs[1].Role == Debug:
		return f.Inputs[1].File
	}
	return f.Inputs[0].File
}

// A finder is the state of one call of Find.
type finder struct {
	Options
	*Found
	pool    *parallel.Pool
	failure error // the first that was transient, which ends the search
}

// Find looks for the debug files of a binary. It fails if something transient
// keeps it from telling whether a file is there, or belongs.
//
// The binary's folder comes from its name, and a relative name counts from the
// present working directory. If that may change first, open the binary with [Open].
func Find(binary *os.File, options Options) (*Found, error) {
	file, err := object.Open(binary, options.Arch)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	path := binary.Name()
	if options.Open == nil || !filepath.IsAbs(path) {
		info, err := binary.Stat()
		if err != nil {
			return nil, err
		}
		path = realPath(path, info)
	}
	options = options.withDefaults()
	options.Arch = file.Arch
	options.Roots, err = rootsFor(path, options.Roots)
	if err != nil {
		return nil, err
	}
	f := finder{
		Options: options,
		Found:   &Found{Description: file.Description, Inputs: []Input{{File: binary}}},
		pool:    parallel.NewPool(options.Jobs),
	}
	file.Go = f.pool.Go
	err = mmap.Guard(func() error {
		f.find(&candidate{file, binary, path})
		return f.failure
	})
	if err != nil {
		f.Close()
		return nil, err
	}
	return f.Found, nil
}

func (f *finder) find(binary *candidate) {
	holder := binary
	if !binary.HasDWARF() && !binary.Format.IsSymbolFile() {
		if debug := f.findDebugFile(binary); debug != nil {
			defer debug.Close()
			holder = debug
			f.use(debug, Debug)
		}
	}
	switch {
	case holder.HasDWARF():
		f.Detail = WholeDWARF
		f.InPlace = holder.InPlace(".debug_info")
		f.findSupplement(holder)
		f.findSplitFiles(binary, holder)
	case f.findDebugMap(binary) || f.findPDB(binary) || f.findBreakpad(binary):
	case holder.HasAllNames():
		f.Detail = AllNames
	}
}

func (f *finder) use(c *candidate, role Role) {
	f.Inputs = append(f.Inputs, Input{File: c.handle, Role: role})
}

// fails reports whether err is transient, and if so makes it the result of the search.
func (f *finder) fails(err error) bool {
	transient := IsTransient(err)
	if transient && f.failure == nil {
		f.failure = err
	}
	return transient
}

// tolerate turns an error that is not transient into a warning.
func (f *finder) tolerate(err error) {
	if err != nil && !f.fails(err) {
		f.warnf("%v", err)
	}
}

// mostLines bounds each list, since a program can lack thousands of .dwo files.
const mostLines = 100

func (f *finder) warnf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if len(f.Warnings) < mostLines && !slices.Contains(f.Warnings, text) {
		f.Warnings = append(f.Warnings, text)
	}
}
