package resolve

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/child"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/module"
)

// A loader makes one attempt at a target.
type loader struct {
	*Resolver
	b     *Binary
	watch watchList
}

// load returns a held Binary, what it depends on, and when that was last true.
func (r *Resolver) load(target Target) (*Binary, watchList, time.Time) {
	const attempts = 3
	start := time.Now()
	for attempt := 1; ; attempt++ {
		l := loader{Resolver: r, b: &Binary{Target: target}}
		began := time.Now()
		err := l.run()
		// What took long may be out of date already.
		checked := time.Now()
		if l.watch.unchanged(&r.Access) {
			began = checked
		} else if attempt < attempts {
			err = errChanged
		}
		if errors.Is(err, errChanged) || errors.Is(err, mmap.ErrFault) {
			if l.b.Release(); attempt < attempts {
				time.Sleep(time.Duration(attempt) * 20 * time.Millisecond)
				continue
			}
			l.b.Module = nil
		}
		if err != nil {
			l.fail(err, start)
			began = time.Now()
		}
		return l.b.finish(), l.watch, began
	}
}

func (l *loader) fail(err error, start time.Time) {
	l.b.transient = isTransient(err)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == l.b.Path {
		err = pathErr.Err
	}
	l.b.Err = err
	l.Stats.Errors.Done(start)
	if l.OnFailure != nil && l.ctx.Err() == nil {
		l.OnFailure(l.b.Target, err)
	}
}

// isTransient tells bad luck from bad input.
func isTransient(err error) bool {
	for _, kind := range []error{
		errChanged, mmap.ErrFault, child.ErrCrashed, child.ErrLost, context.Canceled,
		syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.ENOSPC, syscall.EIO, syscall.ESTALE,
	} {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

func (l *loader) open(path string) (*os.File, error) { return l.watch.open(&l.Access, path) }

func (l *loader) locateOptions() locate.Options {
	return locate.Options{Arch: l.b.Arch, Roots: l.Roots, Open: l.open}
}

func (l *loader) run() error {
	f, err := l.open(l.b.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	l.b.Changed = time.Unix(0, l.watch.paths[l.b.Path].Changed)
	if IsGSYM(f) {
		if l.b.Description.ID, err = GSYMID(f); err != nil {
			return err
		}
		return l.useGSYM(f)
	}
	found, err := locate.Find(f, l.locateOptions())
	if err != nil {
		return err
	}
	defer found.Close()
	l.describe(found)
	if found.Detail < locate.PartialDWARF {
		if beside := l.gsymBeside(found.ID); beside != nil {
			defer beside.Close()
			l.b.debug, l.b.missing = []string{beside.Name()}, nil
			return l.useGSYM(beside)
		}
	}
	if len(found.Wanted) > 0 && (l.Remote != nil || l.Debuginfod != nil) {
		return l.borrow(found)
	}
	return l.useInputs(found)
}

func (l *loader) describe(found *locate.Found) {
	b := l.b
	b.Description, b.missing, b.warnings, b.debug = found.Description, found.Missing, found.Warnings, nil
	for _, in := range found.Inputs {
		// The binary counts if the DWARF is its own.
		if in.Role != convert.Binary || found.Detail >= locate.PartialDWARF && in.File == found.DebugFile() {
			b.debug = append(b.debug, in.File.Name())
		}
	}
}

func (l *loader) noteChange(identity access.Identity) {
	if changed := time.Unix(0, identity.Changed); changed.After(l.b.Changed) {
		l.b.Changed = changed
	}
}

// useInputs gets the conversion of the files that were found.
func (l *loader) useInputs(found *locate.Found) error {
	in, err := l.hash(found.Inputs)
	if err != nil {
		return err
	}
	for _, h := range in {
		l.noteChange(h.stamp.Identity)
	}
	key := in.key(found.Arch)
	err = l.use(key, func() (*module.Module, Origin, error) {
		if m, origin := l.fromCaches(key); m != nil {
			return m, origin, nil
		}
		m, err := l.convert(in)
		if err == nil {
			l.store(key, m)
		}
		return m, Converted, err
	})
	if err == nil && (l.b.Origin == Converted || l.Republish) {
		l.publish(found, l.b.content)
	}
	return err
}

// use gives the Binary the content with a key, calling produce if memory lacks it.
func (l *loader) use(key cache.Key, produce func() (*module.Module, Origin, error)) error {
	c, made := l.obtain(key, produce)
	l.b.content, l.b.Module, l.b.Origin = c, c.module, c.origin
	if !made && c.origin != Given {
		l.b.Origin = Cached
	}
	return c.err
}

func (l *loader) store(key cache.Key, m *module.Module) {
	if l.Store != nil {
		l.Store.Put(key, filepath.Base(l.b.Path), m.Entry())
	}
}

// fromCaches returns nil for a miss.
func (l *loader) fromCaches(key cache.Key) (*module.Module, Origin) {
	read := func(data *mmap.Sealed) *module.Module {
		if data == nil {
			return nil
		}
		m, _ := module.FromEntry(data) // one that does not parse is a miss too
		return m
	}
	if start := time.Now(); l.Store != nil {
		if m := read(l.Store.Get(l.ctx, key)); m != nil {
			l.Stats.CacheHits.Done(start)
			return m, Cached
		}
	}
	if start := time.Now(); l.Remote != nil {
		if m := read(l.Remote.Get(l.ctx, entryName(key))); m != nil {
			l.Stats.RemoteHits.Done(start)
			l.store(key, m)
			return m, Fetched
		}
	}
	return nil, Converted
}
