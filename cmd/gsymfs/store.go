package main

import (
	"errors"
	"fmt"
	"io/fs"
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
	return err == nil && access.Within(dir, base) && !isOwnedByRoot(dir)
}

// isOwnedByRoot reports whether root owns a folder, or the one that it would be made in.
func isOwnedByRoot(dir string) bool {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) && dir != "/" {
		return isOwnedByRoot(filepath.Dir(dir))
	}
	return err == nil && info.Sys().(*syscall.Stat_t).Uid == 0
}

// openStore opens the cache in dir, with the capacity that --cache-size gives.
func openStore(c *cli.Context, dir string, options cache.Options) (*cache.Store, error) {
	capacity, err := cacheSize(c)
	if err != nil {
		return nil, err
	}
	options.Capacity = capacity
	return cache.New(dir, options)
}

// cacheSize returns the value of --cache-size, or 0 if there is none.
func cacheSize(c *cli.Context) (int64, error) {
	text := c.String("cache-size")
	if text == "" {
		return 0, nil
	}
	parsed, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil {
		return 0, usagef("--cache-size: %q is not a size such as 10GiB", text)
	}
	size := int64(min(parsed, math.MaxInt64))
	if err := cache.CheckCapacity(size); err != nil {
		return 0, usageError{err}
	}
	return size, nil
}
