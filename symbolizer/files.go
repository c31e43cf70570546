package symbolizer

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/symbolizer/internal/vfs"
)

// An ArchiveError says why an archive's content cannot be used: it is damaged, encrypted or past a limit.
type ArchiveError = vfs.ArchiveError

func (s *Symbolizer) files() *vfs.FS { return s.loader.Files }

// Stat describes what a path leads to, on disk or in an archive.
func (s *Symbolizer) Stat(path string) (File, error) {
	info, err := s.files().Stat(path)
	return fileOf(info.Info), err
}

// OpenFile opens a regular file for a caller who reads it by offset. For a binary in an archive
// that is a copy, which the cache keeps too, so that the next run need not unpack it.
func (s *Symbolizer) OpenFile(path string) (*os.File, File, error) {
	f, info, err := s.openAndKeep(path)
	return f, fileOf(info.Info), err
}

func (s *Symbolizer) openAndKeep(path string) (*os.File, vfs.Info, error) {
	f, info, err := s.machine.openAnyInTime(path)
	if err == nil {
		s.files().Keep(f, info)
	}
	return f, info, err
}

// BinaryAt returns the path of the binary that people mean by one. That is the path itself, unless it names a dSYM bundle.
func (s *Symbolizer) BinaryAt(path string) string {
	if !strings.EqualFold(filepath.Ext(strings.TrimRight(path, "/")), ".dSYM") {
		return path
	}
	dir := join(path, "Contents/Resources/DWARF")
	entries, _ := s.machine.List(dir) // opening the path says what is wrong with it
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind != BinaryEntry || e.IsGSYM })
	isOther := func(e Entry) bool { return e.Target.Path != entries[0].Target.Path }
	if len(entries) == 0 || slices.ContainsFunc(entries, isOther) {
		return path
	}
	return entries[0].Target.Path
}
