package fs

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// A request is the context of one call from the kernel. It ends when its caller stops waiting.
type request struct {
	interrupted <-chan struct{}
	pid         uint32 // of the calling thread; 0 if it is outside our PID namespace

	once   sync.Once
	ctx    context.Context
	cancel context.CancelFunc
}

func newRequest(cancel <-chan struct{}, in *fuse.InHeader) *request {
	return &request{interrupted: cancel, pid: in.Pid}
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
	data, _ := os.ReadFile(r.procPath(name))
	return string(data)
}

func (r *request) procPath(name string) string { return fmt.Sprintf("/proc/%d/%s", r.pid, name) }

// Deadline, Done, Err and Value make a request a [context.Context].

func (r *request) Deadline() (time.Time, bool) { return time.Time{}, false }
func (r *request) Done() <-chan struct{}       { return r.context().Done() }
func (r *request) Err() error                  { return r.context().Err() }
func (r *request) Value(key any) any           { return r.context().Value(key) }

// context starts to watch the caller only when first asked, so a request that does not wait starts no goroutine.
func (r *request) context() context.Context {
	r.once.Do(func() {
		r.ctx, r.cancel = context.WithCancel(context.Background())
		go r.watchSignals()
	})
	return r.ctx
}

// end must be called when the request has been answered.
func (r *request) end() {
	r.once.Do(func() { r.ctx, r.cancel = ended, func() {} })
	r.cancel()
}

// ended is the context of a request that was answered without waiting.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// watchSignals ends the context when the caller has a reason to stop waiting. The kernel
// reports every signal, but never restarts a call that we answer with EINTR, and few
// programs expect that of stat or open.
func (r *request) watchSignals() {
	defer r.cancel()
	select {
	case <-r.ctx.Done():
	case <-r.interrupted:
	}
	for r.ctx.Err() == nil && !endsWait(r.proc("status")) {
		time.Sleep(20 * time.Millisecond) // no second interrupt will come
	}
}
