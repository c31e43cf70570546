package catalog

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

// An index is one scan of the source. It never changes.
type index struct {
	byID   map[object.ID][]Entry
	byName map[string][]Entry
	ids    map[file]object.ID // those that last, to spare the next scan
	stale  time.Time          // when another scan is allowed
}

type file struct {
	access.Stamp
	arch string
}

// current returns an index that is no older than the rate of scans allows.
func (c *Catalog) current() *index {
	c.scanning.Lock()
	defer c.scanning.Unlock()
	return c.scanIfStale()
}

func (c *Catalog) scanIfStale() *index {
	old, start := c.index.Load(), time.Now()
	if old != nil && start.Before(old.stale) {
		return old
	}
	x := &index{byID: map[object.ID][]Entry{}, byName: map[string][]Entry{}, ids: map[file]object.ID{}}
	for e, err := range c.Walk() {
		if err != nil {
			continue // as if it were empty
		}
		key := file{e.stamp, e.Target.Arch}
		id, lasting := cmp.Or(old, x).ids[key]
		if !lasting {
			id, lasting = c.readID(e)
		}
		if lasting {
			x.ids[key] = id
		}
		if id != "" {
			x.byID[id] = append(x.byID[id], e)
		}
		name := filepath.Base(e.Target.Path)
		if e.given {
			name = e.Name
		}
		x.byName[plainName(name)] = append(x.byName[plainName(name)], e)
	}
	// Debuggers ask for many IDs that are not here, so scans get a fifth of the time at most.
	x.stale = start.Add(max(resolve.Recheck, 5*time.Since(start)))
	c.index.Store(x)
	return x
}

// search asks the last scan, and a newer one if that finds nothing. After a hit
// it scans in the background, in case a better copy has come.
func search[T any](c *Catalog, find func(*index) []T) []T {
	if x := c.index.Load(); x != nil {
		if found := find(x); len(found) > 0 {
			if time.Now().After(x.stale) && c.scanning.TryLock() {
				go func() {
					defer c.scanning.Unlock()
					c.scanIfStale()
				}()
			}
			return found
		}
	}
	return find(c.current())
}

// IDs returns every build ID in the source, in order.
func (c *Catalog) IDs() []object.ID { return slices.Sorted(maps.Keys(c.current().byID)) }

// HasPrefix reports whether some build ID starts with a byte.
func (c *Catalog) HasPrefix(first byte) bool {
	return len(search(c, func(x *index) []object.ID {
		for id := range x.byID {
			if id[0] == first {
				return []object.ID{id}
			}
		}
		return nil
	})) > 0
}

// A Copy is a binary in the source, and how well it can answer.
type Copy struct {
	Entry
	ID        object.ID
	Loadable  bool
	DebugFile string // the file that a debugger should read; empty for a .gsym file
	detail    locate.Detail
}

// ByID returns the copies of a build, those with the most debug data first, and
// of those the loadable ones.
func (c *Catalog) ByID(id object.ID) []Copy {
	return search(c, func(x *index) []Copy {
		return slices.DeleteFunc(c.inspect(x.byID[id]), func(found Copy) bool { return found.ID != id })
	})
}

// ByName returns the binaries that a log could mean by a file name, ordered as by ByID.
func (c *Catalog) ByName(name string) []Copy {
	return search(c, func(x *index) []Copy { return c.inspect(x.byName[plainName(name)]) })
}

// plainName drops what packaging adds to a name, and spells a kernel module's as the kernel does.
func plainName(name string) string {
	for _, suffix := range []string{".debug", ".xz", ".zst", ".gz"} {
		name = strings.TrimSuffix(name, suffix)
	}
	switch {
	case strings.HasSuffix(name, ".ko"):
		return strings.ReplaceAll(name, "-", "_")
	case strings.HasPrefix(name, "vmlinux-"):
		return "vmlinux"
	}
	return name
}

// inspect reads the entries afresh, since they may have changed since the scan.
func (c *Catalog) inspect(entries []Entry) (copies []Copy) {
	for _, e := range entries {
		if found, err := c.inspectOne(e); err == nil {
			copies = append(copies, found)
		}
	}
	score := func(c Copy) int {
		if c.Loadable {
			return 2*int(c.detail) + 1
		}
		return 2 * int(c.detail)
	}
	slices.SortStableFunc(copies, func(a, b Copy) int { return score(b) - score(a) })
	return copies
}

func (c *Catalog) inspectOne(e Entry) (Copy, error) {
	f, info, err := c.openInTime(e.Target.Path)
	if err != nil {
		return Copy{}, err
	}
	defer f.Close()
	if e.given {
		id, err := resolve.GSYMID(f)
		return Copy{Entry: e, ID: id, detail: locate.PartialDWARF}, err
	}
	found, err := locate.Find(f, locate.Options{Arch: e.Target.Arch, Roots: append([]string{}, c.Roots...), Open: c.openFileInTime, ReadDir: c.Access.ReadDir})
	if err != nil {
		return Copy{}, err
	}
	defer found.Close()
	debugFile := found.DebugFile().Name()
	if found.DebugFile() == f {
		debugFile = info.Path // which still leads to a program that was deleted while it ran
	}
	return Copy{e, found.ID, !found.DebugOnly, debugFile, found.Detail}, nil
}

// HasBinary reports whether a build is there as more than a .gsym file.
func (c *Catalog) HasBinary(id object.ID) bool {
	return slices.ContainsFunc(c.current().byID[id], func(e Entry) bool { return !e.given })
}

// ByPath returns the binaries in one file, which need not be in the source.
func (c *Catalog) ByPath(path string) []Copy {
	entries := c.awaitEntries(filepath.Split(path))
	return c.inspect(slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind != BinaryFolder }))
}
