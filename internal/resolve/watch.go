package resolve

import (
	"io/fs"
	"os"
	"time"

	"github.com/gsymfs/gsymfs/internal/access"
)

// A watchList is every path that a result depends on, and what was there.
type watchList struct {
	paths   map[string]access.Stamp   // zero for a path with nothing to read
	files   map[*os.File]access.Stamp // the same, for the load under way
	expires time.Time                 // zero, unless a server might have more by then
}

// open opens a file and notes what the path led to.
func (w *watchList) open(policy *access.Policy, path string) (*os.File, error) {
	if w.paths == nil {
		w.paths, w.files = map[string]access.Stamp{}, map[*os.File]access.Stamp{}
	}
	f, stamp, err := openStamped(policy, path)
	if _, seen := w.paths[path]; !seen {
		w.paths[path] = stamp
	}
	if err == nil {
		w.files[f] = stamp
	}
	return f, err
}

// openStamped returns a stamp even with an error, since a file that cannot be read may become readable.
func openStamped(policy *access.Policy, path string) (*os.File, access.Stamp, error) {
	f, info, err := policy.Open(path)
	if err != nil {
		return nil, access.Stamp{Identity: identityOf(info)}, err
	}
	stamp, err := access.StampOf(f)
	if err != nil {
		_ = f.Close() // read-only
		return nil, stamp, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return f, stamp, nil
}

// stampOf returns the stamp that a file got when it was opened, or a new one for a download.
func (w *watchList) stampOf(f *os.File) (access.Stamp, error) {
	if stamp, opened := w.files[f]; opened {
		return stamp, nil
	}
	return access.StampOf(f)
}

// identityOf ignores folders and devices, whose times change for other reasons.
func identityOf(info access.Info) access.Identity {
	if !info.IsRegular() {
		return access.Identity{}
	}
	return info.Identity
}

// unchanged reports whether every path leads to a file of the same identity. It reads none.
func (w *watchList) unchanged(policy *access.Policy) bool {
	for path, was := range w.paths {
		if info, _ := policy.Stat(path); identityOf(info) != was.Identity { // an error leaves the zero identity
			return false
		}
	}
	return true
}

// current reports whether the result still holds. It reads the files that had not settled.
func (w *watchList) current(policy *access.Policy) bool {
	if !w.expires.IsZero() && time.Now().After(w.expires) || !w.unchanged(policy) {
		return false
	}
	for path, was := range w.paths {
		if was.Settled() {
			continue
		}
		f, now, err := openStamped(policy, path)
		if err != nil {
			return false
		}
		_ = f.Close() // read-only
		if now != was {
			return false
		}
	}
	return true
}
