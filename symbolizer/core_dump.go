package symbolizer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/packed"
	"github.com/gsymfs/gsymfs/symbolizer/internal/corefile"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
)

// A dump is a parsed core, which all who open that file share.
type dump struct {
	*corefile.File
	content  *os.File
	unpacked bool
}

// Size returns the room that the dump takes beside the core itself, at most.
func (d *dump) Size() int {
	if d.unpacked {
		return int(d.File.Size)
	}
	return 0
}

func (d *dump) Close() { _ = d.content.Close() } // nothing in it is to last

// failedDumps spares each reader of a core that cannot be unpacked the wait for that failure.
type failedDumps struct{ byKey sync.Map }

func (d *failedDumps) get(key pool.Key) error {
	value, _ := d.byKey.Load(key)
	err, _ := value.(error)
	return err
}

func (d *failedDumps) add(key pool.Key, err error) {
	d.byKey.Store(key, err)
	time.AfterFunc(retryDelay, func() { d.byKey.Delete(key) })
}

// openDump returns a dump with a reference. It knows a core by its identity and not by
// a stamp, which can take a pass over gigabytes: no program writes a core through a mapping.
func (s *Symbolizer) openDump(ctx context.Context, path string) (*pool.Entry[*dump], access.Info, error) {
	ctx, cancel := s.untilClosed(ctx)
	defer cancel()

	f, opened, err := s.files().Open(path)
	info := opened.Info
	if err != nil {
		return nil, info, err
	}
	defer f.Close()
	mayStillChange := access.IsRecent(info.Identity)
	key := sha256.Sum256(fmt.Append(nil, info.Identity))
	entry, err := s.dumps.Get(key, func() (*dump, error) {
		if err := s.failedDumps.get(key); err != nil {
			return nil, err
		}
		d, err := readDump(ctx, f)
		if err != nil && isLasting(ctx, err) && !mayStillChange {
			s.failedDumps.add(key, err)
		}
		return d, err
	})
	if mayStillChange {
		s.dumps.Discard(key)
	}
	return entry, info, err
}

func readDump(ctx context.Context, f *os.File) (d *dump, err error) {
	d = &dump{unpacked: packed.UnpackerOf(f) != nil}
	if d.unpacked {
		d.content, err = corefile.Unpack(ctx, f)
	} else {
		d.content, err = mmap.Dup(f)
	}
	if err != nil {
		return nil, err
	}
	info, err := d.content.Stat()
	if err == nil {
		d.File, err = corefile.Parse(d.content, info.Size())
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}
