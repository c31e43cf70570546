package symbolizer

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// An index is some entries by ID and by name. It never changes.
type index struct {
	entries []Entry
	byID    map[idKey][]Entry
	byName  map[string][]Entry

	// These are shortages that made it miss files, and files or their IDs.
	missedFile, missedID error
	// passedOver says why an archive's index is empty until the time to retry.
	passedOver error
	retry      time.Time
}

// An idKey is as much of an ID as every format keeps. Breakpad cuts or pads one to this size.
type idKey [16]byte

func idKeyOf(id BuildID) (key idKey) {
	copy(key[:], id)
	return key
}

func newIndex(entries []Entry) *index {
	x := &index{entries: entries, byID: map[idKey][]Entry{}, byName: map[string][]Entry{}}
	for _, e := range entries {
		if e.slice.ID != "" {
			key := idKeyOf(e.slice.ID)
			x.byID[key] = append(x.byID[key], e)
		}
		name := filepath.Base(e.Target.Path)
		if e.IsGSYM {
			name = e.Name
		}
		name = plainName(name)
		x.byName[name] = append(x.byName[name], e)
	}
	return x
}

func mergeIndexes(parts []*index) *index {
	var entries []Entry
	for _, part := range parts {
		entries = append(entries, part.entries...)
	}
	x := newIndex(entries)
	for _, part := range parts {
		x.missedFile = cmp.Or(x.missedFile, part.missedFile)
		x.missedID = cmp.Or(x.missedID, part.missedID)
		if x.passedOver == nil {
			x.passedOver, x.retry = part.passedOver, part.retry
		}
	}
	return x
}

// binariesWith returns the entries that have just this ID.
func (x *index) binariesWith(id BuildID) []Entry {
	return slices.DeleteFunc(slices.Clone(x.byID[idKeyOf(id)]), func(e Entry) bool { return e.slice.ID != id || e.Kind == partEntry })
}

// A Build is a build ID that a catalog has.
type Build struct {
	ID       BuildID
	OnlyGSYM bool // only .gsym, PDB or Breakpad files have it, which no debugger here reads
}

// Builds returns every build in the catalog, by ID.
func (c *Catalog) Builds() (builds []Build, err error) {
	x := c.currentIndex()
	hasBinary := map[BuildID]bool{}
	for _, e := range x.entries {
		if e.slice.ID != "" && e.Kind == BinaryEntry {
			hasBinary[e.slice.ID] = hasBinary[e.slice.ID] || !e.IsGSYM && !e.slice.Format.IsSymbolFile()
		}
	}
	for _, id := range slices.Sorted(maps.Keys(hasBinary)) {
		builds = append(builds, Build{ID: id, OnlyGSYM: !hasBinary[id]})
	}
	return builds, x.missedID
}

// Entries returns what [Catalog.Walk] yields, from the scan that serves the searches by ID and name.
func (c *Catalog) Entries() ([]Entry, error) {
	x := c.currentIndex()
	return withoutParts(slices.Clone(x.entries)), x.missedFile
}

// HasIDPrefix reports whether some build ID starts with a prefix.
func (c *Catalog) HasIDPrefix(prefix BuildID) (bool, error) {
	found, err := search(c, func(x *index) ([]BuildID, error) {
		for _, e := range x.entries {
			if e.Kind == BinaryEntry && e.slice.ID != "" && strings.HasPrefix(string(e.slice.ID), string(prefix)) {
				return []BuildID{e.slice.ID}, nil
			}
		}
		return nil, cmp.Or(x.missedID, x.passedOver)
	})
	return len(found) > 0, err
}

// ByID returns the copies of a build. If it has none, it fails with [ErrPassedOver] if an archive could not be searched.
func (c *Catalog) ByID(id BuildID) ([]Copy, error) {
	return search(c, func(x *index) ([]Copy, error) {
		entries := x.binariesWith(id)
		if len(entries) == 0 {
			return nil, cmp.Or(x.missedID, x.passedOver)
		}
		copies, err := c.inspect(entries)
		return withID(copies, id), err
	})
}

// ByName returns the binaries that a log could mean by a file name, which may be of several builds.
func (c *Catalog) ByName(name string) ([]Copy, error) {
	return search(c, func(x *index) ([]Copy, error) {
		if x.missedFile != nil { // it may be the one that is meant
			return nil, x.missedFile
		}
		return c.inspect(withoutParts(slices.Clone(x.byName[plainName(name)])))
	})
}

// plainName drops what packaging adds to a name, and spells a kernel module's as the kernel does.
func plainName(name string) string {
	for _, suffix := range []string{".debug", ".xz", ".zst", ".gz", ".lz4", ".bz2"} {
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
func search[T any](c *Catalog, find func(*index) ([]T, error)) ([]T, error) {
	last := c.scans.latest.Load()
	if last == nil {
		return find(c.currentIndex())
	}
	found, _ := find(last.wholeIndex(c)) // an error may have passed
	if len(found) == 0 {
		return find(c.currentIndex())
	}
	c.scanInBackground(last)
	return found, nil
}

func (c *Catalog) currentIndex() *index { return c.currentScan().wholeIndex(c) }
