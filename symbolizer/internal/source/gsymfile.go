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
)

// IsGSYM reports whether f starts as a GSYM file does.
func IsGSYM(f *os.File) bool {
	var magic [4]byte
	_, err := f.ReadAt(magic[:], 0)
	return err == nil && gsym.HasMagic(magic[:])
}

// GSYMID returns the ID in the header of a GSYM file.
func GSYMID(f *os.File) (id object.ID, err error) {
	err = readGSYM(f, func(r *gsym.Reader) error {
		id = object.ID(r.Header().UUID)
		return nil
	})
	return id, err
}

// readGSYM calls read with a Reader that lasts only for that call.
func readGSYM(f *os.File, read func(*gsym.Reader) error) error {
	region, err := mmap.File(f)
	if err != nil {
		return err
	}
	defer region.Close()
	return mmap.Guard(func() error {
		r, err := gsym.NewReader(region.Bytes())
		if err != nil {
			return err
		}
		return read(r)
	})
}

// gsymFile loads a target that is itself a .gsym file.
func (a *attempt) gsymFile(f *os.File) (Result, error) {
	id, err := GSYMID(f)
	if err != nil {
		return Result{}, err
	}
	result, err := a.copyGSYM(f)
	result.Description.ID = id
	return result, err
}

// gsymBeside uses the .gsym file next to a binary without DWARF, if it was made from this build.
func (a *attempt) gsymBeside() (Result, error) {
	if outranksGSYM(a.found) || a.target.Path == "" {
		return Result{}, errNext
	}
	f, err := a.watch.Open(gsymPath(a.target))
	if shortage.Is(err) {
		return Result{}, err
	}
	if err != nil {
		return Result{}, errNext
	}
	defer f.Close()
	err = readGSYM(f, func(r *gsym.Reader) error { return checkGSYM(r, &a.found.Description) })
	if shortage.Is(err) {
		return Result{}, err
	}
	if err != nil {
		a.ignored = append(a.ignored, fmt.Sprintf("%s is ignored: %v", f.Name(), err))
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
	hasSymbolFile := slices.ContainsFunc(found.Inputs, func(in locate.Input) bool { return in.Role == locate.Symbols })
	return found.Detail == locate.WholeDWARF || found.Detail == locate.PartialDWARF && !hasSymbolFile
}

func gsymPath(binary Target) string { return binary.Path + ".gsym" }

// checkGSYM returns why a GSYM file is not known to be that of a build.
func checkGSYM(r *gsym.Reader, binary *object.Description) error {
	id, want := object.ID(r.Header().UUID), binary.ID
	switch {
	case want == "":
		return errors.New("the binary has no build ID to match it by")
	case id != want && id != want.InGSYM(): // version 2 has the whole ID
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
	// No cache holds the copy, so its key need not follow from its content.
	key := sha256.Sum256(fmt.Append(nil, stamp))
	entry, err := a.modules.Get(key, func() (*module.Module, error) {
		pager, err := a.pageGSYM(f, stamp)
		if err != nil {
			return nil, err
		}
		return module.OpenGSYM(pager, a.Module)
	})
	return Result{Entry: entry, Origin: Given, Changed: time.Unix(0, stamp.Changed)}, err
}

// lazyGSYMTime is how long the copying of a .gsym file may be put off. A command that reads a
// few addresses has ended by then, and one that runs on will not depend on the file for long.
const lazyGSYMTime = 50 * time.Millisecond

func (a *attempt) pageGSYM(f *os.File, stamp access.Stamp) (*mmap.Pager, error) {
	own, err := mmap.Dup(f)
	if err != nil {
		return nil, err
	}
	pager, err := mmap.NewPager(stampedFile{own, stamp})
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

// A stampedFile is a file whose reads fail once its identity has changed.
type stampedFile struct {
	*os.File
	stamp access.Stamp
}

func (f stampedFile) Size() int64 { return f.stamp.Size }

// ReadAt looks last, since a write changes the identity before it changes any byte.
func (f stampedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if now, _ := fileid.Of(f.File); now != f.stamp.Identity {
		return 0, fileid.ErrChanged
	}
	return n, err
}
