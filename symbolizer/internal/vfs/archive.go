package vfs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/archive"
	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/internal/packed"
	"github.com/gsymfs/gsymfs/internal/stall"
	"github.com/gsymfs/gsymfs/symbolizer/internal/scratch"
	"github.com/gsymfs/gsymfs/symbolizer/internal/store"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// restampInterval is how long an archive is trusted whose identity could miss a write, since to stamp that is a pass over it.
const restampInterval = time.Second

// An Archive is the index of one version of a file. It never changes.
type Archive struct {
	*index
	digest  access.Digest
	stamp   access.Stamp
	stamped time.Time
}

func (a *Archive) isCurrent() bool {
	return a.stamp.Settled() || time.Since(a.stamped) < restampInterval
}

// archiveAt returns nil for a file that is no archive.
func (v *FS) archiveAt(file access.Info) (*Archive, error) {
	if a, known := v.archives.Get(file.Identity); known && a.isCurrent() {
		return a, nil
	}
	return stall.Do(context.Background(), &v.opening, file.Identity, 0, func() (*Archive, error) {
		last, known := v.archives.Get(file.Identity)
		if known && last.isCurrent() {
			return last, nil
		}
		a, err := v.openArchive(file, last)
		if a != nil {
			v.archives.Add(file.Identity, a)
		}
		return a, err
	})
}

// openArchive takes the index from the last version, which may be nil, or from the cache. Failing those it unpacks the file.
func (v *FS) openArchive(file access.Info, last *Archive) (*Archive, error) {
	if file.Size == 0 { // as are files in /proc, where a read can block
		return nil, nil
	}
	f, err := v.Disk.OpenFile(file.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if isArchive, err := archive.Is(f, f.Name()); !isArchive {
		return nil, err
	}
	a := &Archive{}
	a.stamp, err = access.StampOf(f)
	if err != nil {
		return nil, err
	}
	if a.stamp.Identity != file.Identity {
		return nil, fmt.Errorf("%s: %w", file.Path, fileid.ErrChanged)
	}
	a.digest, err = v.Digester.Digest(v.ctx, store.Opened(f), a.stamp, store.ArchiveLife)
	if err != nil {
		return nil, err
	}
	if last != nil && last.digest == a.digest {
		a.index = last.index
	} else if a.index, err = v.indexOf(a, f); err != nil {
		return nil, err
	}
	a.stamped = time.Now()
	return a, nil
}

// indexOf takes turns with other processes, so that all but the first find the index cached.
func (v *FS) indexOf(a *Archive, f *os.File) (*index, error) {
	key := sha256.Sum256(fmt.Appendf(nil, "index %d %d %x", indexVersion, summary.Version, a.digest))
	c, ok := store.GetValue[contents](v.ctx, v.Cache, key)
	if !ok {
		const slowness = 8 // of unpacking xz, against converting as many bytes
		defer v.Cache.Lock(v.ctx, key, store.PatienceFor(slowness*a.stamp.Size))()
		c, ok = store.GetValue[contents](v.ctx, v.Cache, key)
	}
	if !ok {
		var err error
		c, err = v.readContents(a, f)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name(), err)
		}
		store.PutValue(v.Cache, key, "the index of "+filepath.Base(f.Name()), c)
	}
	if c.Fault != "" {
		v.Log.Warn("an archive cannot be read", "path", f.Name(), "error", c.Fault)
	}
	return newIndex(c), nil
}

// readContents turns damage into a Fault, which is worth caching. Any error is the machine's.
func (v *FS) readContents(a *Archive, f *os.File) (c contents, err error) {
	defer v.Unpacked(time.Now())
	err = v.withUnpacker(a, f.Name(), func(u *unpacker) error {
		c, err = u.contents()
		return err
	})
	// If the file has changed, neither a result nor an error belongs to its digest.
	if err := a.stamp.Verify(f, f); err != nil {
		return contents{}, err
	}
	if err != nil && !v.isMachineFault(err) {
		return contents{Fault: err.Error()}, nil
	}
	return c, err
}

func (v *FS) isMachineFault(err error) bool {
	return packed.IsIOError(err) || locate.IsTransient(err) || errors.Is(err, scratch.ErrNoFolder) || v.ctx.Err() != nil
}
