package resolve

import (
	"errors"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/address"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/names"
)

// A Binary is what a target was at one moment, and never changes. Its Module
// may be used only between a Hold, or the call that returned it, and Release.
type Binary struct {
	Module *module.Module // nil if Err is set
	Err    error
	// Unfetched is why a server gave no debug data for a binary that has none at hand.
	// It is nil if the servers merely have none.
	Unfetched error

	Target
	Description object.Description
	Origin      Origin
	Changed     time.Time // when the newest input was
	// Version differs between two Binaries of one target if anything that they show does.
	Version uint64

	debug, missing, warnings []string
	info                     []byte
	content                  *content
	transient                bool // Err may go away by itself
}

// An Origin is where a conversion came from.
type Origin uint8

// The origins.
const (
	Converted Origin = iota
	Cached
	Fetched // from the remote cache
	Given   // a .gsym file
)

// Hold keeps the Module in memory, and returns false if it has already gone.
func (b *Binary) Hold() bool {
	if b.Module == nil {
		return true
	}
	b.content.touch()
	return b.Module.Hold()
}

// Release ends a hold.
func (b *Binary) Release() {
	if b.Module != nil {
		b.Module.Release()
	}
}

// A Mode says how to read an address.
type Mode struct {
	Caller bool // it is a return address, so look at the byte before it
	Offset bool // it is an offset into the file
}

// ErrNoSegments means that a file does not say how its offsets map to addresses.
var ErrNoSegments = errors.New("offsets into the file cannot be looked up")

// Address returns the link-time address that spec names.
func (b *Binary) Address(spec address.Spec, mode Mode) (uint64, error) {
	switch {
	case mode.Offset && spec.Function != "":
		return 0, fmt.Errorf("%w: an offset into the file names no function", address.ErrSyntax)
	case b.Err != nil:
		return 0, b.Err
	case !mode.Offset:
		return b.Module.Resolve(spec, mode.Caller, &b.Description)
	case len(b.Description.Segments) == 0:
		return 0, b.whyNoSegments()
	}
	offset, err := b.Module.Resolve(spec, mode.Caller, &b.Description)
	if at, ok := b.Description.AddressOf(offset); ok && err == nil {
		return at, nil
	}
	return 0, gsym.ErrNotFound
}

func (b *Binary) whyNoSegments() error {
	what := "a .gsym file"
	if b.Description.DebugOnly {
		what = "a debug-only file"
	} else if b.Description.Relocatable {
		what = "a relocatable file"
	}
	return fmt.Errorf("%w, because %s lacks the segments of the loadable binary", ErrNoSegments, what)
}

// Info returns lines of key and value that describe the binary, as a view.
func (b *Binary) Info() []byte { return b.info }

// Warnings returns what makes the answers poorer than they could be.
func (b *Binary) Warnings() []string { return b.warnings }

// finish works out what is derived from the other fields.
func (b *Binary) finish() *Binary {
	line := func(key string, values ...string) {
		for _, value := range values {
			if value != "" {
				b.info = fmt.Appendf(b.info, "%s\t%s\n", key, names.Text(value))
			}
		}
	}
	d := &b.Description
	line("path", b.Path)
	line("build-id", d.ID.String())
	line("arch", d.Arch)
	if b.Module != nil {
		line("functions", fmt.Sprint(b.Module.Len()))
		b.warnings = append(b.warnings, b.Module.Warnings()...)
	}
	line("debug", b.debug...)
	line("missing", b.missing...)
	for _, s := range d.Code {
		if d.Relocatable {
			b.info = fmt.Appendf(b.info, "section\t%s\t%#x\n", names.Text(s.Name), s.Start)
		}
	}
	line("warning", b.warnings...)
	if b.Err != nil {
		line("error", b.Err.Error())
	} else if len(d.Segments) == 0 {
		line("warning", b.whyNoSegments().Error())
	}
	var key cache.Key
	if b.content != nil {
		key = b.content.key
	}
	b.Version = xxh3.Hash(fmt.Appendf(key[:], "%s%d", b.info, b.Changed.UnixNano()))
	return b
}
