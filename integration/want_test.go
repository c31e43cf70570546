package integration

import (
	"fmt"
	"strings"

	"github.com/google/go-cmp/cmp"
)

// check ends the test at an error.
func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// want checks all that a command prints.
func (w *world) want(command, want string) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.Run(command)); diff != "" {
		w.t.Errorf("%s: output (-want +got):\n%s", command, diff)
	}
}

// wantIn checks that a command prints each of some parts.
func (w *world) wantIn(command string, parts ...string) {
	w.t.Helper()
	w.wantContains(command, w.Run(command), parts...)
}

// wantContains checks that a text has each of some parts. The name says where the text is from.
func (w *world) wantContains(name, text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Errorf("%s: no %q in:\n%s", name, part, text)
		}
	}
}

// wantFailure checks a command's exit status and part of its message, and returns the message.
func (w *world) wantFailure(command string, status int, message string) (stderr string) {
	w.t.Helper()
	stdout, stderr, got := w.Try(command)
	if got != status || !strings.Contains(stderr, message) {
		w.t.Errorf("%s: exited with %d, want %d and %q:\n%s%s", command, got, status, message, stdout, stderr)
	}
	return stderr
}

// wantLookup checks that "gsymfs lookup" succeeds with some frames, and returns its warnings.
func (w *world) wantLookup(binary, address, frames string, flags ...string) (stderr string) {
	w.t.Helper()
	return w.checkLookup(binary, address, flags, frames, 0)
}

// wantMiss checks that "gsymfs lookup" has no answer, and returns its warnings.
func (w *world) wantMiss(binary, address string, flags ...string) (stderr string) {
	w.t.Helper()
	return w.checkLookup(binary, address, flags, "??\t??:0", 1)
}

func (w *world) checkLookup(binary, address string, flags []string, frames string, wantStatus int) (stderr string) {
	w.t.Helper()
	command := fmt.Sprintf("gsymfs lookup %s %s %s", binary, address, strings.Join(flags, " "))
	stdout, stderr, status := w.Try(command)
	if want := prefixLines(address+"\t", frames) + "\n"; stdout != want || status != wantStatus {
		w.t.Errorf("%s: exited with %d:\n%s%swant %d and:\n%s", command, status, stdout, stderr, wantStatus, want)
	}
	return stderr
}

// wantNoWarning checks what a command wrote to standard error.
func (w *world) wantNoWarning(stderr string) {
	w.t.Helper()
	if stderr != "" {
		w.t.Errorf("unexpected warning:\n%s", stderr)
	}
}

func prefixLines(prefix, lines string) string {
	return prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix)
}
