package fs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/procroot"
)

func explain(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return errors.New("fusermount3 is missing; install the fuse3 package")
	}
	return errors.New(strings.TrimSpace(err.Error()))
}

// prepare checks a mount point, makes it if it is missing, and clears a mount there whose server died.
func prepare(source, point string) error {
	processRoot, _ := procroot.Split(point)
	switch {
	case processRoot != "":
		return fmt.Errorf("the mount point %s is under another process's root; run gsymfs there, as with nsenter", point)
	case point == source:
		return fmt.Errorf("the mount point %s is the source, and would hide it", point)
	case access.Within(source, point):
		return fmt.Errorf("the source %s is inside the mount point %s, which would hide it", source, point)
	}
	if err := clearDeadMount(point); err != nil {
		return err
	}
	err := os.MkdirAll(point, 0o777)
	if errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("the mount point %s is not a folder", point)
	}
	if err != nil {
		return fmt.Errorf("the mount point %s cannot be made: %w", point, errors.Unwrap(err))
	}
	return nil
}

func clearDeadMount(point string) error {
	ours, err := isOurs(point)
	if err != nil || !ours {
		return err
	}
	if !isDead(point) {
		return fmt.Errorf("gsymfs is already mounted at %s", point)
	}
	return detach(point)
}

// topMount returns the mount that shows at a point, or nil.
func topMount(point string) (*mountinfo.Info, error) {
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return m.Mountpoint != point, false })
	if len(mounts) == 0 {
		return nil, err
	}
	return mounts[len(mounts)-1], err
}

func deviceOf(m *mountinfo.Info) uint64 { return unix.Mkdev(uint32(m.Major), uint32(m.Minor)) }

func isOurs(point string) (bool, error) {
	top, err := topMount(point)
	return top != nil && top.FSType == "fuse."+access.FSName, err
}

// isDead uses statfs because the kernel never answers that from its cache.
func isDead(point string) bool {
	err := syscall.Statfs(point, &syscall.Statfs_t{})
	return errors.Is(err, syscall.ENOTCONN) || errors.Is(err, syscall.ECONNABORTED)
}

// Unmount removes a gsymfs mount, whether or not its server is alive. A mount
// that is in use leaves the tree at once, and its server exits after the last user.
func Unmount(point string) error {
	point, err := access.Real(point)
	if err != nil {
		return err
	}
	ours, err := isOurs(point)
	if err != nil {
		return err
	}
	if !ours {
		return fmt.Errorf("gsymfs is not mounted at %s", point)
	}
	return detach(point)
}

func detach(point string) error {
	out, err := exec.Command("fusermount3", "-u", "-z", "--", point).CombinedOutput()
	switch {
	case err == nil:
		return nil
	case len(out) > 0:
		return fmt.Errorf("unmount %s: %s", point, bytes.TrimSpace(out))
	}
	return fmt.Errorf("unmount %s: %w", point, explain(err))
}
