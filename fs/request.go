package fs

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// A request is the context of one call from the kernel.
type request struct {
	interrupted <-chan struct{}
	pid         uint32 // of the calling thread; 0 if it is outside our PID namespace
}

func newRequest(cancel <-chan struct{}, in *fuse.InHeader) *request {
	return &request{cancel, in.Pid}
}

// procIsOurs is false if /proc is another PID namespace's, where a caller's number means someone else.
var procIsOurs = sync.OnceValue(func() bool {
	self, err := os.Readlink("/proc/self")
	return err == nil && self == strconv.Itoa(os.Getpid())
})

// proc returns one of the caller's files in /proc, or "" if it cannot be inspected.
func (r *request) proc(name string) string {
	if !procIsOurs() {
		return ""
	}
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", r.pid, name))
	return string(data)
}

// isLister reports whether the caller is a program that stats every entry of a
// folder and reads none. When in doubt it says no, which costs time, not bytes.
func (r *request) isLister() bool {
	return slices.Contains([]string{"ls\n", "du\n", "find\n", "bash\n"}, r.proc("comm"))
}

// waiting returns a context that ends when the caller has a reason to stop
// waiting. The kernel reports every signal, but never restarts a call that we
// answer with EINTR, and few programs expect that of stat or open.
func (r *request) waiting() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		select {
		case <-ctx.Done():
		case <-r.interrupted:
		}
		for ctx.Err() == nil && !endsWait(r.proc("status")) {
			time.Sleep(20 * time.Millisecond) // no second interrupt will come
		}
	}()
	return ctx, cancel
}
