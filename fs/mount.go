package fs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// Options configure a mount. The zero value gives a private one without a cache.
type Options struct {
	// Symbolizer configures the mount's engine. The source is added to its debug folders.
	Symbolizer symbolizer.Options
	// AllowOther lets all users read the mount, which then uses only files that they all can read.
	AllowOther bool
	// Hidden are folders of the source that the tree leaves out, as paths without links.
	Hidden []string
	// Observe, if set, is called from any goroutine with each event that is counted, and how long it took.
	Observe func(Counter, time.Duration)
}

// A Server is a mounted file system.
type Server struct {
	fuse   *fuse.Server
	tree   *tree
	point  string
	device uint64
	done   chan struct{} // closed when the kernel has let go
}

// Mount serves a folder of binaries at a mount point, and returns once the mount answers. The mount point
// is made if it is missing, and does not show in the tree if it lies in the source. The caller must then call [Server.Serve].
func Mount(source, point string, options Options) (*Server, error) {
	point, err := access.Real(point)
	if err != nil {
		return nil, err
	}
	t, err := newTree(source, options)
	if err != nil {
		return nil, err
	}
	s := &Server{tree: t, point: point, done: make(chan struct{})}
	if err := s.mount(options); err != nil {
		return nil, errors.Join(err, t.symbolizer.Close())
	}
	return s, nil
}

func (s *Server) mount(options Options) (err error) {
	source := s.tree.catalog.Dir()
	if err := prepare(source, s.point); err != nil {
		return err
	}
	log := cmp.Or(options.Symbolizer.Log, slog.New(slog.DiscardHandler))
	s.fuse, err = fuse.NewServer(newRaw(s.tree), s.point, &fuse.MountOptions{
		Name:               access.FSName,
		FsName:             source,
		Options:            []string{"ro"},
		AllowOther:         options.AllowOther,
		DisableXAttrs:      true,
		DisableReadDirPlus: true, // it would render every file of functions/ for a plain ls
		DisableSplice:      true, // nothing is read from a descriptor
		Logger:             slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	})
	if err != nil {
		return fmt.Errorf("mount %s: %w", s.point, explain(err))
	}
	if err := s.start(); err != nil {
		return errors.Join(fmt.Errorf("mount %s: %w", s.point, err), detach(s.point))
	}
	return nil
}

// start begins to answer the kernel.
func (s *Server) start() error {
	top, err := topMount(s.point)
	if top == nil {
		return cmp.Or(err, errors.New("it is not in the table of mounts"))
	}
	s.device = deviceOf(top)
	s.tree.symbolizer.HideMount(s.point, s.device)
	go func() {
		defer close(s.done)
		s.fuse.Serve()
	}()
	return s.fuse.WaitMount()
}

// Serve returns when the file system is unmounted, or unmounts it when ctx ends.
// Before it returns, it waits for the cache's writes and for uploads, whose failures it only logs.
func (s *Server) Serve(ctx context.Context) error {
	defer s.tree.symbolizer.Close()
	const sweepInterval = 5 * time.Second
	sweep := time.Tick(sweepInterval)
	loaded := 0
	for {
		select {
		case <-s.done:
			return nil
		case <-ctx.Done():
			// A shell that stands in the mount must not keep it from stopping.
			return s.unmount()
		case <-sweep:
		}
		s.pruneIdleNodes()
		before := loaded
		loaded = s.tree.symbolizer.Loaded()
		if loaded < before {
			debug.FreeOSMemory() // an idle process would not collect for minutes
		}
	}
}

// pruneIdleNodes does nothing before Linux 6.18, where nodes go when the kernel wants their memory.
func (s *Server) pruneIdleNodes() {
	idle := s.tree.table.idle(time.Now().Add(-symbolizer.IdleTime))
	for ids := range slices.Chunk(idle, 1024) {
		s.fuse.PruneNotify(ids)
	}
}

// unmount removes our mount if it is still at its point. After a lazy unmount
// we serve on until the last user leaves, and the point may have a successor.
func (s *Server) unmount() error {
	top, err := topMount(s.point)
	if err != nil || top == nil || deviceOf(top) != s.device {
		return err
	}
	select {
	case <-s.done: // our device number was free, and the successor has it
		return nil
	default:
		return detach(s.point)
	}
}
