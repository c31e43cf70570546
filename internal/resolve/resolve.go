// Package resolve turns a path into a binary that is ready to answer.
//
// It finds the inputs, makes a key of their content, and asks memory, the local
// cache and the remote one before it converts, in a child process. Callers who
// arrive together share that work, and giving up cancels only their own wait.
//
// What it learns of a path is rechecked on use, at most once a second, against
// the stamp of every file that was used or sought. Modules that go unused are
// released. A Resolver is safe for concurrent use.
package resolve

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/cache/remote"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/debuginfod"
	"github.com/gsymfs/gsymfs/internal/stats"
)

// Recheck is how long what is known of a path is trusted without looking again.
const Recheck = time.Second

// Config says where a Resolver looks. Log is required.
type Config struct {
	Access     access.Policy
	Roots      []string // folders laid out like /usr/lib/debug
	Store      *cache.Store
	Remote     *remote.Bucket
	Debuginfod *debuginfod.Client
	// Republish uploads what the local cache has and the remote one lacks.
	Republish bool
	Log       *slog.Logger
	// OnFailure, if set, is told each time that a binary cannot be made ready.
	OnFailure func(Target, error)
}

// A Target names a binary, or a .gsym file.
type Target struct {
	Path string // absolute
	Arch string // the slice of a fat Mach-O file
}

// A Resolver makes binaries ready. Close it to let its writes finish.
type Resolver struct {
	Config
	Stats stats.Stats

	ctx     context.Context // of the shared work, which no one caller may cancel
	cancel  context.CancelFunc
	digests *lru.Cache[access.Stamp, access.Digest]
	misses  *lru.Cache[object.ID, time.Time] // of debuginfod
	cores   *semaphore.Weighted
	memory  func() budget
	uploads uploads

	mu       sync.Mutex
	paths    map[Target]*pathState
	contents map[cache.Key]*content
}

type pathState struct {
	binary  *Binary // nil until first loaded
	watch   watchList
	checked time.Time
	used    time.Time
	flight  chan struct{} // closed when the refresh under way ends
}

// New returns a Resolver, and reads nothing yet.
func New(config Config) *Resolver {
	r := &Resolver{Config: config, paths: map[Target]*pathState{}, contents: map[cache.Key]*content{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.digests, _ = lru.New[access.Stamp, access.Digest](1 << 15) // fails only for a size below 1
	r.misses, _ = lru.New[object.ID, time.Time](1 << 15)
	r.uploads.slots, r.uploads.places = make(chan struct{}, 4), make(chan struct{}, 64)
	r.cores, r.memory = semaphore.NewWeighted(int64(max(2, runtime.GOMAXPROCS(0)))), sync.OnceValue(newBudget)
	go r.releaseIdle()
	return r
}

// Close stops conversions, and waits for uploads and cache writes. It returns
// the first of those that failed, which has already been logged.
func (r *Resolver) Close() error {
	r.cancel()
	err := r.uploads.wait()
	if r.Store != nil {
		err = cmp.Or(err, r.Store.Flush())
	}
	return err
}

// Open returns the binary at a target, converting it if need be. The caller
// releases it. A binary that cannot be converted comes back with its Err set;
// the error returned is only ever the context's.
func (r *Resolver) Open(ctx context.Context, target Target) (*Binary, error) {
	return r.open(ctx, target, false)
}

// Describe is Open for a caller who wants to know why the last attempt failed,
// and so does not start another after a converter has just crashed.
func (r *Resolver) Describe(ctx context.Context, target Target) (*Binary, error) {
	return r.open(ctx, target, true)
}

func (r *Resolver) open(ctx context.Context, target Target, acceptCrash bool) (*Binary, error) {
	arrived := time.Now()
	for {
		r.mu.Lock()
		state := r.paths[target]
		if state == nil {
			state = &pathState{}
			r.paths[target] = state
		}
		b, since := state.binary, arrived.Add(-Recheck)
		if state.used = arrived; b != nil && b.transient && !acceptCrash {
			since = arrived
		}
		if b != nil && state.checked.After(since) && b.Hold() {
			r.mu.Unlock()
			return b, nil
		}
		if state.flight == nil {
			state.flight = make(chan struct{})
			go r.refresh(target, state, b, state.watch)
		}
		flight := state.flight
		r.mu.Unlock()
		select {
		case <-flight:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *Resolver) refresh(target Target, state *pathState, b *Binary, watch watchList) {
	checked := time.Now()
	if b == nil || b.transient || !watch.current(&r.Access) || !b.Hold() {
		b, watch, checked = r.load(target)
		watch.files = nil
	}
	defer b.Release()
	r.mu.Lock()
	defer r.mu.Unlock()
	state.binary, state.watch, state.checked = b, watch, checked
	close(state.flight)
	state.flight = nil
}

// Fresh returns what Open would if that needs no waiting, and otherwise nil.
func (r *Resolver) Fresh(target Target) *Binary {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, state := time.Now(), r.paths[target]
	if state == nil || now.Sub(state.checked) >= Recheck || state.binary.transient || !state.binary.Hold() {
		return nil
	}
	state.used = now
	return state.binary
}

// Peek returns the binary at a target if it is ready and its inputs look
// unchanged, and otherwise nil. It never converts. The caller releases it.
func (r *Resolver) Peek(target Target) *Binary {
	r.mu.Lock()
	var state pathState
	if known := r.paths[target]; known != nil {
		state = *known
	}
	r.mu.Unlock()
	// The slack lets a Peek find what an Open has just returned.
	const slack = Recheck / 6
	b := state.binary
	if b == nil {
		return nil
	}
	due := time.Since(state.checked) > Recheck+slack
	if due && (b.transient || !state.watch.current(&r.Access)) || !b.Hold() {
		return nil
	}
	return b
}

// OpenID is Open for the debug file with a build ID under one of the roots.
// It returns nil if there is none.
func (r *Resolver) OpenID(ctx context.Context, id object.ID) (*Binary, error) {
	for _, path := range locate.IDPaths(r.Roots, id) {
		if _, err := r.Access.Stat(path); err != nil {
			continue
		}
		b, err := r.Open(ctx, Target{Path: path})
		if err != nil || b.Description.ID == id {
			return b, err
		}
		b.Release()
	}
	return nil, nil
}
