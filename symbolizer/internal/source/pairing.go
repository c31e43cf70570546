package source

import (
	"iter"
	"os"
	"slices"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/outage"
	"github.com/gsymfs/gsymfs/symbolizer/internal/tracker"
)

// A Search asks for the debug data of a build, wherever it is.
type Search struct {
	Binary string // the path that it starts from
	ID     object.ID
	Format object.Format // of the files that are wanted; zero for .gsym files
}

// A Pairer finds debug data by ID.
type Pairer interface {
	// Candidates yields the paths of files that may have it, the nearest first. It reads no more than it must.
	// An error that is not transient says that a place was passed over.
	Candidates(Search) iter.Seq2[string, error]
	// HasMore reports whether Candidates may now yield a path besides some. It does not take long.
	HasMore(search Search, tried []string) bool
}

// A miss is a search that has run out of candidates.
type miss struct {
	Search
	Tried []string
}

// pairing is what the searches of one load have come to.
type pairing struct {
	misses     []miss
	incomplete bool // one has had to pass over an archive
	paired     bool // one has found what it sought
}

// candidates is [Pairer.Candidates] for a load, which a later candidate is to outdate.
func (p *pairing) candidates(pairer Pairer, watch *tracker.Watch, search Search) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var tried []string
		for path, err := range pairer.Candidates(search) {
			if err != nil {
				p.incomplete = true
				watch.ExpireAfter(outage.Cooldown)
			}
			if !yield(path, err) {
				p.paired = true
				return
			}
			tried = append(tried, path)
		}
		p.misses = append(p.misses, miss{search, tried})
		watch.ExpireWhen(func() bool { return pairer.HasMore(search, tried) })
	}
}

// stillMisses makes the search again, and reports whether it has no new candidate.
func (a *attempt) stillMisses(m miss) bool {
	for path, err := range a.pairing.candidates(a.Pairer, a.watch, m.Search) {
		if err != nil || !slices.Contains(m.Tried, path) {
			return false
		}
	}
	return true
}

// locateOptions finds debug files for a load, and notes all that the result depends on.
func (a *attempt) locateOptions() locate.Options {
	options := a.LocateOptions(a.target.Arch, a.watch.Open)
	options.Elsewhere = func(binary string, id object.ID, format object.Format) iter.Seq2[string, error] {
		if a.hasGSYMBeside(id) { // the usual places come first
			return func(func(string, error) bool) {}
		}
		return a.pairing.candidates(a.Pairer, a.watch, Search{binary, id, format})
	}
	return options
}

// LocateOptions returns the options that find debug files on this machine.
func (l *Loader) LocateOptions(arch string, open func(path string) (*os.File, error)) locate.Options {
	elsewhere := func(binary string, id object.ID, format object.Format) iter.Seq2[string, error] {
		return l.Pairer.Candidates(Search{binary, id, format})
	}
	return locate.Options{Arch: arch, Roots: l.DebugDirs, Open: open, ReadDir: l.Files.ReadDir, Elsewhere: elsewhere}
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
