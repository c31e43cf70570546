package logfilter

import (
	"bytes"
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// SystemLibraryDirs returns the folders in which this machine keeps shared libraries, for any processor.
func SystemLibraryDirs() (dirs []string) {
	for _, pattern := range []string{
		"/usr/lib/*-linux-*", "/usr/lib64", "/usr/lib", "/usr/local/lib", "/usr/*-linux-*/lib", "/lib/*-linux-*", "/lib64", "/lib",
		"/usr/lib/jvm/*/lib", "/usr/lib/jvm/*/lib/server",
	} {
		found, _ := filepath.Glob(pattern) // it fails only for a bad pattern
		for _, dir := range found {
			if dir, err := filepath.EvalSymlinks(dir); err == nil && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

func isLibrary(name string) bool { return strings.Contains(name, ".so") }

// systemLibraries returns what this machine has by a library's name.
func (s *search) systemLibraries(name string) (files []symbolizer.Copy) {
	if !isLibrary(name) {
		return nil
	}
	for _, dir := range s.libraryDirs() {
		files = append(files, s.check(s.engine.Inspect(filepath.Join(dir, name)))...)
	}
	return files
}

// neededLibraries returns the names of the libraries that a binary is linked with.
func (img *image) neededLibraries() []string {
	if img.needed != nil {
		return img.needed
	}
	img.needed = []string{}
	_ = mmap.Guard(func() error { // on an error there are none
		f, err := elf.NewFile(bytes.NewReader(img.Bytes()))
		if err != nil {
			return err
		}
		needed, err := f.ImportedLibraries()
		img.needed = append(img.needed, needed...)
		return err
	})
	return img.needed
}

// stemOf drops the version from a binary's name, so that "app" can find "app-1.2", and "libx.so.1" "libx.so.1.0.3".
func stemOf(name string) string {
	name, _, _ = strings.Cut(name, ".so")
	for i := 1; i < len(name); i++ {
		rest := strings.TrimPrefix(name[i+1:], "v")
		if strings.IndexByte("-_.", name[i]) >= 0 && rest != "" && isDigit(rest[0]) {
			return name[:i]
		}
	}
	return name
}

// otherVersions returns the binaries of the catalog whose names differ from one only in their versions.
func (s *search) otherVersions(name string) (files []symbolizer.Copy) {
	if s.catalog == nil {
		return nil
	}
	entries, err := s.catalog.Entries()
	s.check(nil, err)
	stem := stemOf(name)
	seen := map[string]bool{}
	for _, e := range entries {
		if strings.HasPrefix(e.Name, stem) && stemOf(e.Name) == stem && isLibrary(e.Name) == isLibrary(name) && !seen[e.Name] {
			seen[e.Name] = true
			files = append(files, s.check(s.catalog.ByName(e.Name))...)
		}
	}
	return files
}
