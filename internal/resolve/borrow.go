package resolve

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/cache/remote"
	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/outage"
)

// missLife is how long a debuginfod server is believed when it has no such file.
const missLife = 10 * time.Minute

// errGone means that no cache gave the entry that a build ID led to.
var errGone = errors.New("the entry is in no cache")

// A version is a [convert.Version], of this program or of an earlier one. A bucket
// may hold the only symbols left for an old release, so what any version from
// oldestVersion on has published must stay readable, under the names that it had.
type version int

const oldestVersion, currentVersion version = 1, convert.Version

func (v version) entryName(key cache.Key) string { return fmt.Sprintf("v%d/entries/%x", v, key) }

// pointerName is the object that holds the key of a build's whole conversion.
// The layout of the code guards against builds that were given one fixed ID.
func (v version) pointerName(d *object.Description) string {
	layout := sha256.Sum256(fmt.Append(nil, d.CodeRanges()))
	return fmt.Sprintf("v%d/build-id/%v-%s-%x", v, d.ID, d.Arch, layout[:8])
}

// borrow answers for a binary whose debug data is not all on this machine. It
// tries, in turn: this version's conversion of the build, debuginfod, an earlier
// version's conversion, and what is here.
func (l *loader) borrow(found *locate.Found) error {
	known, serversFailed := l.recall()
	if serversFailed && l.useRemembered(known) {
		l.watch.expires = time.Now().Add(outage.Cooldown)
		return nil
	}
	if l.useBuildID(currentVersion, known) {
		l.b.Unfetched = nil
		if l.Republish {
			l.publish(true)
		}
		return nil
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
	if found.Detail != locate.WholeDWARF {
		return l.useFallback(found, known)
	}
	l.b.Unfetched = nil
	if err := l.useInputs(found); err != nil {
		return err
	}
	if found.ID != "" {
		l.remember(currentVersion, pointer{l.b.content.key, found.DebugFile().Name()})
	}
	return nil
}

// useFallback answers without whole debug data, until a server may have it.
func (l *loader) useFallback(found *locate.Found, known pointers) error {
	if len(found.Wanted) > 0 || l.b.Unfetched != nil {
		l.watch.expires = time.Now().Add(outage.Cooldown)
	}
	for v := currentVersion - 1; v >= oldestVersion && l.starved == nil; v-- {
		if !l.useBuildID(v, known) {
			continue
		}
		if l.b.Unfetched != nil {
			l.putNote(l.failureNote(), []byte{1}, missLife)
		}
		return nil
	}
	if l.unread != nil {
		return l.unread
	}
	return l.useInputs(found)
}

// failureNote names the note which says that the servers lately failed to better
// an earlier version's conversion. It spares each command the wait for them.
func (l *loader) failureNote() string {
	return fmt.Sprintf("failed %v %v %v", l.b.Description.ID, l.Remote, l.Debuginfod)
}

// useRemembered is useBuildID for the newest version that the local cache has.
func (l *loader) useRemembered(known pointers) bool {
	for v := currentVersion; v >= oldestVersion; v-- {
		if p, ok := known[v]; ok && l.usePointer(v, p) {
			return true
		}
	}
	return false
}

// fetchFailed notes why a server, which may have had something better, gave nothing.
func (l *loader) fetchFailed(err error) {
	l.b.Unfetched = cmp.Or(l.b.Unfetched, err)
	l.noteShortage(err)
}

// A pointer leads from a build ID to a conversion.
type pointer struct {
	key    cache.Key
	source string // of the debug data, for people
}

// parsePointer reads a key and what follows it.
func parsePointer(data []byte) (p pointer, ok bool) {
	n := copy(p.key[:], data)
	p.source = string(data[n:])
	return p, n == len(p.key)
}

func (l *loader) remember(v version, p pointer) {
	l.putNote(v.pointerName(&l.b.Description), append(p.key[:], p.source...), noteLife)
}

type pointers map[version]pointer

// recall returns what the local cache remembers of the build, in one opening of its store.
func (l *loader) recall() (known pointers, serversFailed bool) {
	if l.b.Description.ID == "" {
		return nil, false
	}
	names := []string{l.failureNote()}
	for v := oldestVersion; v <= currentVersion; v++ {
		names = append(names, v.pointerName(&l.b.Description))
	}
	notes := l.notes(names...)
	known = pointers{}
	for v := oldestVersion; v <= currentVersion; v++ {
		if p, ok := parsePointer(notes[v.pointerName(&l.b.Description)]); ok {
			known[v] = p
		}
	}
	return known, notes[l.failureNote()] != nil && !l.Republish
}

// useBuildID gives the Binary a version's conversion of its build, if a cache has one.
func (l *loader) useBuildID(v version, known pointers) bool {
	if l.b.Description.ID == "" {
		return false
	}
	remembered, ok := known[v]
	if ok && l.usePointer(v, remembered) {
		return true
	}
	get := (*remote.Bucket).Get
	if _, hasOlder := known[v-1]; hasOlder && !l.Republish {
		get = (*remote.Bucket).GetSoon
	}
	published, ok := l.remotePointer(v.pointerName(&l.b.Description), get)
	if !ok || published.key == remembered.key || !l.usePointer(v, published) {
		return false
	}
	l.remember(v, published)
	return true
}

func (l *loader) remotePointer(name string, get getter) (p pointer, ok bool) {
	if l.Remote == nil {
		return p, false
	}
	data, err := module.Map(get(l.Remote, l.ctx, name))
	if data == nil {
		l.fetchFailed(err)
		return p, false
	}
	defer data.Release()
	p, ok = parsePointer(data.Bytes())
	p.source = fmt.Sprintf("%v/%s", l.Remote, name)
	return p, ok
}

func (l *loader) usePointer(v version, p pointer) bool {
	err := l.use(p.key, func() (*module.Module, Origin, error) {
		if m := l.fromStore(p.key); m != nil {
			return m, Cached, nil
		}
		m, err := l.fromBucket(v, p.key, (*remote.Bucket).Get)
		if m == nil {
			l.fetchFailed(err)
			return nil, Fetched, errGone
		}
		return m, Fetched, nil
	})
	if err != nil {
		return false
	}
	if l.b.Module.ID() != string(l.b.Description.ID.InGSYM()) {
		l.b.Release()
		l.b.Module = nil
		return false
	}
	l.b.debug, l.b.missing, l.b.warnings = []string{p.source}, nil, nil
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
	switch {
	case err == nil:
		l.Stats.Downloads.Done(start)
	case errors.Is(err, fs.ErrNotExist):
		l.misses.Add(id, start)
		l.putNote(note, []byte{1}, missLife)
	default:
		l.fetchFailed(err)
	}
	return f, err
}
