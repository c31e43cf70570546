package resolve

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/cache/remote"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/child"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/outage"
	"github.com/gsymfs/gsymfs/internal/shortage"
)

// A loader makes one attempt at a target.
type loader struct {
	*Resolver
	b     *Binary
	watch watchList
	// starved is a shortage that kept a file from being opened or fetched. Going on
	// without that file would give a poorer result, so it fails the attempt.
	starved error
	// unread is a shortage that kept the cache from being read. That costs only
	// time, unless the cache is the last place that could have the debug data.
	unread error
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
		// Starting the cache's writer takes descriptors for a moment, which must not cost an answer.
		if errors.Is(err, errChanged) || errors.Is(err, mmap.ErrFault) || errors.Is(err, syscall.EMFILE) {
			l.b.Release()
			if attempt < attempts {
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
	kinds := []error{child.ErrCrashed, child.ErrLost, context.Canceled, syscall.EIO, syscall.ESTALE}
	return locate.IsTransient(err) || slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

func (l *loader) open(path string) (*os.File, error) {
	f, err := l.watch.open(&l.Access, path)
	l.noteShortage(err)
	return f, err
}

func (l *loader) noteShortage(err error) {
	if shortage.Is(err) {
		l.starved = err
	}
}

func (l *loader) locateOptions() locate.Options {
	return locate.Options{Arch: l.b.Arch, Roots: append([]string{}, l.Roots...), Open: l.open, ReadDir: l.Access.ReadDir}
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
		if in.Role != locate.Binary || found.Detail >= locate.PartialDWARF && in.File == found.DebugFile() {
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
	if l.starved != nil {
		return l.starved
	}
	in, err := l.hash(found.Inputs)
	if err != nil {
		return err
	}
	for _, h := range in {
		l.noteChange(h.stamp.Identity)
	}
	key := in.key(found.Arch)
	get := (*remote.Bucket).GetSoon
	if l.Republish { // nobody waits for an answer, and a damaged object must be noticed
		get = (*remote.Bucket).Get
	}
	var fetchErr error
	err = l.use(key, func() (m *module.Module, origin Origin, err error) {
		if m = l.fromStore(key); m != nil {
			return m, Cached, nil
		}
		if m, fetchErr = l.fromBucket(currentVersion, key, get); m != nil {
			return m, Fetched, nil
		}
		if m, err = l.convert(in); err == nil {
			l.store(key, m)
		}
		return m, Converted, err
	})
	// A command waits for its uploads, and should not wait twice for one outage.
	isNews := l.b.Origin == Converted && !errors.Is(fetchErr, outage.ErrDown)
	if err == nil && (isNews || l.Republish) {
		l.publish(found.ID != "" && found.Detail == locate.WholeDWARF)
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
