package fs

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// A request is the context of one call from the kernel.
type request struct {
	interrupted <-chan struct{}
	pid         uint32 // 0 if the caller is outside our PID namespace
}

func newRequest(cancel <-chan struct{}, in *fuse.InHeader) *request {
	return &request{cancel, in.Pid}
}

func (r *request) proc(name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", r.pid, name)) // empty for a caller that is unknown
	return string(data)
}

// isLister reports whether the caller is a program that stats every entry of a
// folder and reads none. When in doubt it says no, which costs time, not bytes.
func (r *request) isLister() bool {
	return slices.Contains([]string{"ls\n", "du\n", "find\n", "bash\n"}, r.proc("comm"))
}

// waiting returns a context that ends when the caller has a reason to stop
// waiting. The kernel reports every signal, but the EINTR that we would answer
// is never restarted, and a shell must not fail a read because a child exited.
func (r *request) waiting() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		select {
		case <-ctx.Done():
		case <-r.interrupted:
		}
		for ctx.Err() == nil && r.onlyRoutineSignals() {
			time.Sleep(20 * time.Millisecond) // no second interrupt will come
		}
	}()
	return ctx, cancel
}

func (r *request) onlyRoutineSignals() bool {
	var routine, pending uint64
	for _, signal := range []syscall.Signal{syscall.SIGCHLD, syscall.SIGURG, syscall.SIGWINCH, syscall.SIGPROF} {
		routine |= 1 << (signal - 1)
	}
	status := r.proc("status")
	for line := range strings.Lines(status) {
		if key, value, _ := strings.Cut(line, ":"); key == "SigPnd" || key == "ShdPnd" {
			mask, _ := strconv.ParseUint(strings.TrimSpace(value), 16, 64)
			pending |= mask
		}
	}
	return status != "" && pending&^routine == 0
}
