package fs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/moby/sys/mountinfo"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/catalog"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

const fsName = "gsymfs"

// A Server is a mounted file system.
type Server struct {
	fuse  *fuse.Server
	table *table
	point string
	done  chan struct{} // closed when the kernel has let go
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
	s := &Server{fuse: server, table: t.table, point: point, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		server.Serve()
	}()
	if err := server.WaitMount(); err != nil {
		return nil, errors.Join(fmt.Errorf("mount %s: %w", point, err), detach(point))
	}
	return s, nil
}

func explain(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return errors.New("fusermount3 is missing; install the fuse3 package")
	}
	return errors.New(strings.TrimSpace(err.Error()))
}

// prepare checks a mount point, and clears a mount there whose server died.
func prepare(source, point string) error {
	switch {
	case access.Within(point, source):
		return fmt.Errorf("the mount point %s is inside the source %s; choose one outside it", point, source)
	case access.Within(source, point):
		return fmt.Errorf("the source %s is inside the mount point %s, which would hide it", source, point)
	}
	if ours, err := isOurs(point); err != nil {
		return err
	} else if ours && !isDead(point) {
		return fmt.Errorf("gsymfs is already mounted at %s", point)
	} else if ours {
		if err := detach(point); err != nil {
			return err
		}
	}
	if info, err := os.Stat(point); err != nil {
		return fmt.Errorf("the mount point %s: %w", point, errors.Unwrap(err))
	} else if !info.IsDir() {
		return fmt.Errorf("the mount point %s is not a folder", point)
	}
	return nil
}

func isOurs(point string) (bool, error) {
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return m.Mountpoint != point, false })
	return len(mounts) > 0 && mounts[len(mounts)-1].FSType == "fuse."+fsName, err
}

// isDead uses statfs because the kernel never answers that from its cache.
func isDead(point string) bool {
	err := syscall.Statfs(point, &syscall.Statfs_t{})
	return errors.Is(err, syscall.ENOTCONN) || errors.Is(err, syscall.ECONNABORTED)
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
			return detach(s.point)
		case now := <-tick.C:
			// Before Linux 6.18 this does nothing, and nodes go when the kernel wants their memory.
			for ids := range slices.Chunk(s.table.idle(now.Add(-resolve.IdleTime)), 1024) {
				s.fuse.PruneNotify(ids)
			}
		}
	}
}

// Unmount removes a gsymfs mount, whether or not its server is alive. A mount
// that is in use leaves the tree at once, and its server exits after the last user.
func Unmount(point string) error {
	point, err := access.Real(point)
	if err != nil {
		return err
	}
	if ours, err := isOurs(point); err != nil || !ours {
		return cmp.Or(err, fmt.Errorf("gsymfs is not mounted at %s", point))
	}
	return detach(point)
}

func detach(point string) error {
	out, err := exec.Command("fusermount3", "-u", "-z", "--", point).CombinedOutput()
	if len(out) > 0 && err != nil {
		return fmt.Errorf("unmount %s: %s", point, bytes.TrimSpace(out))
	} else if err != nil {
		return fmt.Errorf("unmount %s: %w", point, explain(err))
	}
	return nil
}
