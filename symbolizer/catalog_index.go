package symbolizer

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gsymfs/gsymfs/internal/access"
)

// An index is one scan of a catalog. It never changes.
type index struct {
	byID    map[BuildID][]Entry
	byName  map[string][]Entry
	ids     map[stampedSlice]BuildID // those that last, to spare the next scan
	expires time.Time                // when another scan is allowed
}

type stampedSlice struct {
	access.Stamp
	arch string
}

// IDs returns every build ID in the catalog, in order.
func (c *Catalog) IDs() []BuildID { return slices.Sorted(maps.Keys(c.currentIndex().byID)) }

// HasIDPrefix reports whether some build ID starts with a prefix.
func (c *Catalog) HasIDPrefix(prefix BuildID) bool {
	found := search(c, func(x *index) []BuildID {
		for id := range x.byID {
			if strings.HasPrefix(string(id), string(prefix)) {
				return []BuildID{id}
			}
		}
		return nil
	})
	return len(found) > 0
}

// HasBinary reports whether a build is there as more than a .gsym file.
func (c *Catalog) HasBinary(id BuildID) bool {
	return slices.ContainsFunc(c.currentIndex().byID[id], func(e Entry) bool { return !e.IsGSYM })
}

// ByID returns the copies of a build.
func (c *Catalog) ByID(id BuildID) []Copy {
	return search(c, func(x *index) []Copy {
		return slices.DeleteFunc(c.inspect(x.byID[id]), func(found Copy) bool { return found.ID != id })
	})
}

// ByName returns the binaries that a log could mean by a file name, which may be of several builds.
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

// search asks the last scan, and a newer one if that finds nothing. After a hit
// it scans in the background, in case a better copy has come.
func search[T any](c *Catalog, find func(*index) []T) []T {
	last := c.index.Load()
	if last == nil {
		return find(c.currentIndex())
	}
	found := find(last)
	if len(found) == 0 {
		return find(c.currentIndex())
	}
	if time.Now().After(last.expires) && c.scanning.TryLock() {
		go func() {
			defer c.scanning.Unlock()
			c.scanIfExpired()
		}()
	}
	return found
}

// currentIndex returns an index that is no older than the rate of scans allows.
func (c *Catalog) currentIndex() *index {
	c.scanning.Lock()
	defer c.scanning.Unlock()
	return c.scanIfExpired()
}

func (c *Catalog) scanIfExpired() *index {
	start := time.Now()
	last := cmp.Or(c.index.Load(), &index{})
	if start.Before(last.expires) {
		return last
	}
	x := &index{byID: map[BuildID][]Entry{}, byName: map[string][]Entry{}, ids: map[stampedSlice]BuildID{}}
	for e, err := range c.Walk() {
		if err != nil {
			continue // as if the folder were empty
		}
		slice := stampedSlice{e.stamp, e.Target.Arch}
		id, lasting := last.ids[slice]
		if !lasting {
			id, lasting = c.readID(e)
		}
		if lasting {
			x.ids[slice] = id
		}
		x.add(e, id)
	}
	// Debuggers ask for many IDs that are not here, so scans get a fifth of the time at most.
	x.expires = start.Add(max(Recheck, 5*time.Since(start)))
	c.index.Store(x)
	return x
}

func (x *index) add(e Entry, id BuildID) {
	if id != "" {
		x.byID[id] = append(x.byID[id], e)
	}
	name := filepath.Base(e.Target.Path)
	if e.IsGSYM {
		name = e.Name
	}
	name = plainName(name)
	x.byName[name] = append(x.byName[name], e)
}
