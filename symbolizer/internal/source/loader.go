// Package source gets the conversion of a binary from the best place that has it.
//
// A load finds the binary's debug files, and then asks each of [sources] in turn. A
// source that has files to convert makes a key of their content, and asks memory, the
// local cache and the bucket for that key before it runs the converter.
//
// A [Draft] answers for single addresses before any of that.
//
// A Loader is safe for concurrent use.
package source

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"syscall"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/child"
	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer/internal/debuginfod"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
	"github.com/gsymfs/gsymfs/symbolizer/internal/scratch"
	"github.com/gsymfs/gsymfs/symbolizer/internal/store"
	"github.com/gsymfs/gsymfs/symbolizer/internal/tracker"
	"github.com/gsymfs/gsymfs/symbolizer/internal/vfs"
)

// Config says where a Loader looks. Cache, Bucket and Debuginfod may be nil.
type Config struct {
	Access     *access.Policy
	DebugDirs  []string
	DWP        string
	Pairer     Pairer
	Cache      store.Cache
	Bucket     Bucket
	Debuginfod *debuginfod.Client
	Republish  bool // upload what the cache has and the bucket lacks
	Isolate    bool // convert in a child process
	LazyGSYM   bool // answer from a .gsym file before it has been copied
	Unshared   bool // no conversion will be sought by its content, so hash no file
	Module     module.Options
	Log        *slog.Logger
	Events     Events
}

// Events are told when each kind of work has ended, and when it began.
type Events struct {
	Conversion, CacheHit, BucketHit, Download, Upload, Unpack func(start time.Time)
}

// A Target is a binary or a .gsym file, or else a build ID to download.
type Target struct {
	Path string // absolute
	Arch string // the slice of a fat Mach-O file
	ID   object.ID
	// Executable asks for the program with that ID, and not for its debug file.
	Executable bool
}

// An Entry is a module in the pool.
type Entry = pool.Entry[*module.Module]

// A Result is what a load found. After a failure it has no Entry, and says as much as was learned.
type Result struct {
	Entry       *Entry // with a reference, which the caller releases
	Origin      Origin
	Description object.Description
	Changed     time.Time // when the newest input was

	DebugFiles, Missing, Warnings []string
	// Unfetched is the fault of a server that may have had a better result.
	Unfetched error
}

// An Origin is where a conversion came from.
type Origin string

// The origins.
const (
	Converted Origin = "converted"
	Cached    Origin = "cached"
	Fetched   Origin = "fetched"
	Given     Origin = "given"
)

// A Loader loads binaries. Close it to let its writes finish.
type Loader struct {
	Config
	Files *vfs.FS
	ctx   context.Context // of all loads, which callers share and so may not cancel

	modules   pool.Pool[*module.Module]
	digester  *store.Digester
	converter *converter
	previews  *semaphore.Weighted
	publisher *publisher
	misses    *lru.Cache[string, time.Time] // when debuginfod last had no such file, by the note that says so
}

// NewLoader returns a Loader whose downloads and conversions stop when ctx ends.
func NewLoader(ctx context.Context, config Config) *Loader {
	if config.Cache == nil {
		config.Cache = store.None
	}
	digester := store.NewDigester(config.Cache)
	files := vfs.Config{Disk: config.Access, Cache: config.Cache, Digester: digester, Log: config.Log, Unpacked: config.Events.Unpack}
	return &Loader{
		Config:    config,
		Files:     vfs.New(ctx, files),
		ctx:       ctx,
		digester:  digester,
		converter: newConverter(config),
		previews:  semaphore.NewWeighted(maxPreviews),
		publisher: newPublisher(config),
		misses:    newLRU[string, time.Time](),
	}
}

func newLRU[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](1 << 15) // fails only for a size below 1
	return cache
}

// Close waits for uploads and cache writes, and returns the first that failed.
// Entries last until their references are released.
func (l *Loader) Close() error {
	defer l.modules.Close()
	l.Debuginfod.Close()
	l.Files.Close()
	return cmp.Or(l.publisher.wait(), l.Cache.Flush())
}

// Loaded returns the number of modules in memory.
func (l *Loader) Loaded() int { return l.modules.Len() }

// Load returns the conversion of a target, and the files that it depends on.
// It starts again if one of those changes meanwhile.
func (l *Loader) Load(target Target) (Result, *tracker.Watch, error) {
	const attempts = 3
	for n := 1; ; n++ {
		result, watch, err := l.loadOnce(target)
		if IsTemporary(err) {
			watch.ExpireAfter(0)
		} else if err != nil {
			watch.ExpireAfter(failureLife)
		}
		settled := watch.Confirm() && !isRace(err)
		if settled && err == nil && target.Path != "" && result.Origin != Given {
			l.noteSize(target, result, watch)
		}
		if settled || n == attempts {
			return result, watch, err
		}
		if result.Entry != nil {
			result.Entry.Release()
		}
		time.Sleep(time.Duration(n) * 20 * time.Millisecond)
	}
}

func (l *Loader) loadOnce(target Target) (Result, *tracker.Watch, error) {
	a := attempt{Loader: l, target: target, watch: tracker.NewWatch(l.Files)}
	if result, ok := a.followMemo(); ok {
		return result, a.watch, nil
	}
	a = attempt{Loader: l, target: target, watch: tracker.NewWatch(l.Files)} // without what the memo has looked at
	result, err := a.run()
	return result, a.watch, err
}

// isRace reports whether an attempt failed only for its timing. EMFILE counts
// because starting the cache's writer takes descriptors for a moment.
func isRace(err error) bool {
	return errors.Is(err, fileid.ErrChanged) || errors.Is(err, mmap.ErrFault) || errors.Is(err, syscall.EMFILE)
}

// IsTemporary reports whether the next load may succeed with the same files.
func IsTemporary(err error) bool {
	if errors.Is(err, errCrashedAgain) || errors.Is(err, errNoSuchID) {
		return false
	}
	if _, ok := errors.AsType[*DownloadError](err); ok {
		return true
	}
	for _, kind := range []error{child.ErrCrashed, child.ErrLost, context.Canceled, scratch.ErrNoFolder, syscall.EIO, syscall.ESTALE} {
		if errors.Is(err, kind) {
			return true
		}
	}
	return locate.IsTransient(err)
}
