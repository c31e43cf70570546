package symbolizer

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gsymfs/gsymfs/internal/outage"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/internal/shortage"
	"github.com/gsymfs/gsymfs/symbolizer/internal/scratch"
)

// ErrPassedOver means that a search has found nothing, but could not unpack every archive, as for lack of room.
var ErrPassedOver = errors.New("an archive was not searched")

// An archiveIndex is that of one version of an archive, which is read at its first use.
type archiveIndex struct {
	Entry
	last atomic.Pointer[index]
}

// known returns the index if that takes no reading, and otherwise nil.
func (a *archiveIndex) known() *index {
	if x := a.last.Load(); x != nil && !x.isDueAgain() {
		return x
	}
	return nil
}

// index is empty for an archive that cannot be read, which costs only itself unless the process lacks descriptors or memory.
func (a *archiveIndex) index(c *Catalog) *index {
	if x := a.known(); x != nil {
		return x
	}
	members, err := c.membersOf(a.Target.Path)
	x := newIndex(members)
	_, isDamaged := errors.AsType[*ArchiveError](err)
	switch {
	case err == nil || isDamaged || errors.Is(err, fs.ErrNotExist):
	case shortage.Is(err) && !scratch.IsFault(err):
		x.missedFile, x.missedID = err, err
		return x
	default:
		c.symbolizer.loader.Log.Warn("an archive is passed over for now", "error", err)
		x.passedOver = fmt.Errorf("%w: %s", ErrPassedOver, err.Error()) // without its cause, which would fail a load
		x.retry = time.Now().Add(outage.Cooldown)
	}
	a.last.Store(x)
	return x
}

func (x *index) isDueAgain() bool { return x.passedOver != nil && time.Now().After(x.retry) }

// wholeIndex reads every archive, on all cores.
func (s *scan) wholeIndex(c *Catalog) *index {
	if len(s.archives) == 0 {
		return s.onDisk
	}
	if x := s.whole.Load(); x != nil && !x.isDueAgain() {
		return x
	}
	parts := make([]*index, len(s.archives))
	_ = parallel.Each(len(parts), func(i int) error {
		parts[i] = s.archives[i].index(c)
		return nil
	})
	x := mergeIndexes(slices.Insert(parts, 0, s.onDisk))
	if x.missedID == nil {
		s.whole.Store(x)
	}
	return x
}
