package locate

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gsymfs/gsymfs/convert/object"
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
			return errPass
		case c.ID != binary.ID:
			return mismatch(c.ID, binary.ID)
		case c.Arch != binary.Arch || !slices.Equal(c.CodeRanges(), binary.CodeRanges()):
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
			return errPass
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
	if binary.ID == "" {
		sameBuild = func(c *candidate) error { return checkCRC(c, link.CRC) }
	}
	return (&search{finder: f}).try(sameBuild, symbolsOnly)
}

func mismatch(got, want object.ID) error {
	return fmt.Errorf("it does not match: its ID is %q, not %q", got, want)
}

func checkCRC(c *candidate, want uint32) error {
	sum := crc32.NewIEEE()
	if _, err := io.CopyBuffer(sum, io.NewSectionReader(c.handle, 0, math.MaxInt64), make([]byte, 256<<10)); err != nil {
		return err
	}
	if sum.Sum32() != want {
		return fmt.Errorf("it does not match: its checksum is %08x, not %08x", sum.Sum32(), want)
	}
	return nil
}

// under returns where a path would be under each root.
func under(roots []string, path string) []string {
	path = strings.TrimPrefix(path, filepath.VolumeName(path)) // a drive cannot be inside a folder
	paths := make([]string, len(roots))
	for i, root := range roots {
		paths[i] = filepath.Join(root, path)
	}
	return paths
}

// IDPaths returns where the debug file with a build ID would be under each root.
func IDPaths(roots []string, id object.ID) []string {
	if len(id) < 2 {
		return nil
	}
	return under(roots, filepath.Join(".build-id", id[:1].String(), id[1:].String()+".debug"))
}

// linkPaths are gdb's, and then the top of each root, for a binary that has moved.
func (f *finder) linkPaths(binary, name string) []string {
	dir := filepath.Dir(binary)
	return slices.Concat(
		[]string{from(dir, "./"+name), from(dir, ".debug/"+name)},
		under(f.Roots, filepath.Join(installed(dir), name)),
		under(f.Roots, name),
	)
}

// bundlePaths returns where dsymutil and Xcode put the DWARF of a Mach-O file:
// beside it, or beside a bundle such as Tool.app that holds it.
func bundlePaths(binary *candidate) (paths []string) {
	if !binary.IsMachO() {
		return nil
	}
	inside := filepath.Join(".dSYM/Contents/Resources/DWARF", filepath.Base(binary.path))
	for path := binary.path; path != filepath.Dir(path); path = filepath.Dir(path) {
		if path == binary.path || filepath.Ext(path) != "" {
			paths = append(paths, path+inside)
		}
	}
	return paths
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

func (f *finder) findSupplement(holder *candidate) {
	link, err := holder.SupplementLink()
	f.tolerate(err)
	if link.Path == "" {
		return
	}
	check := func(c *candidate) error {
		// The ID may be in the same section as a link.
		if _, err := c.SupplementLink(); IsTransient(err) {
			return err
		}
		if id := c.SupplementID(); id != link.ID || id == "" {
			return mismatch(id, link.ID)
		}
		return nil
	}
	dir, base := filepath.Dir(holder.path), filepath.Base(link.Path)
	// The link holds the path that the file had when installed, and a package
	// may since have been unpacked anywhere.
	_, underDWZ, _ := strings.Cut(link.Path, ".dwz/")
	paths := slices.Concat([]string{from(dir, link.Path), filepath.Join(dir, base)}, IDPaths(f.Roots, link.ID))
	if underDWZ != "" {
		paths = append(paths, under(f.Roots, filepath.Join(".dwz", underDWZ))...)
	}
	if filepath.IsAbs(link.Path) {
		paths = append(paths, under(f.Roots, link.Path)...)
	}
	s := search{finder: f}
	found := s.try(check, paths...)
	if found == nil {
		found = s.fetch(check, link.ID)
	}
	if found == nil {
		s.giveUp()
		f.Detail = PartialDWARF
		f.warnf("the supplementary debug file %s was not found, so some inlined functions have no name", link.Path)
		return
	}
	found.Close()
	f.use(found, Supplement)
}
