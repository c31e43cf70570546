package symbolizer

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/stall"
	"github.com/gsymfs/gsymfs/symbolizer/internal/vfs"
)

// An opener is [access.Policy.Open], with or without the timeout.
type opener func(path string) (*os.File, access.Info, error)

// inTime runs work on a path, and returns [stall.ErrTimeout] if the catalog's timeout passes first.
func inTime[T any](c *Catalog, path string, work func() (T, error)) (T, error) {
	if c.symbolizer.stallTimeout == 0 {
		return work()
	}
	return stall.Do(context.Background(), &c.calls, path, c.symbolizer.stallTimeout, work)
}

// openInTime is the opener with the timeout. The collector closes a file that comes too late.
func (c *Catalog) openInTime(path string) (*os.File, access.Info, error) {
	type opened struct {
		file *os.File
		info access.Info
	}
	got, err := inTime(c, path, func() (opened, error) {
		f, info, err := c.policy().Open(path)
		if err == nil && info.Size > 0 {
			_, _ = f.ReadAt(make([]byte, 1), 0) // a stalled disk still opens from the kernel's caches
		}
		return opened{f, info}, err
	})
	return got.file, got.info, err
}

// openAnyInTime also opens a member of an archive. The timeout is for the disk, and not for the unpacking.
func (c *Catalog) openAnyInTime(path string) (*os.File, vfs.Info, error) {
	return c.files().OpenThrough(c.openInTime(path))
}

func (c *Catalog) openFileInTime(path string) (*os.File, error) {
	f, _, err := c.openAnyInTime(path)
	return f, err
}

// stalledEntries returns what a name that does not answer shows as. Its parent
// knows whether it is a folder, but not whether everyone may see it.
func (c *Catalog) stalledEntries(dir string, child fs.DirEntry) []Entry {
	if !child.IsDir() || c.policy().Public {
		return nil
	}
	return []Entry{{Name: child.Name(), Kind: FolderEntry, Target: Target{Path: join(dir, child.Name())}}}
}

// awaitEntries is entriesFor for a caller who must have the answer. It waits
// for any name but a stalled folder, so that ls -l can pass over that.
func (c *Catalog) awaitEntries(dir, name string) ([]Entry, error) {
	entries, err := lister{Catalog: c}.entriesFor(dir, name, c.openInTime)
	if !errors.Is(err, stall.ErrTimeout) {
		return entries, err
	}
	children, _ := c.policy().List(dir) // without them, we wait
	if i := slices.IndexFunc(children, func(child fs.DirEntry) bool { return child.Name() == name }); i >= 0 {
		entries = c.stalledEntries(dir, children[i])
	}
	if entries != nil {
		return entries, nil
	}
	return lister{Catalog: c}.entriesFor(dir, name, c.policy().Open)
}
