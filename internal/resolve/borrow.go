package resolve

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/outage"
)

// missLife is how long a debuginfod server is believed when it has no such file.
const missLife = 10 * time.Minute

// errGone means that no cache has the entry that a build ID led to.
var errGone = errors.New("the entry is in no cache")

func entryName(key cache.Key) string { return fmt.Sprintf("v%d/entries/%v", convert.Version, key) }

// pointerName is the object that holds the key of a build's whole conversion.
// The layout of the code guards against builds that were given one fixed ID.
func pointerName(d *object.Description) string {
	layout := sha256.Sum256(fmt.Append(nil, d.CodeRanges()))
	return fmt.Sprintf("v%d/build-id/%v-%s-%x", convert.Version, d.ID, d.Arch, layout[:8])
}

// borrow answers for a binary whose debug data is not all on this machine: from
// what was borrowed before, the remote cache, debuginfod, or else what is here.
func (l *loader) borrow(found *locate.Found) error {
	name := pointerName(&found.Description)
	if found.ID != "" {
		if l.usePointer(l.notes(name)[name]) {
			return nil
		}
		if pointer := l.remotePointer(name); l.usePointer(pointer) {
			l.putNote(cache.Note{Name: name, Value: pointer, Life: noteLife})
			return nil
		}
	}

	if l.Debuginfod != nil {
		options := l.locateOptions()
		options.Fetch = l.download
		fetched, err := locate.Find(found.Inputs[0].File, options)
		if err != nil {
			return err
		}
		defer fetched.Close()
		found = fetched
		l.describe(found)
	}
	err := l.useInputs(found)
	if len(found.Wanted) > 0 {
		l.watch.expires = time.Now().Add(outage.Rest)
	} else if err == nil && found.ID != "" && found.Detail == locate.WholeDWARF {
		l.putNote(cache.Note{Name: name, Value: append(l.b.content.key[:], found.DebugFile().Name()...), Life: noteLife})
	}
	return err
}

// remotePointer returns a key, followed by where it came from, or nil.
func (l *loader) remotePointer(name string) []byte {
	if l.Remote == nil {
		return nil
	}
	data := l.Remote.Get(l.ctx, name)
	if data == nil {
		return nil
	}
	defer data.Release()
	if len(data.Bytes()) != len(cache.Key{}) {
		return nil
	}
	return fmt.Appendf(nil, "%s%v/%s", data.Bytes(), l.Remote, name)
}

func (l *loader) usePointer(pointer []byte) bool {
	var key cache.Key
	if copy(key[:], pointer) < len(key) {
		return false
	}
	err := l.use(key, func() (*module.Module, Origin, error) {
		m, origin := l.fromCaches(key)
		if m == nil {
			return nil, origin, errGone
		}
		return m, origin, nil
	})
	if err != nil {
		return false
	}
	if l.b.Module.ID() != string(l.b.Description.ID.InGSYM()) {
		l.b.Release()
		l.b.Module = nil
		return false
	}
	l.b.debug, l.b.missing, l.b.warnings = []string{string(pointer[len(key):])}, nil, nil
	return true
}

// download asks debuginfod, unless it lately had no such file. The cache
// remembers that for other processes, and memory for when there is no cache.
func (l *loader) download(id object.ID) (*os.File, error) {
	start, note := time.Now(), fmt.Sprintf("missing %v %v", id, l.Debuginfod)
	if missed, ok := l.misses.Get(id); ok && start.Sub(missed) < missLife || l.notes(note)[note] != nil {
		return nil, fs.ErrNotExist
	}
	f, err := l.Debuginfod.Fetch(l.ctx, id)
	if err == nil {
		l.Stats.Downloads.Done(start)
	} else if errors.Is(err, fs.ErrNotExist) {
		l.misses.Add(id, start)
		l.putNote(cache.Note{Name: note, Value: []byte{1}, Life: missLife})
	}
	return f, err
}
