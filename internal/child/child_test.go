package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/gsymfs/gsymfs/internal/shortage"
)

var (
	errFirst    = errors.New("first")
	errSecond   = errors.New("second")
	errUnlisted = errors.New("unlisted")
)

var task = Task[string, int]{Name: "child: test", Run: act, Errors: []error{errFirst, errSecond}}

func init() { task.Serve() }

// act does what the request names, and replies with its process ID.
func act(request string, files []*os.File) (pid int, err error) {
	switch request {
	case "number the files":
		fmt.Println("a banner, which must not spoil the reply")
		for i, f := range files {
			fmt.Fprint(f, i)
		}
	case "hang":
		fmt.Fprint(files[0], "started")
		time.Sleep(time.Hour)
	case "listed error":
		err = fmt.Errorf("wrapped %w", errSecond)
	case "two listed errors":
		err = fmt.Errorf("%w and %w", errFirst, errSecond)
	case "unlisted error":
		err = errUnlisted
	case "error without text":
		err = errors.New("")
	case "shortage":
		err = fmt.Errorf("%w: %w", errFirst, syscall.EMFILE)
	case "shortage as text":
		err = errors.New("open: " + syscall.ENOMEM.Error())
	case "fatal shortage":
		fmt.Fprintln(os.Stderr, "fatal error: out of memory\n\nruntime stack:")
		os.Exit(2)
	case "panic":
		panic("broken")
	case "kill":
		err = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	return os.Getpid(), err
}

// pipe returns a file for a child, and a function that waits for what the child writes to it.
func pipe(t *testing.T) (*os.File, func() string) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.Close()
		w.Close()
	})
	return w, func() string {
		buf := make([]byte, 64)
		n, _ := r.Read(buf) // an error reads as nothing
		return string(buf[:n])
	}
}

func TestCallRunsInAnotherProcessWithTheFiles(t *testing.T) {
	first, readFirst := pipe(t)
	second, readSecond := pipe(t)
	pid, err := task.Call(t.Context(), "number the files", first, second)
	if err != nil {
		t.Fatal(err)
	}
	if pid == 0 || pid == os.Getpid() {
		t.Errorf("it ran in process %d", pid)
	}
	if got := readFirst() + readSecond(); got != "01" {
		t.Errorf("the files hold %q, want 01", got)
	}
}

func TestFailures(t *testing.T) {
	for _, c := range []struct {
		request  string
		text     string
		matches  []error
		shortage bool
		replies  bool
	}{
		{request: "listed error", text: "wrapped second", matches: []error{errSecond}, replies: true},
		{request: "two listed errors", text: "first and second", matches: []error{errFirst, errSecond}, replies: true},
		{request: "unlisted error", text: "unlisted", replies: true},
		{request: "error without text", text: "", replies: true},
		{request: "shortage", text: "first: too many open files", matches: []error{errFirst}, shortage: true, replies: true},
		{request: "shortage as text", text: "open: cannot allocate memory", shortage: true, replies: true},
		{request: "fatal shortage", text: "child: test was stopped: fatal error: out of memory", matches: []error{ErrLost}, shortage: true},
		{request: "panic", text: "child: test crashed: panic: broken", matches: []error{ErrCrashed}},
		{request: "kill", text: "child: test was stopped: signal: killed", matches: []error{ErrLost}},
	} {
		t.Run(c.request, func(t *testing.T) {
			pid, err := task.Call(t.Context(), c.request)
			if err == nil || err.Error() != c.text {
				t.Fatalf("got %v, want %q", err, c.text)
			}
			for _, target := range []error{errFirst, errSecond, errUnlisted, ErrCrashed, ErrLost} {
				if got, want := errors.Is(err, target), slices.Contains(c.matches, target); got != want {
					t.Errorf("errors.Is(err, %q) = %v, want %v", target, got, want)
				}
			}
			if got := shortage.Is(err); got != c.shortage {
				t.Errorf("shortage.Is(err) = %v, want %v", got, c.shortage)
			}
			if replied := pid != 0; replied != c.replies {
				t.Errorf("the reply is %d", pid)
			}
		})
	}
}

func TestCancellingKillsTheChild(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	started, awaitStart := pipe(t)
	go func() {
		awaitStart()
		cancel()
	}()
	if _, err := task.Call(ctx, "hang", started); !errors.Is(err, ErrLost) {
		t.Errorf("got %v, want ErrLost", err)
	}
}
