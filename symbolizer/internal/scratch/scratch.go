// Package scratch makes the files that large things are unpacked into.
//
// What is unpacked may hold secrets, so such a file has no name and cannot be given one, and goes
// when it is closed or the program dies. It lies in TMPDIR or else /var/tmp, since /tmp is often memory.
package scratch

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gsymfs/gsymfs/internal/shortage"
)

// Create returns an empty file.
func Create() (*os.File, error) {
	create := func(dir string) (*os.File, error) { return os.OpenFile(dir, os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600) }
	if os.Getenv("TMPDIR") == "" {
		if f, err := create("/var/tmp"); err == nil {
			return f, nil
		}
	}
	f, err := create(os.TempDir())
	if err != nil {
		// Only a shortage stays the cause: a missing folder must not pass for the absence of what was to be unpacked.
		if !shortage.Is(err) {
			err = fmt.Errorf("%w: %s", ErrNoFolder, err.Error())
		}
		return nil, err
	}
	return f, nil
}

// ErrNoFolder means that no folder takes such a file.
var ErrNoFolder = errors.New("it cannot be unpacked; set TMPDIR to a local folder")

// IsFault reports whether an error is the lack of a folder or of room for such a file.
func IsFault(err error) bool {
	return errors.Is(err, ErrNoFolder) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || errors.Is(err, unix.EFBIG)
}

// minFree is the room that unpacking leaves to the machine's other programs.
const minFree = 64 << 20

// CheckRoom fails unless a file's disk can spare some more bytes.
func CheckRoom(f *os.File, size int64) error {
	var disk unix.Statfs_t
	_ = unix.Fstatfs(int(f.Fd()), &disk) // a disk that does not say has no blocks
	if disk.Blocks == 0 || disk.Bavail*uint64(disk.Bsize) >= minFree+uint64(size) {
		return nil
	}
	return NoRoom(unix.ENOSPC)
}

// NoRoom words a failure to write such a file.
func NoRoom(err error) error {
	return fmt.Errorf("it cannot be unpacked; set TMPDIR to a folder with more room: %w", err)
}
