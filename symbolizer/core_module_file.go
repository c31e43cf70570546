package symbolizer

import (
	"os"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer/internal/source"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// A moduleFile is a file of a module's build.
type moduleFile struct {
	path     string // or where else it came from
	id       BuildID
	handle   *os.File        // nil for the vDSO
	headers  *object.File    // nil for a .gsym file
	identity access.Identity // when it was matched
	detail   locate.Detail   // if it was matched by its ID
}

// Where a moduleFile without a path is.
const (
	inCore       = "core"
	onDebuginfod = "debuginfod"
)

func (f *moduleFile) hasCode() bool { return f.headers != nil && !f.headers.DebugOnly }

func (f *moduleFile) isSymbolFile() bool { return f.headers != nil && f.headers.Format.IsSymbolFile() }

func (f *moduleFile) close() {
	if f == nil {
		return
	}
	if f.headers != nil {
		f.headers.Close()
	}
	_ = f.handle.Close() // read-only, and it may be nil
}

// newModuleFile takes over a handle.
func newModuleFile(path string, handle *os.File, identity access.Identity) (f *moduleFile, err error) {
	f = &moduleFile{path: path, handle: handle, identity: identity}
	if source.IsGSYM(handle) {
		f.id, err = summary.GSYMID(handle)
	} else if f.headers, err = object.Open(handle, ""); err == nil {
		f.id = f.headers.ID
	}
	if err != nil {
		_ = handle.Close() // read-only
		return nil, err
	}
	return f, nil
}

// hasLayoutOf reports whether a file has its code where the module does.
func (m *coreModule) hasLayoutOf(f *moduleFile) bool {
	if f.headers != nil {
		return m.core.file.HasLayoutOf(m.Module, &f.headers.Description)
	}
	region, err := mmap.File(f.handle)
	if err != nil {
		return false
	}
	defer region.Close()
	return m.hasFunctionsOf(region.Bytes(), &object.Description{})
}

// hasFunctionsOf is the same for the content of a .gsym file, given what is known of its binary.
func (m *coreModule) hasFunctionsOf(content []byte, binary *object.Description) (has bool) {
	err := mmap.Guard(func() error {
		r, err := gsym.NewReader(content)
		has = err == nil && m.HasFunctionsOf(r, m.BiasOf(binary))
		return err
	})
	return has && err == nil
}

// detailOf says how much debug data a file has or leads to on this machine.
func (s *Symbolizer) detailOf(f *moduleFile) locate.Detail {
	if f.headers == nil {
		return locate.PartialDWARF // as in a catalog, a .gsym file yields to the DWARF
	}
	// To find split units takes a pass over the DWARF. Compilers write this section when they make those.
	if f.headers.HasDWARF() && !f.headers.Has(".debug_gnu_pubnames") && !f.headers.Has(".gnu_debugaltlink") {
		return locate.WholeDWARF
	}
	options := s.loader.LocateOptions("", s.machine.openFileInTime)
	options.Elsewhere = nil // which is the same for every file of the build
	found, err := locate.Find(f.handle, options)
	if err != nil {
		return locate.ExportedNames
	}
	defer found.Close()
	return found.Detail
}

// locateHere is [Symbolizer.Locate] without debuginfod.
func (s *Symbolizer) locateHere(binary *moduleFile) (*locate.Found, error) {
	return locate.Find(binary.handle, s.loader.LocateOptions("", s.machine.openFileInTime))
}

func closeAll(files []*moduleFile) {
	for _, f := range files {
		f.close()
	}
}

func firstWithCode(files []*moduleFile) *moduleFile {
	for _, f := range files {
		if f.hasCode() {
			return f
		}
	}
	return nil
}

func (f *moduleFile) isStillAtPath(s *Symbolizer) bool {
	now, err := s.files().Stat(f.path)
	return err == nil && now.Identity == f.identity
}
