package symbolizer

import (
	"context"
	"io"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/gsymfs/gsymfs/convert/locate"
)

// Options configure a [Symbolizer]. The zero value reads this machine's files, and does nothing else.
type Options struct {
	// DebugDirs are where debug files are sought. Nil means /usr/lib/debug, and an empty slice means none. Each is
	// taken to be laid out like that one. Any other is then searched whole, by ID, and may be an archive or one file.
	DebugDirs []string
	// DWP names a package of split DWARF, which is tried for every binary before those in the usual places.
	DWP string

	// Cache keeps conversions between runs; see [github.com/gsymfs/gsymfs/cache.New].
	Cache Cache
	// Bucket shares conversions between machines, so that one with only a stripped
	// binary gets its lines; see [github.com/gsymfs/gsymfs/cache/remote.Open].
	Bucket Bucket
	// Republish makes sure that the Bucket has each conversion intact, and not only the new ones.
	Republish bool
	// Debuginfod lists the URLs to download missing debug files from, in order.
	Debuginfod []string

	// Isolate runs each conversion in a child process, so that its memory goes back to
	// the system and its crash costs only that binary. The child is this program again,
	// which this package takes over before main.
	Isolate bool
	// Early lets Open return before a large binary is converted, or even hashed. Its Lookup and
	// FunctionAt then convert only the function at their address, and give the very answer
	// that the whole conversion will. That starts when the questions pause or mount up, and
	// any other method waits for it. A file that is overwritten before it ends gives [ErrStale].
	Early bool
	// Batch lets each binary use as much memory as makes many lookups faster.
	// Otherwise the bound is about 16 MB.
	Batch bool
	// LazyGSYM answers from a .gsym file before it has been copied, which suits a short run.
	// If the file is written to within 50 ms of being opened, its Binary may fail from then on.
	LazyGSYM bool
	// WorldReadable counts a file as absent unless every user can read it, and
	// follows no link that leads out of DebugDirs. It is for serving other users.
	WorldReadable bool
	// StallTimeout is how long one folder may hold up a [Catalog]'s others. 0 is for ever.
	StallTimeout time.Duration

	// Log is told of conversions, and of the faults of servers. Nil discards them.
	Log *slog.Logger
	// Observe, if set, is called from any goroutine as each piece of work ends.
	Observe func(Event)

	unshared bool // only one binary is opened, and there is no cache
}

// WithDebugDirs returns the options with more debug folders, after those that they have or imply.
func (o Options) WithDebugDirs(dirs ...string) Options {
	if o.DebugDirs == nil {
		o.DebugDirs = []string{locate.DefaultRoot}
	}
	o.DebugDirs = append(slices.Clip(o.DebugDirs), dirs...)
	return o
}

// A Cache keeps entries, by a hash of their inputs, and small notes. It is an interface
// only so that a program without a cache need not link one. Pass a *cache.Store, and do
// not implement it or call its methods: they may change in any release.
type Cache interface {
	// Get returns an entry's content, or nil for a miss. A read of it fails if it meets damage.
	Get(ctx context.Context, key [32]byte) (cacheContent, error)
	// Lock waits, for patience at most, while another process makes an entry.
	Lock(ctx context.Context, key [32]byte, patience time.Duration) (unlock func())
	// Put stores an entry in the background. The caller may close the file at once.
	Put(key [32]byte, label string, entry *os.File)
	// Notes returns the values of those named notes that exist.
	Notes(ctx context.Context, names ...string) (map[string][]byte, error)
	// PutNote stores a note, which may be lost.
	PutNote(name string, value []byte, life time.Duration)
	// Flush waits for what is being stored.
	Flush() error
}

type cacheContent = interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// orNil returns nil for an interface that holds a nil pointer, which is what a caller with no cache may well pass.
func orNil[I any](value I) (none I) {
	if v := reflect.ValueOf(value); v.Kind() == reflect.Pointer && v.IsNil() {
		return none
	}
	return value
}

// A Bucket keeps objects by name. Pass a *remote.Bucket; what is said of [Cache] holds here too.
type Bucket interface {
	// Get returns an object as a sealed memory file, or nil if there is none.
	Get(ctx context.Context, name string) (*os.File, error)
	// GetSoon is Get with a short timeout.
	GetSoon(ctx context.Context, name string) (*os.File, error)
	// Put uploads an object unless it is there already, and reports whether it did.
	Put(ctx context.Context, name string, data []byte) (sent bool, err error)
	// String returns the bucket's location, without secrets.
	String() string
}

// An Event is a piece of work that has ended.
type Event struct {
	Kind EventKind
	Took time.Duration
	Err  *Error // for an EventFailure
}

// An EventKind says what work an [Event] was.
type EventKind uint8

// The kinds of event.
const (
	EventConversion EventKind = iota // the converter ran, whether or not it succeeded
	EventCacheHit                    // a conversion was read from the Cache
	EventBucketHit                   // a conversion was read from the Bucket
	EventDownload                    // a debug file came from debuginfod
	EventUpload                      // a conversion was sent to the Bucket
	EventFailure                     // a binary could not be read or converted
	EventUnpack                      // an archive was read, for its index or for a member
)
