package symbolizer

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer/internal/source"
)

// An Info describes one version of a binary. It is shared, and must not be changed.
type Info struct {
	// Target has an absolute path, or none for a download by [Symbolizer.OpenID].
	Target Target
	// Description is what the headers say: the build ID, the processor and the layout.
	// A .gsym file has only an ID.
	object.Description

	Functions  int
	Size       int64 // of its GSYM
	Origin     Origin
	DebugFiles []string // the paths or URLs that the debug data came from
	Missing    []string // the paths at which debug data was sought in vain
	Warnings   []string // what makes the answers poorer than they could be
	// Unfetched is the fault of a server that may have had more debug data.
	// It is nil if the servers merely have none.
	Unfetched error

	// Changed is when the newest of its files was.
	Changed time.Time
	// Version differs between two Infos of one target if any answer could, or
	// any field but Origin and Unfetched does.
	Version uint64

	key      source.Target
	file     access.Identity // of what its path led to; zero if that is not known
	entry    *source.Entry   // without a reference; nil after a failure
	early    *earlyBinary    // in its place, if the Origin is Pending
	failure  *Error
	loadable *loadable // nil unless it is a debug file
}

// An Origin is where a conversion came from.
type Origin string

// The origins.
const (
	Converted = Origin(source.Converted) // "converted", just now
	Cached    = Origin(source.Cached)    // "cached", in memory or in the Cache
	Fetched   = Origin(source.Fetched)   // "fetched" from the Bucket
	Given     = Origin(source.Given)     // "given" as a .gsym file, which has no aliases or variables
	// Pending is for a binary that was opened under [Options.Early]. Its Functions and Size
	// are 0, and its Warnings lack those of the conversion.
	Pending Origin = "pending"
)

func describe(key source.Target, result source.Result) *Info {
	return &Info{
		Target:      Target{Path: key.Path, Arch: key.Arch},
		Description: result.Description,
		Origin:      Origin(result.Origin),
		DebugFiles:  result.DebugFiles,
		Missing:     result.Missing,
		Warnings:    result.Warnings,
		Unfetched:   result.Unfetched,
		Changed:     result.Changed,
		key:         key,
	}
}

func newInfo(key source.Target, result source.Result, err error) *Info {
	info := describe(key, result)
	var outcome any
	if err == nil {
		m := result.Entry.Value()
		info.entry = result.Entry
		info.Functions = m.Len()
		info.Size = int64(len(m.GSYM()))
		info.Warnings = slices.Concat(info.Warnings, m.Warnings())
		outcome = result.Entry.Key()
	} else {
		info.failure = &Error{Info: info, Temporary: source.IsTemporary(err), Err: withoutPath(err, key.Path)}
		outcome = err
	}
	info.setVersion(outcome)
	return info
}

func newEarlyInfo(key source.Target, e *earlyBinary, file access.Identity) *Info {
	info := describe(key, e.draft.Result)
	info.Origin = Pending
	info.early = e
	info.file = file
	info.setVersion(rand.Uint64()) // nothing is known of its content
	return info
}

func (info *Info) setVersion(outcome any) {
	info.Version = xxh3.Hash(fmt.Appendln(nil,
		outcome, info.Description, info.DebugFiles, info.Missing, info.Warnings, info.Changed.UnixNano()))
}

func withoutPath(err error, path string) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == path {
		return pathErr.Err
	}
	return err
}

// open returns a new handle, the failure, or ErrNotLoaded if the conversion has left memory.
func (info *Info) open() (*Binary, error) {
	if info.failure != nil {
		return nil, info.failure
	}
	if info.early != nil {
		return info.early.open(info)
	}
	if info.entry == nil || !info.entry.Acquire() {
		return nil, ErrNotLoaded
	}
	b := &Binary{info: info}
	b.module.Store(info.entry.Value())
	return b, nil
}
