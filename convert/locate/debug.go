package locate

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/packed"
)

// findDebugFile returns the file that a binary's DWARF was moved to, or failing
// that, one that has at least its symbols.
func (f *finder) findDebugFile(binary *candidate) *candidate {
	s := search{finder: f}
	link, err := binary.DebugLink()
	f.tolerate(err)
	var symbolsOnly string
	sameBuild := func(c *candidate) error {
		switch {
		case c.path == binary.path:
			return errSkip
		case c.ID != binary.ID:
			return mismatch(c.ID, binary.ID)
		case !c.HasCodeOf(&binary.Description):
			return errors.New("it does not match: its code is laid out differently")
		}
		return nil
	}
	linked := func(c *candidate) error {
		if err := sameBuild(c); err != nil {
			return err
		}
		return checkCRC(c, link.CRC)
	}
	withDWARF := func(check func(*candidate) error) func(*candidate) error {
		return func(c *candidate) error {
			if err := check(c); err != nil || c.HasDWARF() {
				return err
			}
			if symbolsOnly == "" && c.Has(".symtab") {
				symbolsOnly = c.path
			}
			return errSkip
		}
	}

	var found *candidate
	if binary.ID != "" {
		found = s.try(withDWARF(sameBuild), append(bundlePaths(binary), IDPaths(f.Roots, binary.ID)...)...)
	}
	if found == nil && binary.ID != "" {
		found = s.try(withDWARF(sameBuild), f.siblings(bundlePaths(binary))...)
	}
	if found == nil && link.Name != "" {
		found = s.try(withDWARF(linked), f.linkPaths(binary.path, link.Name)...)
	}
	if found == nil && f.isWorthSeekingDWARF(binary, link) {
		found = s.elsewhere(withDWARF(sameBuild), binary, binary.ID, binary.Format)
	}
	if found == nil && binary.ID == "" && link.Name != "" {
		quietly := func(c *candidate) error { return skipMismatch(withDWARF(linked)(c)) } // each release has one of that name
		found = s.query(quietly, Query{Binary: binary.path, Format: binary.Format, Name: filepath.Base(link.Name)})
	}
	if found == nil {
		found = s.fetch(withDWARF(sameBuild), binary.ID)
	}
	if found != nil {
		return found
	}
	s.giveUp()
	if symbolsOnly == "" {
		return nil
	}
	check := sameBuild
	if binary.ID == "" {
		check = func(c *candidate) error { return checkCRC(c, link.CRC) }
	}
	again := search{finder: f} // s would skip a path that it has tried
	return again.try(check, symbolsOnly)
}

// isWorthSeekingDWARF weighs a search that, if it finds nothing, reads every archive. A file that names
// only a PDB has no DWARF to find, and one with a Breakpad file beside it has its lines.
func (f *finder) isWorthSeekingDWARF(binary *candidate, link object.DebugLink) bool {
	return f.Elsewhere != nil && (binary.PDBPath() == "" || link.Name != "") && !f.hasBreakpadAtHand(binary)
}

func skipMismatch(err error) error {
	if err == nil || IsTransient(err) {
		return err
	}
	return errSkip
}

func mismatch(got, want object.ID) error {
	return fmt.Errorf("it does not match: its ID is %q, not %q", got, want)
}

// checkCRC accepts a compressed file whether the link was made before it was compressed or after.
func checkCRC(c *candidate, want uint32) error {
	got, err := checksum(io.NewSectionReader(c.handle, 0, math.MaxInt64))
	if err == nil && got != want && object.IsPacked(c.handle) {
		got, err = unpackedChecksum(c.handle)
	}
	if err == nil && got != want {
		return fmt.Errorf("it does not match: its checksum is %08x, not %08x", got, want)
	}
	return err
}

func checksum(r io.Reader) (uint32, error) {
	sum := crc32.NewIEEE()
	_, err := io.CopyBuffer(sum, r, make([]byte, 256<<10))
	return sum.Sum32(), err
}

func unpackedChecksum(f io.ReaderAt) (uint32, error) {
	r, err := packed.Open(f)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	return checksum(r)
}

// siblings lists the folders that hold paths. The file in a dSYM bundle keeps the
// name that the program was linked under, which rustc and installers then change.
func (f *finder) siblings(paths []string) (all []string) {
	for _, path := range paths {
		dir := filepath.Dir(path)
		// Open is where a caller learns what the result depends on, and gives up on a stalled path.
		file, err := f.Open(dir)
		if err == nil {
			_ = file.Close() // read-only
		}
		if f.fails(err) || !errors.Is(err, syscall.EISDIR) {
			continue
		}
		names, err := f.ReadDir(dir)
		f.tolerate(err)
		slices.Sort(names)
		for _, name := range names {
			all = append(all, filepath.Join(dir, name))
		}
	}
	return all
}
