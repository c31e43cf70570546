package source

import (
	"cmp"
	"errors"
	"os"
	"time"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/outage"
	"github.com/gsymfs/gsymfs/internal/shortage"
	"github.com/gsymfs/gsymfs/symbolizer/internal/tracker"
)

// A source returns a binary's conversion, or [errNext] to pass to the next source.
// Any other error fails the load: to go on would give a poorer answer by chance.
type source func(*attempt) (Result, error)

var errNext = errors.New("this source has no conversion")

// sources returns the places that a conversion can come from, the best first.
func sources() []source {
	return []source{
		(*attempt).givenGSYM,
		(*attempt).localFiles,
		(*attempt).rememberedDuringOutage,
		(*attempt).publishedByThisVersion,
		(*attempt).downloadedFiles,
		(*attempt).earlierDownload,
		(*attempt).publishedByEarlierVersions,
		(*attempt).incompleteFiles,
	}
}

// An attempt is one pass through the sources.
type attempt struct {
	*Loader
	target Target
	watch  *tracker.Watch

	found      *locate.Found // the binary, and the debug files that are at hand
	pairing    pairing
	isMemoized bool
	notes      *buildNotes // nil until the cache is asked

	// Why earlier sources passed, which later ones must weigh.
	ignored          []string // warnings about files that were not used
	unfetched        error    // a server's fault
	unread           error    // a shortage that kept the cache from being read
	downloadingAgain bool     // the remembered conversion has warnings
}

func (a *attempt) run() (Result, error) {
	if a.target.ID != "" {
		return a.byIDAlone()
	}
	f, err := a.watch.Open(a.target.Path)
	if err != nil {
		return Result{}, err
	}
	defer f.Close()
	var result Result
	if IsGSYM(f) {
		result, err = a.gsymFile(f)
	} else {
		result, err = a.binary(f)
	}
	if errors.Is(err, object.ErrNotBinary) {
		err = cmp.Or(a.Files.ExplainArchive(a.target.Path), err)
	}
	result.Changed = later(result.Changed, a.watch.OnDisk(f))
	return result, err
}

func (a *attempt) binary(f *os.File) (result Result, err error) {
	a.found, err = a.Find(f, a.locateOptions())
	if err != nil {
		return Result{}, err
	}
	defer func() { a.found.Close() }() // a download replaces it
	for _, source := range sources() {
		result, err = source(a)
		if !errors.Is(err, errNext) {
			break
		}
		if shortage.Is(a.unfetched) {
			return a.describeFiles(), a.unfetched
		}
	}
	if err != nil {
		return a.describeFiles(), err
	}
	if !a.isMemoized { // so the next load must open it again
		a.watch.Keep(f)
	}
	return result, nil
}

// localFiles converts the files on this machine, unless a server may have more.
func (a *attempt) localFiles() (Result, error) {
	if a.serverMayHaveMore(a.found) {
		return Result{}, errNext
	}
	result, err := a.convertFiles()
	if err == nil && a.target.Path != "" {
		a.isMemoized = a.writeMemo(result)
	}
	return result, err
}

func (c *Config) serverMayHaveMore(found *locate.Found) bool {
	return (c.Bucket != nil || c.Debuginfod != nil) && len(found.Wanted) > 0
}

// incompleteFiles converts what is at hand, when nothing has had more.
func (a *attempt) incompleteFiles() (Result, error) {
	if a.unread != nil {
		return Result{}, a.unread
	}
	result, err := a.convertFiles()
	result.Unfetched = a.unfetched
	return result, err
}

// serverFailed notes why a server, which may have had something better, gave nothing.
func (a *attempt) serverFailed(err error) {
	if shortage.Is(err) { // it outranks a server's fault, since it must fail the load
		a.unfetched = err
	}
	a.unfetched = cmp.Or(a.unfetched, err)
}

// askAgainLater makes the result last only until the servers are worth asking again.
func (a *attempt) askAgainLater() { a.watch.ExpireAfter(outage.Cooldown) }

// later returns the later of a time and a file's last change.
func later(t time.Time, file access.Identity) time.Time {
	changed := time.Unix(0, file.Changed)
	if changed.After(t) {
		return changed
	}
	return t
}
