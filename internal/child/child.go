// Package child runs a function in a new process of the same program, so that
// its memory goes back to the system and its crash costs only that call.
//
// A package declares a Task, and calls its Serve method from an init function.
package child

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/gsymfs/gsymfs/internal/shortage"
)

var (
	// ErrCrashed means that the child ended itself without replying, as by a panic.
	ErrCrashed = errors.New("crashed")
	// ErrLost means that the child was killed, ran out of resources, or could not be started.
	ErrLost = errors.New("was stopped")
)

// A Task is a function that runs in a child. Requests and replies travel as gob.
type Task[Request, Reply any] struct {
	Name string // the child's argv[0], as ps shows it
	Run  func(Request, []*os.File) (Reply, error)
	// Errors are those of Run that [errors.Is] still finds in what Call returns.
	Errors []error
	// Outlives lets the child finish if its parent dies. Otherwise it is killed.
	Outlives bool
}

type outcome[Reply any] struct {
	Reply Reply
	Err   string
	Kind  int // an index into the task's Errors, or -1
}

// A taskError is an error of Run, in the parent.
type taskError struct {
	text  string
	kinds []error
}

func (e *taskError) Error() string   { return e.text }
func (e *taskError) Unwrap() []error { return e.kinds }

// newTaskError returns an error with a child's words. Those are all that is left
// of a shortage that the runtime died of, or that a library turned into text.
func newTaskError(text string, kinds ...error) error {
	if shortage.In(text) {
		kinds = append(kinds, shortage.ErrReported)
	}
	return &taskError{text, kinds}
}

// Serve runs the task and exits, if this process was started for it.
func (t *Task[Request, Reply]) Serve() {
	if len(os.Args) != 2 || os.Args[0] != t.Name {
		return
	}
	_ = os.WriteFile("/proc/self/comm", []byte("gsymfs"), 0) // top would show "exe"
	// During init the main goroutine is tied to its thread, which slows every wake-up.
	done := make(chan error)
	go func() { done <- t.serve() }()
	if err := <-done; err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (t *Task[Request, Reply]) serve() error {
	var request Request
	count, err := strconv.Atoi(os.Args[1])
	if err = cmp.Or(err, gob.NewDecoder(os.Stdin).Decode(&request)); err != nil {
		return err
	}
	files := make([]*os.File, count)
	for i := range files {
		files[i] = os.NewFile(uintptr(3+i), "file "+strconv.Itoa(i))
	}
	var out outcome[Reply]
	if out.Reply, err = t.Run(request, files); err != nil {
		out.Err = err.Error()
		out.Kind = slices.IndexFunc(t.Errors, func(kind error) bool { return errors.Is(err, kind) })
	}
	return gob.NewEncoder(os.Stdout).Encode(&out)
}

// Call runs the task in a child, which gets the given open files.
// An error from the task itself comes back as text.
func (t *Task[Request, Reply]) Call(ctx context.Context, request Request, files ...*os.File) (reply Reply, err error) {
	var in, out, diagnostics bytes.Buffer
	if err := gob.NewEncoder(&in).Encode(&request); err != nil {
		return reply, err
	}
	// This path holds even after an upgrade has replaced the program.
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args = []string{t.Name, strconv.Itoa(len(files))}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &in, &out, &diagnostics, files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is the parent's to handle
	if !t.Outlives {
		// The kernel sends the signal when the starting thread ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	}
	if err := cmd.Run(); err != nil {
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !exit.Exited() {
			return reply, fmt.Errorf("%s %w: %w", t.Name, ErrLost, err)
		}
		firstLine, _, _ := strings.Cut(strings.TrimSpace(diagnostics.String()), "\n")
		if shortage.In(firstLine) {
			return reply, fmt.Errorf("%s %w: %w", t.Name, ErrLost, newTaskError(firstLine))
		}
		return reply, fmt.Errorf("%s %w: %s", t.Name, ErrCrashed, firstLine)
	}
	var got outcome[Reply]
	if err := gob.NewDecoder(&out).Decode(&got); err != nil {
		return reply, fmt.Errorf("%s %w: %w", t.Name, ErrLost, err)
	}
	switch {
	case got.Err == "":
		return got.Reply, nil
	case got.Kind < 0:
		return got.Reply, newTaskError(got.Err)
	}
	return got.Reply, newTaskError(got.Err, t.Errors[got.Kind])
}
