package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

const (
	// lockName is a lock file of our own. Badger's makes a second process fail, not wait.
	lockName         = "gsymfs.lock"
	lockPollInterval = 2 * time.Millisecond
)

var errLockTimeout = errors.New("it stayed busy")

// lockShared takes the lock for reading.
func (d directory) lockShared() (unlock func(), err error) {
	return d.lock((*flock.Flock).TryRLockContext, d.ReadTimeout)
}

// lockExclusive takes the lock for writing. The timeout is for a holder that has
// stalled, so it starts again for as long as other writers make progress.
func (d directory) lockExclusive() (unlock func(), err error) {
	for {
		written := d.lastWritten()
		unlock, err := d.lock((*flock.Flock).TryLockContext, d.WriteTimeout)
		if !errors.Is(err, errLockTimeout) || d.lastWritten().Equal(written) {
			return unlock, err
		}
	}
}

// A lockMethod polls for a lock until it has it or the context ends.
type lockMethod func(*flock.Flock, context.Context, time.Duration) (bool, error)

func (d directory) lock(method lockMethod, timeout time.Duration) (unlock func(), err error) {
	if err := d.makePrivate(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	file := flock.New(d.file(lockName))
	_, err = method(file, ctx, lockPollInterval)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%w for %v", errLockTimeout, timeout)
	case err != nil:
		return nil, err
	}
	return func() { file.Close() }, nil
}

// lastWritten returns the folder's modification time, since every writer makes and removes files in it.
func (d directory) lastWritten() time.Time {
	info, err := os.Stat(d.Path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
