package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/internal/access"
)

// cacheDir returns the cache's folder, without links.
func cacheDir(c *cli.Context) (string, error) {
	dir := c.String("cache")
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w; give --cache", err)
		}
		dir = filepath.Join(base, "gsymfs")
	}
	dir, err := access.Real(dir)
	if err != nil {
		return "", err
	}
	if wouldLockOut(dir) {
		return "", fmt.Errorf("%s is in a folder that belongs to another user; choose one outside it with --cache", dir)
	}
	return dir, nil
}

// wouldLockOut reports whether we are root with another user's HOME, as under
// sudo -E, and dir is in their ~/.cache. They could not use what we made there.
func wouldLockOut(dir string) bool {
	if os.Geteuid() != 0 {
		return false
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return false
	}
	base, err = access.Real(base)
	return err == nil && access.Within(dir, base) && !isRoots(dir)
}

// isRoots reports whether root owns a folder, or the one that it would be made in.
func isRoots(dir string) bool {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) && dir != "/" {
		return isRoots(filepath.Dir(dir))
	}
	return err == nil && info.Sys().(*syscall.Stat_t).Uid == 0
}

func openStore(c *cli.Context, dir string, log *slog.Logger) (*cache.Store, error) {
	store, err := cache.New(dir, log)
	if err != nil {
		return nil, err
	}
	text := c.String("cache-size")
	if text == "" {
		return store, nil
	}
	size, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil {
		return nil, usagef("--cache-size: %q is not a size such as 10GiB", text)
	}
	if err := store.SetCapacity(int64(min(size, math.MaxInt64))); err != nil {
		return nil, usageError{err}
	}
	return store, nil
}
