package fs

import (
	"fmt"
	"syscall"
	"testing"
)

func TestWhichSignalsEndAWait(t *testing.T) {
	term, interrupt := setOf(syscall.SIGTERM), setOf(syscall.SIGINT)
	for name, c := range map[string]struct {
		pending, shared, blocked, ignored, caught signalSet
		want                                      bool
	}{
		"none":              {},
		"fatal":             {pending: term, want: true},
		"fatal, to process": {shared: term, want: true},
		"caught":            {shared: term, caught: term},
		"blocked":           {shared: term, blocked: term},
		"ignored":           {shared: interrupt, ignored: interrupt},
		"Ctrl-C, caught":    {shared: interrupt, caught: interrupt, want: true},
		"Ctrl-Z":            {shared: setOf(syscall.SIGTSTP)},
	} {
		status := fmt.Sprintf("Name:\tcat\nSigPnd:\t%016x\nShdPnd:\t%016x\nSigBlk:\t%016x\nSigIgn:\t%016x\nSigCgt:\t%016x\n",
			c.pending, c.shared, c.blocked, c.ignored, c.caught)
		if got := endsWait(status); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
	if endsWait("") {
		t.Error("a caller that cannot be inspected does not wait")
	}
}
