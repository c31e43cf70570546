package symbolizer

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer/internal/debuginfod"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
	"github.com/gsymfs/gsymfs/symbolizer/internal/source"
	"github.com/gsymfs/gsymfs/symbolizer/internal/tracker"
	"github.com/gsymfs/gsymfs/symbolizer/internal/vfs"
)

const (
	// Recheck is how long a Symbolizer trusts what it knows of a path, before it looks
	// again at every file that it used or sought. It is one second.
	Recheck = tracker.Recheck
	// IdleTime is how long a conversion stays in memory after its last Binary is closed.
	// It is 30 seconds, or less if over 256 conversions or 1 GiB are idle.
	IdleTime = pool.IdleTime
)

// A Symbolizer opens binaries. Callers who ask for one together share its
// conversion, and so do all paths with the same content. Make one with [New].
type Symbolizer struct {
	policy       access.Policy
	hidden       []string // folders that catalogs leave out
	early        bool
	stallTimeout time.Duration
	observe      func(Event)

	loader      *source.Loader
	tracker     *infoTracker
	drafts      *infoTracker // nil for a target that is not opened early
	expectsMany atomic.Bool
	dumps       pool.Pool[*dump]
	failedDumps failedDumps
	pairer      pairer
	machine     *Catalog // has no folder; it reads files anywhere

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
}

// New returns a Symbolizer. It reads no binary, and sends nothing.
func New(options Options) (*Symbolizer, error) {
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	servers, err := debuginfod.New(options.Debuginfod, log)
	if err != nil {
		return nil, because(ErrBadURL, "%v", err)
	}
	debugDirs, err := realDebugDirs(options.WithDebugDirs().DebugDirs)
	if err != nil {
		return nil, err
	}
	if options.DWP != "" {
		options.DWP, err = access.Abs(options.DWP)
		if err != nil {
			return nil, err
		}
	}
	s := &Symbolizer{
		policy:       access.Policy{Public: options.WorldReadable, Roots: debugDirs},
		early:        options.Early,
		stallTimeout: options.StallTimeout,
		observe:      options.Observe,
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.loader = source.NewLoader(s.ctx, source.Config{
		Access:     &s.policy,
		DebugDirs:  slices.DeleteFunc(slices.Clone(debugDirs), isFile),
		DWP:        options.DWP,
		Pairer:     &s.pairer,
		Cache:      orNil(options.Cache),
		Bucket:     orNil(options.Bucket),
		Debuginfod: servers,
		Republish:  options.Republish,
		Isolate:    options.Isolate,
		LazyGSYM:   options.LazyGSYM,
		Unshared:   options.unshared,
		Module:     module.Options{Batch: options.Batch},
		Log:        log,
		Events: source.Events{
			Conversion: s.reporter(EventConversion),
			CacheHit:   s.reporter(EventCacheHit),
			BucketHit:  s.reporter(EventBucketHit),
			Download:   s.reporter(EventDownload),
			Upload:     s.reporter(EventUpload),
			Unpack:     s.reporter(EventUnpack),
		},
	})
	s.tracker = tracker.New(s.load)
	s.drafts = tracker.New(s.loadEarly)
	s.machine = s.newCatalog()
	s.pairer = newPairer(s, debugDirs)
	return s, nil
}

func isFile(path string) bool {
	info, err := new(access.Policy).Stat(path)
	return info.IsRegular() || vfs.StoppedAtFile(err)
}

// realDebugDirs returns the folders without links, each once.
func realDebugDirs(dirs []string) ([]string, error) {
	resolved := []string{} // to package locate, nil would mean the default
	for _, dir := range dirs {
		dir, err := access.Real(dir)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(resolved, dir) {
			resolved = append(resolved, dir)
		}
	}
	return resolved, nil
}

// Close stops conversions, and waits for cache writes and uploads. It returns the first
// of those that failed, which has been logged. Binaries that are open stay usable, unless they are [Pending].
func (s *Symbolizer) Close() error {
	s.cancel()
	s.dumps.Close()
	return s.loader.Close()
}

// untilClosed returns a context that also ends at Close.
func (s *Symbolizer) untilClosed(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Loaded returns the number of conversions in memory.
func (s *Symbolizer) Loaded() int { return s.loader.Loaded() }

// HideMount makes a mounted file system count as absent, under its mount point and wherever
// else its device shows. A FUSE server needs that, since to read through its own mount can
// deadlock. It must be called before s is used.
func (s *Symbolizer) HideMount(point string, device uint64) {
	s.policy.Mount = point
	s.policy.MountDevice = device
}

// HideFolder leaves a folder out of all catalogs. It takes a path without links, and must be called before s is used.
func (s *Symbolizer) HideFolder(path string) { s.hidden = append(s.hidden, path) }

// Locate finds the debug files of a binary, on this machine or through debuginfod,
// for a caller who reads or converts them itself.
func (s *Symbolizer) Locate(ctx context.Context, binary *os.File, arch string) (*locate.Found, error) {
	options := s.loader.LocateOptions(arch, s.files().OpenFile)
	if servers := s.loader.Debuginfod; servers != nil {
		options.Fetch = func(id BuildID) (*os.File, error) { return servers.Fetch(ctx, id) }
	}
	found, err := s.loader.Find(binary, options)
	if err == nil && ctx.Err() != nil { // which may have cost a download
		found.Close()
		return nil, context.Cause(ctx)
	}
	return found, err
}

// load is called by the tracker for a target that is new or has changed.
func (s *Symbolizer) load(target source.Target) (*Info, *tracker.Watch) {
	start := time.Now()
	result, watch, err := s.loader.Load(target)
	info := newInfo(target, result, err)
	info.file = watch.Identity(target.Path)
	info.loadable = s.loadableFor(info)
	if err == nil {
		result.Entry.Release() // the pool keeps it for those who wait
	} else if s.ctx.Err() == nil {
		s.report(Event{Kind: EventFailure, Took: time.Since(start), Err: info.failure})
	}
	return info, watch
}

func (s *Symbolizer) report(e Event) {
	if s.observe != nil {
		s.observe(e)
	}
}

func (s *Symbolizer) reporter(kind EventKind) func(start time.Time) {
	return func(start time.Time) { s.report(Event{Kind: kind, Took: time.Since(start)}) }
}
