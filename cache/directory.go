package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// A directory is a store's folder and settings: all that a child needs to know of a [Store].
type directory struct {
	Path     string
	Capacity int64 // 0 if none was given
	// The longest waits for the lock.
	ReadTimeout, WriteTimeout time.Duration
}

func (d directory) file(name string) string { return filepath.Join(d.Path, name) }

// exists reports whether the store has ever been written to.
func (d directory) exists() bool {
	_, err := os.Stat(d.file(lockName))
	return !errors.Is(err, fs.ErrNotExist)
}

// makePrivate makes the folder if need be, and sees that nobody else can read
// its entries or plant one.
func (d directory) makePrivate() error {
	if err := os.MkdirAll(d.Path, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(d.Path)
	switch {
	case err != nil:
		return err
	case int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return errors.New("it belongs to another user")
	case info.Mode().Perm()&0o077 != 0:
		return os.Chmod(d.Path, 0o700)
	}
	return nil
}

// checkWritable returns an error unless size more bytes can be stored. Badger
// writes through mappings, so a full disk would kill it with SIGBUS.
func (d directory) checkWritable(size int64) error {
	const logSize = 16 << 20
	var disk unix.Statfs_t
	if err := unix.Statfs(d.Path, &disk); err != nil {
		return err
	}
	free := disk.Bavail * uint64(disk.Bsize)
	needed := uint64(2*size + logSize) // a compaction holds two copies
	if free < needed {
		return fmt.Errorf("its disk is full: %s is free, and %s is needed", humanize.IBytes(free), humanize.IBytes(needed))
	}
	if err := unix.Access(d.Path, unix.W_OK); err != nil {
		return fmt.Errorf("it cannot be written to: %w", err)
	}
	return nil
}
