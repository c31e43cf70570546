// Package convert makes a GSYM from a binary and its debug files.
//
// [File] does it all from a path. [Convert] is for a caller that finds the
// inputs itself, with package locate. Both are safe for concurrent use.
//
// A [Preview] converts single functions, for a caller who cannot wait for the whole.
//
// Functions come from a list of sources, each taking the code that those before
// it left: DWARF, a debug map's objects, a PDB, Go's pclntab, a Breakpad file, and
// the symbol tables. DWARF units are converted in parallel, and each function is encoded as soon as it is read. The same
// inputs give the same bytes on any machine and with any number of jobs.
//
// Damage costs as little as it can: a unit or a function is left to the symbols,
// with a warning. A failure of the machine is never taken for damage, and fails
// the conversion; see [locate.IsTransient].
package convert

import (
	"context"
	"fmt"
	"slices"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
)

// Version changes whenever the same inputs can give another Result, and so
// belongs in the key of anything cached.
const Version = 4

// GCPercent suits [runtime/debug.SetGCPercent] in a process that only converts. Most of what a conversion
// allocates lives to its end, so this saves a tenth of a small one's time for a twentieth more memory.
const GCPercent = 400

// Options tune a conversion. The zero value is ready to use.
type Options struct {
	// Arch chooses the slice of a fat Mach-O file.
	Arch string
	// DebugDirs are the folders in which [File] looks for debug files, besides the
	// binary's own. Nil means [locate.DefaultRoot], and an empty slice means none.
	DebugDirs []string
	// Jobs is the most goroutines that work at once. Zero, or more than there
	// are cores, means one for each core.
	Jobs int
	// Progress, if set, is called from any goroutine with the bytes of DWARF done.
	Progress func(done, total int64)
	// Symbols asks for the Result's Aliases and Data.
	Symbols bool
}

// A Result is a GSYM, and what follows from the inputs but has no room in one.
type Result struct {
	Image    *gsym.Image
	Warnings []string
	Aliases  []Symbol // code symbols other than the names in Image, by address
	Data     []Symbol // variables, by address
}

// A Symbol is a name from the symbol table.
type Symbol struct {
	Name          string
	Address, Size uint64
}

// File converts the binary at path, with the debug files that [locate.Find] finds
// for it. That search does not watch ctx, and its warnings come first in the Result's.
func File(ctx context.Context, path string, options Options) (*Result, error) {
	binary, err := locate.Open(path)
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	found, err := locate.Find(binary, locate.Options{Arch: options.Arch, Roots: options.DebugDirs, Jobs: options.Jobs})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	defer found.Close()
	options.Arch = found.Arch
	result, err := Convert(ctx, found.Inputs, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	result.Warnings = slices.Concat(found.Warnings, result.Warnings)
	return result, nil
}

// Convert converts the inputs, and closes none that is open. If ctx ends, it
// soon stops, and returns the context's cause.
func Convert(ctx context.Context, inputs []locate.Input, options Options) (*Result, error) {
	var result *Result
	err := mmap.Guard(func() (err error) {
		result, err = run(ctx, inputs, options)
		return err
	})
	// A step that was cut short may have passed for damage, so the result cannot be trusted.
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return result, err
}
