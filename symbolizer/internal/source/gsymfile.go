package source

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/shortage"
	"github.com/gsymfs/gsymfs/internal/span"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// IsGSYM reports whether f starts as a GSYM file does.
func IsGSYM(f *os.File) bool {
	var magic [4]byte
	_, err := f.ReadAt(magic[:], 0)
	return err == nil && gsym.HasMagic(magic[:])
}

// gsymFile loads a target that is itself a .gsym file.
func (a *attempt) gsymFile(f *os.File) (Result, error) {
	id, err := summary.GSYMID(f)
	if err != nil {
		return Result{}, err
	}
	result, err := a.copyGSYM(f)
	result.Description.ID = id
	return result, err
}

// givenGSYM uses a .gsym file that was made from a binary without DWARF: the one next to it, or else any with its ID.
func (a *attempt) givenGSYM() (Result, error) {
	if outranksGSYM(a.found) || a.target.Path == "" {
		return Result{}, errNext
	}
	result, err := a.gsymAt(gsymPath(a.target))
	if !errors.Is(err, errNext) || a.found.ID == "" || a.found.Format.IsSymbolFile() {
		return result, err
	}
	for path, err := range a.pairing.candidates(a.Pairer, a.watch, gsymQuery(a.found)) {
		switch {
		case err == nil:
			result, err = a.gsymAt(path)
		case !locate.IsTransient(err): // the search for DWARF has warned of it
			continue
		}
		if !errors.Is(err, errNext) {
			return result, err
		}
	}
	return Result{}, errNext
}

func gsymQuery(found *locate.Found) locate.Query {
	return locate.Query{Binary: found.Inputs[0].File.Name(), ID: found.ID, IDIsWeak: found.Format.HasWeakID()}
}

func (a *attempt) hasGSYMBeside(id object.ID) bool {
	if a.target.Path == "" {
		return false
	}
	f, err := a.watch.Open(gsymPath(a.target))
	if err != nil {
		return false
	}
	defer f.Close()
	got, err := summary.GSYMID(f)
	return err == nil && got == id && id != ""
}

func (a *attempt) gsymAt(path string) (Result, error) {
	f, err := a.watch.Open(path)
	if shortage.Is(err) {
		return Result{}, err
	}
	if err != nil {
		return Result{}, errNext
	}
	defer f.Close()
	err = summary.ReadGSYM(f, func(r *gsym.Reader) error { return checkGSYM(r, &a.found.Description) })
	if shortage.Is(err) {
		return Result{}, err
	}
	if err != nil {
		a.ignored = slices.Compact(append(a.ignored, fmt.Sprintf("%s is ignored: %v", f.Name(), err))) // its ID can lead to it again
		return Result{}, errNext
	}
	result, err := a.copyGSYM(f)
	result.Description = a.found.Description
	result.DebugFiles = []string{f.Name()}
	result.Warnings = a.found.Warnings
	return result, err
}

// outranksGSYM reports whether the files at hand say as much as a .gsym file can.
// A Breakpad file often lacks inlined calls that its DWARF had.
func outranksGSYM(found *locate.Found) bool {
	return found.Detail == locate.WholeDWARF || found.Detail == locate.PartialDWARF && !hasRole(found, locate.Symbols)
}

func gsymPath(binary Target) string { return binary.Path + ".gsym" }

// checkGSYM returns why a GSYM file is not known to be that of a build.
func checkGSYM(r *gsym.Reader, binary *object.Description) error {
	id, want := object.ID(r.Header().UUID), binary.ID
	switch {
	case want == "":
		return errors.New("the binary has no build ID to match it by")
	case !want.Matches(id):
		return fmt.Errorf("it does not match: its ID is %q, not %q", id, want)
	case r.Len() > 0 && isBelowImage(r.Start(0), binary):
		return errors.New("its addresses lie below the binary's, as when a symbol file is converted alone")
	}
	return nil
}

// isBelowImage allows for firmware, whose first segment need not be its lowest.
func isBelowImage(address uint64, binary *object.Description) bool {
	inSegment := slices.ContainsFunc(binary.Segments, func(s object.Segment) bool { return address-s.Address < s.Size })
	return address < binary.ImageStart && !inSegment && !span.Set(binary.CodeRanges()).Contains(address)
}

// copyGSYM serves a copy of a file, since its owner may rewrite it in place.
func (a *attempt) copyGSYM(f *os.File) (Result, error) {
	stamp, err := a.watch.Stamp(f)
	if err != nil {
		return Result{}, err
	}
	if stamp.Size > math.MaxUint32 {
		return Result{}, fmt.Errorf("it is %w", gsym.ErrTooLarge)
	}
	a.watch.Keep(f)
	// No cache holds the copy, so its key need not follow from its content.
	key := sha256.Sum256(fmt.Append(nil, stamp))
	entry, err := a.modules.Get(key, func() (*module.Module, error) {
		pager, err := a.pageGSYM(f, stamp)
		if err != nil {
			return nil, err
		}
		return module.OpenGSYM(pager, a.Module)
	})
	return Result{Entry: entry, Origin: Given, Changed: later(time.Time{}, a.watch.OnDisk(f))}, err
}

// lazyGSYMTime is how long the copying of a .gsym file may be put off. A command that reads a
// few addresses has ended by then, and one that runs on will not depend on the file for long.
const lazyGSYMTime = 50 * time.Millisecond

func (a *attempt) pageGSYM(f *os.File, stamp access.Stamp) (*mmap.Pager, error) {
	own, err := mmap.Dup(f)
	if err != nil {
		return nil, err
	}
	pager, err := mmap.NewPager(fileid.Unchanged{File: own, Identity: stamp.Identity})
	if err != nil {
		return nil, err
	}
	if a.LazyGSYM && stamp.Settled() {
		time.AfterFunc(lazyGSYMTime, func() { _ = pager.Load() }) // the next lookup gets the error
		return pager, nil
	}
	err = pager.Load()
	if err == nil {
		err = stamp.Verify(f, bytes.NewReader(pager.Bytes()))
	}
	if err != nil {
		pager.Close()
		return nil, err
	}
	return pager, nil
}
