package locate

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/convert/internal/breakpad"
	"github.com/gsymfs/gsymfs/convert/object"
)

// findBreakpad looks for a binary's symbol file, and reports whether the inputs now have one.
// It adds nothing to Missing, since most binaries never had such a file.
func (f *finder) findBreakpad(binary *candidate) bool {
	if binary.Format == object.Breakpad {
		// It keeps the least Detail. Its addresses need not be link-time ones, so any other copy of the build must outrank it.
		return true
	}
	found := f.searchForBreakpad(binary)
	if found == nil {
		return false
	}
	defer found.Close()
	f.use(found, Symbols)
	f.Detail = PartialDWARF // the DWARF that it came from would say more
	return true
}

// hasBreakpadAtHand reports whether a usual place has the binary's symbol file. It records nothing.
func (f *finder) hasBreakpadAtHand(binary *candidate) bool {
	probe := finder{Options: f.Options, Found: new(Found), pool: f.pool}
	probe.Elsewhere = nil
	found := probe.searchForBreakpad(binary)
	if found != nil {
		found.discard()
	}
	return found != nil
}

func (f *finder) searchForBreakpad(binary *candidate) *candidate {
	if !binary.HasImageStart || binary.Format == object.PDB {
		return nil
	}
	s := search{finder: f}
	check := func(c *candidate) error { return checkBreakpad(c, binary) }
	paths := append(breakpadPathsBeside(binary), f.breakpadStorePaths(binary)...)
	if found := s.try(check, paths...); found != nil {
		return found
	}
	return s.elsewhere(check, binary, binary.ID, object.Breakpad)
}

// checkBreakpad returns why a file is not known to be the symbol file of a binary.
func checkBreakpad(c, binary *candidate) error {
	switch {
	case c.Format != object.Breakpad:
		return errSkip // debug files in ELF are often named .sym too
	case binary.ID == "":
		// For ELF, dump_syms then hashes the first 4 KiB of code, which many rebuilds leave as it is.
		return errors.New("the binary has no build ID to match it by")
	case c.Age != binary.Age && asGUID(c.ID) == asGUID(binary.ID):
		return fmt.Errorf("it does not match: its age is %d, not %d", c.Age, binary.Age)
	case c.ID != binary.ID && c.ID != asGUID(binary.ID):
		return mismatch(c.ID, binary.ID)
	}
	return nil
}

// asGUID returns as much of an ID as a symbol file with no code ID has.
func asGUID(id object.ID) object.ID {
	var guid [breakpad.GUIDSize]byte
	copy(guid[:], id)
	return object.ID(guid[:])
}

// breakpadPathsBeside returns app.exe.sym, and also app.sym, as tools for Windows name it.
func breakpadPathsBeside(binary *candidate) []string {
	paths := []string{binary.path + ".sym"}
	if binary.Format == object.PE {
		paths = append(paths, strings.TrimSuffix(binary.path, filepath.Ext(binary.path))+".sym")
	}
	return paths
}

// breakpadStorePaths returns where a store would have the symbol file, if the store
// is the binary's folder, the folder "symbols" there, or a root.
func (f *finder) breakpadStorePaths(binary *candidate) (paths []string) {
	if binary.ID == "" {
		return nil
	}
	dir := filepath.Dir(binary.path)
	stores := slices.Concat([]string{dir, filepath.Join(dir, "symbols")}, f.Roots)
	for _, entry := range storeEntries(binary) {
		paths = append(paths, under(stores, entry)...)
	}
	return paths
}

// storeEntries returns the paths in a store that a binary's symbol file may have: NAME/DEBUG-ID/NAME.sym.
func storeEntries(binary *candidate) (entries []string) {
	name, guid := filepath.Base(binary.path), []byte(asGUID(binary.ID))
	if binary.Format == object.ELF {
		guid = breakpad.SwapGUID(guid)
	}
	// Google's tools write the age in lower case, and Microsoft's in upper.
	for _, id := range []string{fmt.Sprintf("%X%x", guid, binary.Age), fmt.Sprintf("%X%X", guid, binary.Age)} {
		entries = append(entries, filepath.Join(name, id, name+".sym"))
		if soname := binary.SOName(); soname == filepath.Base(soname) && filepath.IsLocal(soname) {
			entries = append(entries, filepath.Join(soname, id, soname+".sym"))
		}
		if binary.Format == object.PE {
			stem := strings.TrimSuffix(name, filepath.Ext(name))
			entries = append(entries, filepath.Join(stem+".pdb", id, stem+".sym"))
		}
	}
	return entries
}
