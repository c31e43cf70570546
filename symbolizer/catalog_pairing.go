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
	wants func(summary.Slice) bool
}

// among returns the files in an index that the quest wants, the nearest first.
func (q quest) among(x *index) (found []Entry) {
	for _, e := range x.byID[idKeyOf(q.id)] {
		if q.wants(e.slice) && e.File.Path != q.from {
			found = append(found, e)
		}
	}
	slices.SortStableFunc(found, func(a, b Entry) int { return q.compare(a.Target.Path, b.Target.Path) })
	return found
}

// compare puts first the path that shares more folders with the quest's, and then more of the words
// in its name or its archive's. So app_1.2.deb meets app-dbgsym_1.2.deb before app-dbgsym_1.1.deb.
func (q quest) compare(a, b string) int {
	foldersA, wordsA := q.nearness(a)
	foldersB, wordsB := q.nearness(b)
	return cmp.Or(cmp.Compare(foldersB, foldersA), cmp.Compare(wordsB, wordsA))
}

func (q quest) nearness(path string) (sharedFolders, sharedWords int) {
	from := q.from
	for {
		ours, restOfOurs, hasMore := strings.Cut(from, "/")
		theirs, restOfTheirs, _ := strings.Cut(path, "/")
		if ours != theirs || !hasMore {
			break
		}
		from, path = restOfOurs, restOfTheirs
		sharedFolders++
	}
	theirWords := wordsOf(path)
	for _, word := range wordsOf(from) {
		if slices.Contains(theirWords, word) {
			sharedWords++
		}
	}
	return sharedFolders, sharedWords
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
		offer := func(x *index) bool {
			for _, e := range q.among(x) {
				if !yield(e, nil) {
					return false
				}
			}
			return true
		}
		early := c.scans.latest.Load()
		if early != nil && !offerAll(offer, early.readSoFar()) || early == nil && !offerAll(offer, c.surroundings(q.from)) {
			return
		}
		s := c.currentScan()
		missed := s.onDisk.missedID
		var passedOver error
		if s != early && !offerAll(offer, s.readSoFar()) {
			return
		}
		for _, a := range q.nearestFirst(s.archives) {
			x := a.index(c)
			missed = cmp.Or(missed, x.missedID)
			passedOver = cmp.Or(passedOver, x.passedOver)
			if !offer(x) {
				return
			}
		}
		if err := cmp.Or(missed, passedOver); err != nil {
			yield(Entry{}, err)
		}
	}
}

func offerAll(offer func(*index) bool, indexes iter.Seq[*index]) bool {
	for x := range indexes {
		if !offer(x) {
			return false
		}
	}
	return true
}

// readSoFar yields the indexes that take no reading.
func (s *scan) readSoFar() iter.Seq[*index] {
	return func(yield func(*index) bool) {
		if !yield(s.onDisk) {
			return
		}
		for _, a := range s.archives {
			if x := a.known(); x != nil && !yield(x) {
				return
			}
		}
	}
}

// nearestFirst returns the archives that have been read, and then the others in the order in which they are worth reading.
func (q quest) nearestFirst(archives []*archiveIndex) []*archiveIndex {
	var read, unread []*archiveIndex
	for _, a := range archives {
		if a.known() != nil {
			read = append(read, a)
		} else {
			unread = append(unread, a)
		}
	}
	slices.SortStableFunc(unread, func(a, b *archiveIndex) int { return q.compare(a.Target.Path, b.Target.Path) })
	return append(read, unread...)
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
	isNew := func(e Entry) bool { return !slices.Contains(tried, e.Target.Path) }
	for x := range s.readSoFar() {
		if slices.ContainsFunc(q.among(x), isNew) {
			return true
		}
	}
	return slices.ContainsFunc(s.archives, func(a *archiveIndex) bool { return a.known() == nil })
}
