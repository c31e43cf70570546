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
	home, err := userCacheDir()
	if err != nil && dir == "" {
		return "", fmt.Errorf("%w; give --cache", err)
	} else if err != nil {
		return access.Real(dir)
	}
	if dir == "" {
		dir = filepath.Join(home, "gsymfs")
	}
	dir, err = access.Real(dir)
	if err != nil {
		return "", err
	}
	// Under sudo -E, whatever root made there would lock its owner out.
	if os.Geteuid() == 0 && access.Within(dir, home) && !isRoots(home) {
		return "", fmt.Errorf("%s belongs to another user; give --cache", home)
	}
	return dir, nil
}

// userCacheDir is [os.UserCacheDir] without links.
func userCacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return access.Real(dir)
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
