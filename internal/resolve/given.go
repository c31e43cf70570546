package resolve

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/module"
)

// IsGSYM reports whether f starts as a GSYM file does.
func IsGSYM(f *os.File) bool {
	var magic [4]byte
	_, err := f.ReadAt(magic[:], 0)
	return err == nil && gsym.HasMagic(magic[:])
}

// GSYMID returns the ID in the header of a GSYM file.
func GSYMID(f *os.File) (id object.ID, err error) {
	region, err := mmap.File(f)
	if err != nil {
		return "", err
	}
	defer region.Close()
	err = mmap.Guard(func() error {
		r, err := gsym.NewReader(region.Bytes())
		if err == nil {
			id = object.ID(r.Header().UUID)
		}
		return err
	})
	return id, err
}

// gsymBeside opens the .gsym file next to the binary, if it was made from this build.
func (l *loader) gsymBeside(want object.ID) *os.File {
	f, err := l.open(l.b.Path + ".gsym")
	if err != nil {
		return nil
	}
	id, err := GSYMID(f)
	l.noteShortage(err)
	if err == nil && id != "" && id == want.InGSYM() {
		return f
	}
	why := cmp.Or(err, fmt.Errorf("it does not match: its ID is %q, not %q", id, want))
	if err == nil && want == "" {
		why = errors.New("the binary has no build ID to match it by")
	}
	l.b.warnings = append(l.b.warnings, fmt.Sprintf("%s is ignored: %v", f.Name(), why))
	_ = f.Close() // read-only
	return nil
}

// useGSYM serves a copy of a file, since its owner may rewrite it in place.
func (l *loader) useGSYM(f *os.File) error {
	stamp, err := l.watch.stampOf(f)
	if err != nil {
		return err
	}
	if stamp.Size > math.MaxUint32 {
		return fmt.Errorf("it is %w", gsym.ErrTooLarge)
	}
	l.noteChange(stamp.Identity)
	// No cache holds the copy, so its key need not follow from its content.
	key := sha256.Sum256(fmt.Append(nil, stamp))
	return l.use(key, func() (*module.Module, Origin, error) {
		data, err := module.Fill(func(into *os.File) error {
			if _, err := io.Copy(into, io.NewSectionReader(f, 0, stamp.Size)); err != nil {
				return err
			}
			return stamp.Verify(f, into)
		})
		if err != nil {
			return nil, Given, err
		}
		m, err := module.FromGSYM(data)
		return m, Given, err
	})
}
