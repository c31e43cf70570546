package symbolizer

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"strings"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer/internal/source"
	"github.com/gsymfs/gsymfs/symbolizer/internal/tracker"
)

// A Target names a binary, a dSYM bundle or a .gsym file. Its path may lead through an archive, as pkg.deb/usr/bin/app does.
type Target struct {
	Path string
	Arch string // the slice of a fat Mach-O file, such as "arm64"
}

// A BuildID names one build: an ELF build ID, a Mach-O UUID or a PE GUID. It holds raw bytes, not hex.
type BuildID = object.ID

// ParseBuildID reads a build ID in hex. It ignores dashes, with which Apple's tools print a UUID.
func ParseBuildID(text string) (BuildID, error) {
	id, err := hex.DecodeString(strings.ReplaceAll(strings.TrimSpace(text), "-", ""))
	if err != nil {
		return "", err
	}
	return BuildID(id), nil
}

// Open opens one binary, or a .gsym file, with the zero [Options].
// It converts in this process, and stops when ctx ends.
func Open(ctx context.Context, path string) (*Binary, error) {
	s, err := New(Options{unshared: true})
	if err != nil {
		return nil, err
	}
	defer s.Close() // it has nothing to write
	return s.Open(ctx, Target{Path: path})
}

// Open returns the binary at a target, as it was at most [Recheck] before the call.
// If that needs a conversion, the end of ctx ends this caller's wait and not the work.
//
// The error is an [*Error], ctx's cause, or [ErrClosed].
func (s *Symbolizer) Open(ctx context.Context, target Target) (*Binary, error) {
	return s.openTarget(ctx, target, (*infoTracker).Get)
}

// OpenWhole is [Symbolizer.Open] without [Options.Early].
func (s *Symbolizer) OpenWhole(ctx context.Context, target Target) (*Binary, error) {
	key, err := s.keyOf(target)
	if err != nil {
		return nil, newError(target, err)
	}
	return s.open(ctx, key, (*infoTracker).Get)
}

// openNow is Open for a path that a process has mapped, whose last version may be younger than Recheck and yet another build.
func (s *Symbolizer) openNow(ctx context.Context, target Target) (*Binary, error) {
	return s.openTarget(ctx, target, (*infoTracker).GetNow)
}

type infoTracker = tracker.Tracker[source.Target, *Info]

// A getter is a tracker's Get or GetNow.
type getter func(*infoTracker, context.Context, source.Target) (*Info, error)

func (s *Symbolizer) openTarget(ctx context.Context, target Target, get getter) (*Binary, error) {
	key, err := s.keyOf(target)
	if err != nil {
		return nil, newError(target, err)
	}
	if !s.early || s.ctx.Err() != nil {
		return s.open(ctx, key, get)
	}
	info, err := get(s.drafts, ctx, key)
	if err != nil {
		return nil, err
	}
	// A draft's watch can miss a write, so it speaks for the path only until there is a better one.
	if info != nil && !info.early.isOver() {
		if b, err := info.open(); err == nil {
			return b, nil
		}
	}
	return s.open(ctx, key, get)
}

func (s *Symbolizer) keyOf(target Target) (source.Target, error) {
	path, err := access.Abs(target.Path)
	return source.Target{Path: s.BinaryAt(path), Arch: target.Arch}, err
}

func (s *Symbolizer) open(ctx context.Context, key source.Target, get getter) (*Binary, error) {
	for s.ctx.Err() == nil {
		info, err := get(s.tracker, ctx, key)
		if err != nil {
			return nil, err
		}
		if s.ctx.Err() != nil { // which may be why it failed
			break
		}
		b, err := info.open()
		if !errors.Is(err, ErrNotLoaded) {
			return b, err
		}
		s.tracker.Forget(key, info)
	}
	return nil, ErrClosed
}

// Peek is [Symbolizer.Open] for a binary that is in memory and unchanged, or has just failed.
// For any other it returns [ErrNotLoaded], so it never converts.
func (s *Symbolizer) Peek(target Target) (*Binary, error) {
	key, err := s.keyOf(target)
	if err != nil {
		return nil, newError(target, err)
	}
	info, ok := s.tracker.Peek(key)
	if !ok {
		return nil, ErrNotLoaded
	}
	return info.open()
}

// KnownSize returns the size of a binary's GSYM if the Cache remembers it, and neither converts nor
// reads the binary. It is for listings: a process with other DebugDirs may have seen another size.
func (s *Symbolizer) KnownSize(target Target) (size int64, ok bool) {
	key, err := s.keyOf(target)
	if err != nil {
		return 0, false
	}
	return s.loader.KnownSize(key)
}

// Reopen opens the very version of a binary that an earlier [Binary.Info] describes. If
// that has left memory and its files have changed since, it returns [ErrStale].
func (s *Symbolizer) Reopen(ctx context.Context, info *Info) (*Binary, error) {
	b, err := info.open()
	if !errors.Is(err, ErrNotLoaded) {
		return b, err
	}
	b, err = s.open(ctx, info.key, (*infoTracker).Get)
	if _, failed := errors.AsType[*Error](err); failed {
		return nil, ErrStale
	}
	if err == nil && b.info.Version != info.Version {
		b.Close()
		return nil, ErrStale
	}
	return b, err
}

// OpenID opens the debug file with a build ID, from the debug folders or else from debuginfod.
// To find a build among binaries of any name, use [Catalog.ByID].
func (s *Symbolizer) OpenID(ctx context.Context, id BuildID) (*Binary, error) {
	if s.ctx.Err() != nil {
		return nil, ErrClosed
	}
	for _, path := range locate.IDPaths(s.loader.DebugDirs, id) {
		if _, err := s.policy.Stat(path); err != nil {
			continue
		}
		b, err := s.Open(ctx, Target{Path: path})
		failure, failed := errors.AsType[*Error](err)
		switch {
		case failed && failure.Info.ID != id:
		case err == nil && b.info.ID != id:
			b.Close()
		default:
			return b, err
		}
	}
	if s.loader.Debuginfod == nil || id == "" {
		return nil, newError(Target{}, because(fs.ErrNotExist, "no debug folder has a file with this build ID"))
	}
	return s.open(ctx, source.Target{ID: id}, (*infoTracker).Get)
}
