package symbolizer

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
	"github.com/gsymfs/gsymfs/symbolizer/internal/source"
	"github.com/gsymfs/gsymfs/symbolizer/internal/tracker"
)

// An early binary is converted whole as soon as its questions pause for idleDelay, which is
// after a command has ended, or have cost busyCost, as a share of the cost of converting it.
const (
	idleDelay = 100 * time.Millisecond
	busyCost  = 1.0 / 4
)

// bulkCost is the most that a draft may cost after [Symbolizer.ExpectMany]. It suffices for many addresses in a few functions.
const bulkCost = 1.0 / 8

// An earlyBinary answers from a draft, until the whole conversion takes over.
type earlyBinary struct {
	symbolizer *Symbolizer
	key        source.Target
	draft      *source.Draft
	idle       *time.Timer
	convert    func() // starts the conversion; only the first call does

	over  chan struct{} // closed when the next two are set
	whole *Binary       // open for as long as a handle is
	err   error

	mu      sync.Mutex
	handles int
}

// ExpectMany says that so many lookups are coming that converting whole binaries is likely to be quicker
// than [Options.Early]. From then on, lookups wait for that as soon as early answers have cost a little.
func (s *Symbolizer) ExpectMany() { s.expectsMany.Store(true) }

// loadEarly is called by the tracker of drafts. It returns no Info for a target that is better waited for.
func (s *Symbolizer) loadEarly(key source.Target) (*Info, *tracker.Watch) {
	watch := tracker.NewQuickWatch(s.files())
	var draft *source.Draft
	if _, isLoaded := s.tracker.Peek(key); !isLoaded {
		draft = s.loader.Draft(key, watch)
	}
	if draft == nil {
		watch.ExpireAfter(Recheck)
		return nil, watch
	}
	e := &earlyBinary{symbolizer: s, key: key, draft: draft, over: make(chan struct{})}
	e.convert = sync.OnceFunc(func() { go e.takeOver() })
	e.idle = time.AfterFunc(idleDelay, e.convert)
	info := newEarlyInfo(key, e, watch.Identity(key.Path))
	info.loadable = s.loadableFor(info)
	return info, watch
}

// takeOver waits for the whole conversion, and then ends the draft.
func (e *earlyBinary) takeOver() {
	defer e.draft.Close()
	whole, err := e.openWhole()

	e.mu.Lock()
	defer e.mu.Unlock()
	e.whole, e.err = whole, err
	close(e.over)
	if e.handles == 0 {
		e.whole.Close()
	}
	if err == nil {
		e.draft.Forget()
	}
}

var errOverwritten = because(ErrStale, "it was overwritten before it was converted")

// openWhole opens the build that the draft is of, even if its path leads to another by now.
func (e *earlyBinary) openWhole() (*Binary, error) {
	if e.draft.IsCurrent() {
		whole, err := e.openPath()
		if e.draft.IsCurrent() {
			return whole, err
		}
		whole.Close()
	}
	result, err := e.draft.Load()
	if err == nil {
		defer result.Entry.Release()
	}
	if !errors.Is(err, fileid.ErrChanged) {
		return newInfo(e.key, result, err).open()
	}
	// A chmod, a new link or a recompiled .dwo file looks like a write, but may leave the build as it was.
	whole, err := e.openPath()
	if err == nil && e.isSameBuild(whole.info) {
		return whole, nil
	}
	whole.Close()
	return nil, newError(Target{Path: e.key.Path, Arch: e.key.Arch}, errOverwritten)
}

// isSameBuild does not go by the build ID alone, since a linker can be given a fixed one.
func (e *earlyBinary) isSameBuild(info *Info) bool {
	return info.ID != "" && reflect.DeepEqual(info.Description, e.draft.Description) && e.draft.SeemsUnwritten()
}

func (e *earlyBinary) openPath() (*Binary, error) {
	return e.symbolizer.open(context.Background(), e.key, (*infoTracker).GetNow)
}

func (e *earlyBinary) isOver() bool {
	select {
	case <-e.over:
		return true
	default:
		return false
	}
}

// open returns a new handle, which is an ordinary one once the conversion is over.
func (e *earlyBinary) open(info *Info) (*Binary, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.err != nil:
		return nil, ErrNotLoaded
	case e.whole != nil:
		return e.whole.info.open()
	}
	e.handles++
	b := &Binary{info: info}
	b.early.Store(e)
	return b, nil
}

func (e *earlyBinary) release() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.handles--
	if e.handles == 0 {
		e.whole.Close()
	}
}

// module waits for the whole conversion.
func (e *earlyBinary) module() (*module.Module, error) {
	e.convert()
	<-e.over
	if e.err != nil {
		return nil, e.err
	}
	return e.whole.useLazily()
}

// moduleAt returns a module that answers for an address, or [ErrNotFound].
func (e *earlyBinary) moduleAt(address uint64) (*module.Module, error) {
	if e.isOver() && e.err == nil {
		return e.module()
	}
	if m := e.draft.Known(address); m != nil {
		return m, nil
	}
	if e.symbolizer.expectsMany.Load() && e.draft.OpeningCost()+e.draft.Cost() > bulkCost {
		return e.module()
	}
	e.idle.Stop()
	m, err := e.draft.Convert(address)
	e.idle.Reset(idleDelay)
	if e.draft.Cost() >= busyCost {
		e.convert()
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		return e.module()
	}
	return m, err
}

// Await returns when [Binary.Resolve] and [Binary.Lookup] can answer for an address
// without waiting, or else with ctx's cause. They wait only under [Options.Early], and for the binary of a debug file.
func (b *Binary) Await(ctx context.Context, a Address) error {
	if b.early.Load() == nil && !b.info.mustSearchFor(a) {
		return nil
	}
	own, err := b.info.open() // b may be closed before the work ends
	if err != nil {
		return nil //nolint:nilerr // the conversion has failed, as they will say at once
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer own.Close()
		if address, err := own.Resolve(a); err == nil {
			_, _ = own.useAt(address)
		}
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
