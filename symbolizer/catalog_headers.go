package symbolizer

import (
	"os"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/shortage"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// A sketch is a summary, and whether it holds for as long as the file's identity does.
type sketch struct {
	summary.File
	lasting bool
}

// glanced spares looking into a file again at each lookup.
var glanced, _ = lru.New[access.Identity, sketch](1 << 13) // fails only for a size below 1

// glance returns what a file holds, without unpacking it.
//
// A true stamp can cost more than reading headers does. So of a file whose identity could miss a write, only that
// it is one binary, an archive or a core is remembered: if that becomes untrue, opening it says so.
func glance(f *os.File, identity access.Identity) (sketch, error) {
	if known, ok := glanced.Get(identity); ok {
		return known, nil
	}
	lasting := hasSettled(f, identity)
	file, err := summary.Glance(f)
	switch {
	case err != nil:
		return sketch{}, err
	case lasting || file.Kind == summary.Archive || file.Kind == summary.Core:
		glanced.Add(identity, sketch{file, lasting})
	case file.Kind == summary.Binary && file.Slices[0].Name == "":
		glanced.Add(identity, sketch{File: summary.File{Kind: summary.Binary, Slices: []summary.Slice{{}}, Unread: true}})
	}
	return sketch{file, lasting}, nil
}

// hasSettled reports whether any write to a file must change its identity. It asks
// only once the kernel has written the file back by itself, so that it costs no I/O.
func hasSettled(f *os.File, identity access.Identity) bool {
	const writebackTime = time.Minute
	return time.Since(time.Unix(0, identity.Changed)) > writebackTime && access.Settle(f, identity)
}

// packedSummaries spares unpacking a whole binary again, which can take a second.
var packedSummaries, _ = lru.New[access.Stamp, summary.File](1 << 13) // fails only for a size below 1

// summarize reads all of a file's headers, as they are now.
func summarize(f *os.File, identity access.Identity) (sketch, error) {
	if !object.IsPacked(f) {
		lasting := hasSettled(f, identity)
		file, err := summary.Of(f)
		return sketch{file, lasting}, err
	}
	stamp, err := access.StampOf(f)
	if err != nil {
		return sketch{}, err
	}
	file, known := packedSummaries.Get(stamp)
	if !known {
		file, err = summary.Of(f)
		if err != nil {
			return sketch{}, err
		}
		packedSummaries.Add(stamp, file)
	}
	return sketch{file, stamp == access.Stamp{Identity: identity}}, nil
}

// reread gives an entry the slice that its file, which is open, has now.
func (e *Entry) reread(f *os.File, identity access.Identity) (sketch, error) {
	holds, err := summarize(f, identity)
	e.slice, e.unread = summary.Slice{}, false
	for _, slice := range holds.Slices {
		if slice.Name == e.Target.Arch {
			e.slice = slice
		}
	}
	return holds, err
}

// onlyShortage drops any other error. A file that is damaged or private is left out
// of a catalog, but a lack of descriptors or memory must not make one vanish.
func onlyShortage(err error) error {
	if shortage.Is(err) {
		return err
	}
	return nil
}
