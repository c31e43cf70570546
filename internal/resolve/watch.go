package resolve

import (
	"os"
	"time"

	"github.com/gsymfs/gsymfs/internal/access"
)

// A watchList is every path that a result depends on, and what was there.
type watchList struct {
	paths map[string]access.Identity // zero for a path with nothing to read
	// unsettled is set if a file was read so soon after it changed that it could
	// change again and keep its identity.
	unsettled bool
	expires   time.Time // zero, unless a server might have more by then
}

// open opens a file and notes what the path led to.
func (w *watchList) open(policy *access.Policy, path string) (*os.File, error) {
	f, info, err := policy.Open(path)
	if w.paths == nil {
		w.paths = map[string]access.Identity{}
	}
	if _, seen := w.paths[path]; !seen {
		w.paths[path] = identityOf(info)
	}
	w.unsettled = w.unsettled || info.IsRegular() && !info.SettledAt(time.Now())
	return f, err
}

// identityOf ignores folders and devices, whose times change for other reasons.
func identityOf(info access.Info) access.Identity {
	if !info.IsRegular() {
		return access.Identity{}
	}
	return info.Identity
}

func (w *watchList) trusted() bool {
	return !w.unsettled && (w.expires.IsZero() || time.Now().Before(w.expires))
}

func (w *watchList) unchanged(policy *access.Policy) bool {
	for path, was := range w.paths {
		if info, _ := policy.Stat(path); identityOf(info) != was { // an error leaves the zero identity
			return false
		}
	}
	return true
}
