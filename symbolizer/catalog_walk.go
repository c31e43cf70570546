package symbolizer

import (
	"cmp"
	"io/fs"
	"iter"
)

// Walk yields every binary and .gsym file in the catalog, as its BinaryEntry.
// A folder that cannot be read is yielded as an error.
func (c *Catalog) Walk() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		pending := []string{c.dir}
		for len(pending) > 0 {
			entries, err := c.listForWalk(pending[0])
			pending = pending[1:]
			if err != nil && !yield(Entry{}, err) {
				return
			}
			for _, e := range entries {
				if e.Kind == FolderEntry {
					pending = append(pending, e.Target.Path)
				} else if e.Kind == BinaryEntry && !yield(e, nil) {
					return
				}
			}
		}
	}
}

// listForWalk is List, but below the top it gives up on a stalled folder.
func (c *Catalog) listForWalk(dir string) ([]Entry, error) {
	if dir == c.dir {
		return c.List(dir)
	}
	children, err := inTime(c, dir, func() ([]fs.DirEntry, error) {
		// A container's root has /proc and /sys, which are vast and hold no binary.
		if c.policy().IsKernelFolder(dir) {
			return nil, nil
		}
		return c.policy().List(dir)
	})
	entries, entriesErr := c.entriesOf(dir, children, c.openInTime)
	return entries, cmp.Or(err, entriesErr)
}
