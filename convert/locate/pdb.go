package locate

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gsymfs/gsymfs/convert/object"
)

// findPDB reports whether the binary is a PDB or has one. It prefers a full PDB to one with only public symbols.
func (f *finder) findPDB(binary *candidate) bool {
	if binary.Format == object.PDB {
		f.Detail = detailOfPDB(binary)
		return true
	}
	if binary.PDBPath() == "" {
		return false
	}
	sameBuild := func(c *candidate) error { return checkPDB(c, binary) }
	var stripped string
	full := func(c *candidate) error {
		if err := sameBuild(c); err != nil || !c.PDB().Stripped {
			return err
		}
		if stripped == "" {
			stripped = c.path
		}
		return errSkip
	}

	s := search{finder: f}
	found := s.tryPDBPaths(full, binary)
	if found == nil {
		found = s.elsewhere(full, binary, binary.ID, object.PDB)
	}
	if found != nil {
		f.Missing, f.Wanted = nil, nil // they are of DWARF, which was sought first
	} else {
		s.giveUp()
		again := search{finder: f} // s would skip a path that it has tried
		found = again.try(sameBuild, stripped)
	}
	if found == nil {
		return false
	}
	defer found.Close()
	f.Detail = detailOfPDB(found)
	f.use(found, Symbols)
	return true
}

func detailOfPDB(c *candidate) Detail {
	if c.PDB().Stripped {
		return AllNames
	}
	return WholeDWARF
}

func checkPDB(c, binary *candidate) error {
	switch {
	case c.Format != object.PDB:
		return errors.New("it is not a PDB")
	case asGUID(c.ID) != asGUID(binary.ID):
		return mismatch(c.ID, binary.ID)
	case c.Age != binary.Age:
		return fmt.Errorf("it does not match: its age is %d, not %d", c.Age, binary.Age)
	}
	return nil
}

// tryPDBPaths tries the usual places. Each list is made only if those before it fail, since that takes system calls.
func (s *search) tryPDBPaths(check func(*candidate) error, binary *candidate) *candidate {
	stated := strings.ReplaceAll(binary.PDBPath(), `\`, "/")
	name := path.Base(stated)
	dir, file := filepath.Split(binary.path)
	ownName := strings.TrimSuffix(file, filepath.Ext(file)) + ".pdb"
	for _, paths := range []func() []string{
		func() []string { return []string{filepath.Join(dir, name), filepath.Join(dir, ownName)} },
		func() []string { return statedPaths(dir, stated) },
		func() []string { return s.inAnyCase(binary.path, name, ownName) },
		func() []string { return under(s.Roots, name) },
		func() []string { return s.storePaths(binary, name) },
	} {
		// In a store, a folder has the PDB's name.
		if found := s.try(check, slices.DeleteFunc(paths(), s.isFolder)...); found != nil {
			return found
		}
	}
	return nil
}

func (f *finder) isFolder(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	file, err := f.Open(path)
	if err == nil {
		_ = file.Close() // read-only
	}
	return !f.fails(err) && errors.Is(err, syscall.EISDIR)
}

// statedPaths returns what the path in a PE file means here. Where there are no drives, its drive is the root.
func statedPaths(dir, stated string) []string {
	if strings.HasPrefix(stated, "//") {
		return nil // a binary must not make Windows log in to a server
	}
	if len(stated) > 2 && stated[1:3] == ":/" && filepath.VolumeName(stated) == "" {
		stated = stated[2:]
	}
	return []string{from(dir, filepath.FromSlash(stated))}
}

// inAnyCase returns the files beside another that Windows would take to have one of some names.
func (f *finder) inAnyCase(beside string, names ...string) []string {
	if !filepath.IsAbs(beside) {
		return nil
	}
	return slices.DeleteFunc(f.siblings([]string{beside}), func(path string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(filepath.Base(path), name) })
	})
}

// storePaths returns where a symbol store would have the PDB. A store may be a root, the
// binary's folder, or the one that the binary is in itself, as STORE/app.exe/KEY/app.exe.
func (f *finder) storePaths(binary *candidate, name string) (paths []string) {
	dir := filepath.Dir(binary.path)
	stores := append([]string{dir}, f.Roots...)
	if above := filepath.Dir(dir); strings.EqualFold(filepath.Base(above), filepath.Base(binary.path)) {
		stores = append(stores, filepath.Dir(above))
	}
	key := fmt.Sprintf("%X%X", string(asGUID(binary.ID)), binary.Age)
	for _, store := range stores {
		paths = append(paths, filepath.Join(store, name, key, name))
		for _, name := range slices.Compact([]string{name, strings.ToLower(name)}) {
			// A large store has a tier of folders for the first two letters.
			for _, folder := range []string{filepath.Join(store, name), filepath.Join(store, name[:min(2, len(name))], name)} {
				if f.isFolder(folder) {
					paths = append(paths, storeForms(folder, key, name)...)
				}
			}
		}
	}
	return paths
}

// storeForms returns the paths of a PDB in its folder of a store: plain, as a cabinet, and as MSFZ.
func storeForms(folder, key, name string) (paths []string) {
	const guidDigits = 32
	packed := name[:len(name)-1] + "_"
	lower := strings.ToLower(key)
	for _, key := range slices.Compact([]string{key, key[:guidDigits] + lower[guidDigits:], lower}) {
		dir := filepath.Join(folder, key)
		paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, packed), filepath.Join(dir, "msfz0", name))
	}
	return paths
}
