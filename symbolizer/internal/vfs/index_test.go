package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gsymfs/gsymfs/internal/access"
)

// TestLinksLeadAsInAChroot holds an index to the kernel, which is asked about the same tree on disk.
func TestLinksLeadAsInAChroot(t *testing.T) {
	folders := []string{"", "a", "a/b", "c"}
	steps := []string{"..", ".", "a", "b", "c", "file", "x", "y"}
	followed := 0
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		randomPath := func() string {
			text := []string{"", "/"}[rng.IntN(2)] + steps[rng.IntN(len(steps))]
			for range rng.IntN(3) {
				text += "/" + steps[rng.IntN(len(steps))]
			}
			return text
		}
		top := t.TempDir()
		c := contents{Files: map[string]indexedFile{}, Links: map[string]string{}}
		for _, dir := range folders {
			c.Files[path.Join(dir, "file")] = indexedFile{}
			err := errors.Join(os.MkdirAll(filepath.Join(top, dir), 0o700), os.WriteFile(filepath.Join(top, dir, "file"), nil, 0o600))
			for _, link := range []string{path.Join(dir, "x"), path.Join(dir, "y")} {
				c.Links[link] = randomPath()
				err = errors.Join(err, os.Symlink(c.Links[link], filepath.Join(top, link)))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		a := &Archive{index: newIndex(c.withUsefulLinks())}
		for name := range c.Links {
			want, err := resolveInRoot(top, name)
			got, ok := a.stat(access.Info{Path: top}, name)
			switch {
			case err == nil && (!ok || got.Path != want || !got.Member.Linked):
				t.Errorf("seed %d: %s leads to %q (%v), want %q", seed, name, got.Path, ok, want)
			case err == nil:
				followed++
			case errors.Is(err, syscall.ELOOP) && ok:
				t.Errorf("seed %d: the loop %s leads to %q", seed, name, got.Path)
			case !errors.Is(err, syscall.ELOOP) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, fs.ErrNotExist):
				t.Fatal(err)
			}
		}
	}
	if followed < 50 {
		t.Errorf("only %d links led anywhere", followed)
	}
}

func resolveInRoot(top, name string) (string, error) {
	root, err := os.Open(top)
	if err != nil {
		return "", err
	}
	defer root.Close()
	for {
		fd, err := unix.Openat2(int(root.Fd()), name, &unix.OpenHow{Flags: unix.O_PATH, Resolve: unix.RESOLVE_IN_ROOT})
		if errors.Is(err, unix.EAGAIN) { // something was renamed or mounted meanwhile, anywhere
			continue
		}
		if err != nil {
			return "", err
		}
		defer unix.Close(fd)
		return os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
	}
}
