package fs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/internal/catalog"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

const fsName = "gsymfs"

// A Server is a mounted file system.
type Server struct {
	fuse   *fuse.Server
	table  *table
	point  string
	device uint64
	done   chan struct{} // closed when the kernel has let go
}

// Mount serves the catalog's source at the mount point of its access policy,
// and returns once the mount answers. With a public policy, all users may read it.
func Mount(c *catalog.Catalog, r *resolve.Resolver) (*Server, error) {
	point := c.Access.Mount
	if err := prepare(c.Source, point); err != nil {
		return nil, err
	}
	if _, err := c.Access.ReadDir(c.Source); err != nil && c.Access.Public {
		return nil, fmt.Errorf("the source %s cannot be shown to all users: not everyone can read it, or search the folders above it", c.Source)
	}
	t := &tree{catalog: c, resolver: r, started: time.Now()}
	t.table = newTable(&root{mirror{t, c.Source, t.started}})
	server, err := fuse.NewServer(newRaw(t), point, &fuse.MountOptions{
		Name: fsName, FsName: c.Source, Options: []string{"ro"}, AllowOther: c.Access.Public,
		DisableXAttrs:      true,
		DisableReadDirPlus: true, // it would render every file of functions/ for a plain ls
		DisableSplice:      true, // nothing is read from a descriptor
		Logger:             slog.NewLogLogger(r.Log.Handler(), slog.LevelWarn),
	})
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w", point, explain(err))
	}
	top, err := topMount(point)
	if err != nil || top == nil {
		return nil, errors.Join(fmt.Errorf("mount %s: it is not in the table of mounts", point), err, detach(point))
	}
	c.Access.MountDevice = deviceOf(top)
	s := &Server{fuse: server, table: t.table, point: point, device: deviceOf(top), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		server.Serve()
	}()
	if err := server.WaitMount(); err != nil {
		return nil, errors.Join(fmt.Errorf("mount %s: %w", point, err), detach(point))
	}
	return s, nil
}

// Serve returns when the file system is unmounted, or unmounts it when ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	tick := time.NewTicker(resolve.IdleTime / 6)
	defer tick.Stop()
	for {
		select {
		case <-s.done:
			return nil
		case <-ctx.Done():
			// A shell that stands in the mount must not keep it from stopping.
			return s.unmount()
		case now := <-tick.C:
			// Before Linux 6.18 this does nothing, and nodes go when the kernel wants their memory.
			for ids := range slices.Chunk(s.table.idle(now.Add(-resolve.IdleTime)), 1024) {
				s.fuse.PruneNotify(ids)
			}
		}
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
