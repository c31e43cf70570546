package source

import (
	"iter"
	"os"
	"slices"
	"time"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/outage"
	"github.com/gsymfs/gsymfs/symbolizer/internal/tracker"
)

// A Pairer finds debug data wherever it is. A query with no Format is for .gsym files.
type Pairer interface {
	// Candidates yields the paths of files that may have it, the nearest first. It reads no more than it must.
	// An error that is not transient says that a place was passed over.
	Candidates(locate.Query) iter.Seq2[string, error]
	// HasMore reports whether Candidates may now yield a path besides some. It does not take long.
	HasMore(q locate.Query, tried []string) bool
}

// A search is a query, and the candidates that it has had.
type search struct {
	locate.Query
	Tried []string
	Found bool // the last was taken
}

// pairing is what the searches of one load have come to.
type pairing struct {
	open       []search // those that another file could change
	incomplete bool     // one has had to pass over an archive
	paired     bool     // one has found what it sought
}

// weakLife is how long a file is taken for the nearest, where the ID does not settle that it is the right one.
const weakLife = 5 * time.Second

// candidates is [Pairer.Candidates] for a load, which a later candidate is to outdate.
func (p *pairing) candidates(pairer Pairer, watch *tracker.Watch, q locate.Query) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		s := search{Query: q}
		for path, err := range pairer.Candidates(q) {
			if err != nil {
				p.incomplete = true
				watch.ExpireAfter(outage.Cooldown)
			}
			s.Tried = append(s.Tried, path)
			s.Found = !yield(path, err)
			if s.Found {
				break
			}
		}
		p.paired = p.paired || s.Found
		switch {
		case !s.Found:
			watch.ExpireWhen(func() bool { return pairer.HasMore(q, s.Tried) })
		case q.IDIsWeak:
			watch.ExpireAfter(weakLife)
		default:
			return
		}
		p.open = append(p.open, s)
	}
}

// endsAsBefore makes a search again, and reports whether it meets no new candidate.
func (a *attempt) endsAsBefore(s search) bool {
	for path, err := range a.pairing.candidates(a.Pairer, a.watch, s.Query) {
		if err != nil || !slices.Contains(s.Tried, path) {
			return false
		}
		if s.Found && path == s.Tried[len(s.Tried)-1] {
			return true
		}
	}
	return !s.Found
}

// locateOptions finds debug files for a load, and notes all that the result depends on.
func (a *attempt) locateOptions() locate.Options {
	options := a.LocateOptions(a.target.Arch, a.watch.Open)
	options.Elsewhere = func(q locate.Query) iter.Seq2[string, error] {
		if a.hasGSYMBeside(q.ID) { // the usual places come first
			return func(func(string, error) bool) {}
		}
		return a.pairing.candidates(a.Pairer, a.watch, q)
	}
	return options
}

// LocateOptions returns the options that find debug files on this machine.
func (l *Loader) LocateOptions(arch string, open func(path string) (*os.File, error)) locate.Options {
	return locate.Options{Arch: arch, Roots: l.DebugDirs, DWP: l.DWP, Open: open, ReadDir: l.Files.ReadDir, Elsewhere: l.Pairer.Candidates}
}

// Find is [locate.Find], but keeps open the inputs that are members of archives. No path leads to the same copy twice.
func (l *Loader) Find(binary *os.File, options locate.Options) (*locate.Found, error) {
	found, err := locate.Find(binary, options)
	if err != nil {
		return nil, err
	}
	for i := range found.Inputs {
		in := &found.Inputs[i]
		if in.Reopen == nil || l.Files.IsOnDisk(in.File.Name()) {
			continue
		}
		f, err := options.Open(in.File.Name())
		if err != nil {
			found.Close()
			return nil, err
		}
		in.File, in.Reopen = f, nil
	}
	return found, nil
}
