package symbolizer

import (
	"bytes"
	"fmt"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/mmap"
)

// byEvidence is for a module without a build ID. The catalog's single binaries
// come before its folders, and those before the machine, so that the user can settle a doubt.
func (s *moduleSearch) byEvidence() error {
	for _, step := range []struct {
		place place
		// A rebuild replaces the file at one of these, and often leaves all that a core holds as it was.
		rebuilt []string
	}{
		{at(s.core.catalog.singles), nil},
		{s.named, s.ownPaths()},
		{at(s.usualPaths()), s.usualPaths()},
	} {
		err := s.try(step.place, func(f *moduleFile) string {
			switch {
			case f.headers == nil || !s.core.file.Matches(s.Module, f.handle, &f.headers.Description):
				return "does not match it"
			case !s.isCertain(f) && f.identity.Changed > s.core.written && s.isAt(step.rebuilt, f.identity):
				return "has changed since the core was written, so name it if it is the same build"
			}
			return ""
		})
		if err != nil {
			return err
		}
		if len(s.files) > 0 {
			return s.settle()
		}
	}
	return nil
}

// settle takes the files that match the core, unless their frames could differ.
func (s *moduleSearch) settle() error {
	err := mmap.Guard(func() error {
		for i, f := range s.files {
			for _, other := range s.files[:i] {
				if !isSameBuild(f.headers, other.headers) {
					return s.missing(fmt.Sprintf("both %s and %s match it, so name the right one", other.path, f.path))
				}
			}
		}
		return nil
	})
	first := s.files[0]
	if err != nil || first.id == "" {
		return err
	}
	// The core lacks the ID but the binary has one, which may lead to its debug file.
	closeAll(s.files)
	s.findings, s.seen = findings{}, map[string]bool{}
	return s.byID(first.id, []string{first.path})
}

// isSameBuild allows for one of the two being stripped.
func isSameBuild(a, b *object.File) bool {
	if a.ID != "" || b.ID != "" {
		return a.ID == b.ID
	}
	for _, s := range a.Code {
		if !bytes.Equal(a.CodeAt(s.Start), b.CodeAt(s.Start)) {
			return false
		}
	}
	lines, _ := a.Section(".debug_line").Bytes() // damaged ones give no frames to differ in
	otherLines, _ := b.Section(".debug_line").Bytes()
	return len(lines) == 0 || len(otherLines) == 0 || bytes.Equal(lines, otherLines)
}

// isCertain reports whether a binary that matches the module does so by a hash of its content. Go has one in the first page.
func (m *coreModule) isCertain(binary *moduleFile) bool {
	return m.ID != "" || m.HasHeader() && binary.headers.Has(".note.go.buildid")
}

// doubtfulFile returns the module's binary if that has been found and is not certain, or else nil.
func (m *coreModule) doubtfulFile() *moduleFile {
	f := firstWithCode(m.local.peek().files)
	if f == nil || m.isCertain(f) || m.refuted.Load() {
		return nil
	}
	return f
}
