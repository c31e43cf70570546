package symbolizer

import (
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// A quest is a search for one of a build's files that starts near another, and stops at the first that will do.
type quest struct {
	from  string // the path of that other file, or empty
	id    BuildID
	name  string // in place of an ID
	wants func(summary.Slice) bool
	// idIsWeak means that releases which differ only in their lines can share the ID, as in Mach-O.
	// Then only nearness tells them apart, so it counts for more than what is quick to read.
	idIsWeak bool
}

// among returns the files in an index that the quest wants, the nearest first.
func (q quest) among(x *index) (found []Entry) {
	entries := x.byID[idKeyOf(q.id)]
	if q.name != "" {
		entries = x.byName[plainName(q.name)]
	}
	for _, e := range entries {
		if q.wants(e.slice) && e.File.Path != q.from {
			found = append(found, e)
		}
	}
	return nearestFirst(q, found, func(e Entry) string { return e.Target.Path })
}

// nearestFirst puts first what shares more folders with the quest's path, and then more of the words
// after those. So app_1.2.deb meets app-dbgsym_1.2.deb before app-dbgsym_1.1.deb.
func nearestFirst[T any](q quest, items []T, pathOf func(T) string) []T {
	of := make(map[string]nearness, len(items))
	for _, item := range items {
		of[pathOf(item)] = q.nearness(pathOf(item))
	}
	slices.SortStableFunc(items, func(a, b T) int { return of[pathOf(b)].compare(of[pathOf(a)]) })
	return items
}

// nearness is what two paths share.
type nearness struct{ folders, words int }

func (n nearness) compare(other nearness) int {
	return cmp.Or(cmp.Compare(n.folders, other.folders), cmp.Compare(n.words, other.words))
}

func (q quest) isNearer(path, than string) bool {
	return q.nearness(path).compare(q.nearness(than)) > 0
}

func (q quest) nearness(path string) (shared nearness) {
	from := q.from
	for {
		ours, restOfOurs, hasMore := strings.Cut(from, "/")
		theirs, restOfTheirs, _ := strings.Cut(path, "/")
		if ours != theirs || !hasMore {
			break
		}
		from, path = restOfOurs, restOfTheirs
		shared.folders++
	}
	theirWords := wordsOf(path)
	for _, word := range wordsOf(from) {
		if slices.Contains(theirWords, word) {
			shared.words++
		}
	}
	return shared
}

// wordsOf keeps a version such as 1.2.3 in one piece.
func wordsOf(path string) (words []string) {
	start := 0
	for i, r := range path + "/" {
		inVersion := r == '.' && i+1 < len(path) && unicode.IsDigit(rune(path[i+1]))
		if strings.ContainsRune("/-_.", r) && !inVersion {
			words = append(words, path[start:i])
			start = i + 1
		}
	}
	return words
}

// seek yields what a quest wants: from the folders nearby, then from all files on disk, and last from archives.
// It can yield a file twice. An error comes last, and is a shortage or says that an archive was passed over.
func (c *Catalog) seek(q quest) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		offer := func(x *index) (goesOn bool) {
			return !slices.ContainsFunc(q.among(x), func(e Entry) bool { return !yield(e, nil) })
		}
		for x := range c.quickIndexes(q) {
			if !offer(x) {
				return
			}
		}
		s := c.currentScan()
		missed := s.onDisk.missedID
		var passedOver error
		for _, next := range s.leads(q) {
			x := next.index(c)
			if !offer(x) {
				return
			}
			missed = cmp.Or(missed, x.missedID)
			passedOver = cmp.Or(passedOver, x.passedOver)
		}
		if err := cmp.Or(missed, passedOver); err != nil {
			yield(Entry{}, err)
		}
	}
}

// quickIndexes yields what may spare a quest the wait for a scan.
func (c *Catalog) quickIndexes(q quest) iter.Seq[*index] {
	switch last := c.scans.latest.Load(); {
	case q.idIsWeak:
		return slices.Values([]*index{})
	case last != nil:
		return slices.Values([]*index{last.onDisk})
	}
	return c.surroundings(q.from)
}

// A lead is a file or an archive that may have what a quest wants.
type lead struct {
	path  string
	index func(*Catalog) *index
}

// leads returns them in an order that does not depend on which archives have been read.
func (s *scan) leads(q quest) []lead {
	var files, archives []lead
	for _, e := range q.among(s.onDisk) {
		files = append(files, lead{e.Target.Path, func(*Catalog) *index { return newIndex([]Entry{e}) }})
	}
	for _, a := range s.archives {
		if x := a.known(); x == nil || x.passedOver != nil || len(q.among(x)) > 0 {
			archives = append(archives, lead{a.Target.Path, a.index})
		}
	}
	pathOf := func(l lead) string { return l.path }
	if q.idIsWeak {
		return nearestFirst(q, append(files, archives...), pathOf)
	}
	return append(files, nearestFirst(q, archives, pathOf)...)
}

// surroundings yields an index of each folder above a path, short of the catalog's own. That spares the
// first answers a scan of a large catalog, until they have taken so long in all that a scan is the better buy.
func (c *Catalog) surroundings(path string) iter.Seq[*index] {
	const patience = 250 * time.Millisecond
	isWorthScanning := func(dir string) bool {
		isAbove := func(top string) bool { return dir != top && access.Within(dir, top) }
		return slices.ContainsFunc(c.folders, isAbove) && time.Duration(c.scans.spentNearby.Load()) < patience
	}
	return func(yield func(*index) bool) {
		for dir := filepath.Dir(path); isWorthScanning(dir); dir = filepath.Dir(dir) {
			if !c.files().IsOnDisk(dir + "/.") {
				continue
			}
			start := time.Now()
			nearby := c.symbolizer.newCatalog(dir).scan(nil, nil)
			c.scans.spentNearby.Add(int64(time.Since(start)))
			if !yield(nearby.onDisk) {
				return
			}
		}
	}
}

// mayHaveMore reports whether seek may yield a path besides some. It waits for a scan only if scans are quick.
func (c *Catalog) mayHaveMore(q quest, tried []string) bool {
	const quickScan = 50 * time.Millisecond
	s := c.scans.latest.Load()
	switch {
	case s == nil:
		return true
	case s.took < quickScan:
		s = c.currentScan()
	default:
		c.scanInBackground(s)
	}
	hasMore := func(x *index) bool {
		return x == nil || slices.ContainsFunc(q.among(x), func(e Entry) bool { return !slices.Contains(tried, e.Target.Path) })
	}
	return hasMore(s.onDisk) || slices.ContainsFunc(s.archives, func(a *archiveIndex) bool { return hasMore(a.known()) })
}
