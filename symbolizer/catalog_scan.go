package symbolizer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
	"github.com/gsymfs/gsymfs/symbolizer/internal/store"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// scans holds the latest scan of some paths, for all catalogs of just those.
type scans struct {
	running sync.Mutex // held for a whole scan
	latest  atomic.Pointer[scan]
	// spentNearby is the time that searches have spent on single folders, before the first scan.
	spentNearby atomic.Int64
}

// A scan is one pass over a catalog's files on disk. It never changes, but its archives are read as they are needed.
type scan struct {
	onDisk    *index
	archives  []*archiveIndex
	summaries summaries
	took      time.Duration
	expires   time.Time // when another scan is allowed

	whole atomic.Pointer[index] // of onDisk and all archives, once that was needed
}

// currentScan returns a scan that is no older than the rate of scans allows.
func (c *Catalog) currentScan() *scan {
	c.scans.running.Lock()
	defer c.scans.running.Unlock()
	return c.scanIfExpired()
}

// scanInBackground returns at once.
func (c *Catalog) scanInBackground(last *scan) {
	if time.Now().After(last.expires) && c.scans.running.TryLock() {
		go func() {
			defer c.scans.running.Unlock()
			c.scanIfExpired()
		}()
	}
}

func (c *Catalog) scanIfExpired() *scan {
	start := time.Now()
	last := cmp.Or(c.scans.latest.Load(), &scan{})
	if start.Before(last.expires) {
		return last
	}
	known := c.knownSummaries()
	next := c.scan(known, last.archives)
	next.took = time.Since(start)
	// Debuggers ask for many IDs that are not here, so scans get a fifth of the time at most.
	next.expires = start.Add(max(Recheck, 5*next.took))
	c.scans.latest.Store(next)
	c.saveSummaries(known, next.summaries)
	return next
}

// scan reads only the files that it does not know, and keeps the indexes of those archives that are unchanged.
func (c *Catalog) scan(known summaries, earlier []*archiveIndex) *scan {
	unchanged := map[Entry]*archiveIndex{}
	for _, a := range earlier {
		unchanged[a.Entry] = a
	}
	s := &scan{summaries: summaries{}}
	var entries []Entry
	var missedFile error
	for e, err := range (lister{Catalog: c, known: known, met: s.summaries}).walk() {
		switch {
		case err != nil:
			missedFile = cmp.Or(missedFile, onlyShortage(err)) // otherwise as if the folder were empty
		case e.IsArchive:
			s.archives = append(s.archives, cmp.Or(unchanged[e], &archiveIndex{Entry: e}))
		default:
			entries = append(entries, e)
		}
	}
	missedID := c.readSlices(entries, s.summaries)
	s.onDisk = newIndex(entries)
	s.onDisk.missedFile = missedFile
	s.onDisk.missedID = cmp.Or(missedID, missedFile)
	return s
}

// readSlices reads, on all cores, the headers that a glance has left. It fails only for a shortage, and reads the rest even then.
func (c *Catalog) readSlices(entries []Entry, met summaries) (missed error) {
	var mu sync.Mutex
	_ = parallel.Each(len(entries), func(i int) error {
		if !entries[i].unread {
			return nil
		}
		holds, identity, err := c.reread(&entries[i])
		mu.Lock()
		defer mu.Unlock()
		missed = cmp.Or(missed, onlyShortage(err))
		if err == nil && holds.lasting {
			met[identity] = holds.File
		}
		return nil
	})
	return missed
}

func (c *Catalog) reread(e *Entry) (sketch, access.Identity, error) {
	f, info, err := c.openInTime(e.Target.Path)
	if err != nil {
		return sketch{}, access.Identity{}, err
	}
	defer f.Close()
	holds, err := e.reread(f, info.Identity)
	return holds, info.Identity, err
}

// knownSummaries returns those of the last scan, be it by another process.
func (c *Catalog) knownSummaries() summaries {
	if last := c.scans.latest.Load(); last != nil {
		return last.summaries
	}
	saved, _ := store.GetValue[summaries](c.symbolizer.ctx, c.symbolizer.loader.Cache, c.summariesKey()) // nil for a miss
	return saved
}

// saveSummaries has the cache keep a scan's summaries, if they would spare the next process more than it takes to fetch them.
func (c *Catalog) saveSummaries(known, met summaries) {
	const worth, packedWorth = 100, 25 // in plain files
	gain := 0
	for identity, file := range met {
		if was, isKnown := known[identity]; isKnown && was.Unread == file.Unread {
			continue
		}
		gain++
		if len(file.Slices) > 0 && file.Slices[0].UnpackedSize > 0 {
			gain += packedWorth
		}
	}
	if gain >= worth {
		store.PutValue(c.symbolizer.loader.Cache, c.summariesKey(), "the index of "+filepath.Base(c.Paths()[0]), met)
	}
}

// summariesKey goes by paths, since unlike a conversion a summary answers nothing: each file that it leads to is checked.
func (c *Catalog) summariesKey() pool.Key {
	return sha256.Sum256(fmt.Appendf(nil, "summaries %d %q %t %d", summary.Version, c.Paths(), c.policy().Public, os.Getuid()))
}
