package symbolizer

import (
	"sync/atomic"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// A loadable is the binary that a debug file was taken from, which has the segments that the debug file lacks.
// It is sought only once an offset is asked for, since a search that finds nothing reads every archive.
type loadable struct {
	symbolizer *Symbolizer
	found      atomic.Pointer[object.Description]
}

// loadableFor returns nil for a file that needs none, or can have none.
func (s *Symbolizer) loadableFor(info *Info) *loadable {
	if !info.DebugOnly || info.Relocatable || info.ID == "" || info.Format.IsSymbolFile() {
		return nil
	}
	return &loadable{symbolizer: s}
}

// SeeksLoadable reports whether it is a debug file that has its binary sought, for offsets into that.
func (info *Info) SeeksLoadable() bool { return info.loadable != nil }

// mustSearchFor reports whether resolving an address would start that search.
func (info *Info) mustSearchFor(a Address) bool {
	return a.FileOffset && info.loadable != nil && info.loadable.found.Load() == nil
}

// headersFor returns the headers by which an address is resolved.
func (info *Info) headersFor(a Address) (*object.Description, error) {
	if !a.FileOffset || info.loadable == nil {
		return &info.Description, nil
	}
	if found := info.loadable.found.Load(); found != nil {
		return found, nil
	}
	return info.seekLoadable()
}

// seekLoadable returns the debug file's own headers if it finds none.
func (info *Info) seekLoadable() (*object.Description, error) {
	s := info.loadable.symbolizer
	wants := func(s summary.Slice) bool { return s.ID == info.ID && s.IsLoadable() }
	for e, err := range s.pairer.seek(quest{from: s.realPath(info.Target.Path), id: info.ID, wants: wants}) {
		var found *object.Description
		if err == nil {
			found, err = s.describe(e.Target)
		}
		if err := onlyShortage(err); err != nil {
			return nil, err
		}
		if found != nil && found.ID == info.ID && info.HasCodeOf(found) && info.PrelinkShift(found) == 0 && !found.DebugOnly {
			info.loadable.found.Store(found)
			return found, nil
		}
	}
	return &info.Description, nil
}

// realPath returns a path without links, or else as it is.
func (s *Symbolizer) realPath(path string) string {
	if file, err := s.Stat(path); err == nil {
		return file.Path
	}
	return path
}

func (s *Symbolizer) describe(target Target) (*object.Description, error) {
	f, _, err := s.OpenFile(target.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	binary, err := object.Open(f, target.Arch)
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	description := binary.Description // a copy, which does not keep the file from the collector
	return &description, nil
}
