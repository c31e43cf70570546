package terminal

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A screen keeps what a terminal would show.
type screen struct {
	mu   sync.Mutex
	text string
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text, erases := strings.CutPrefix(string(p), eraseLine)
	if erases {
		s.text = s.text[:strings.LastIndexByte(s.text, '\n')+1]
	}
	s.text += text
	return len(p), nil
}

func (s *screen) expectAfter(t *testing.T, wait time.Duration, want string) {
	t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.text != want {
		t.Fatalf("the screen shows %q, want %q", s.text, want)
	}
}

func withSpinner(t *testing.T, isHidden bool, test func(*testing.T, *Spinner, *screen)) {
	synctest.Test(t, func(t *testing.T) {
		display := &screen{}
		s := startSpinner(display, "working", func() bool { return isHidden })
		defer s.Stop()
		test(t, s, display)
	})
}

func TestItShowsAfterHalfASecondAndVanishes(t *testing.T) {
	withSpinner(t, false, func(t *testing.T, s *Spinner, display *screen) {
		display.expectAfter(t, patience-1, "")
		display.expectAfter(t, 1, "/ working, 0.5 s")
		display.expectAfter(t, frameTime, "- working, 0.6 s")
		s.Stop()
		fmt.Fprintln(pausingWriter{s, display}, "a last message")
		display.expectAfter(t, time.Hour, "a last message\n")
	})
}

func TestItGivesWayToOutput(t *testing.T) {
	withSpinner(t, false, func(t *testing.T, s *Spinner, display *screen) {
		out := pausingWriter{s, display}
		display.expectAfter(t, patience, "/ working, 0.5 s")
		fmt.Fprint(out, "half")
		display.expectAfter(t, time.Hour, "half")
		fmt.Fprintln(out, " a line")
		display.expectAfter(t, patience, "half a line\n/ working, 0.5 s")
	})
}

func TestAPauseIsNoWork(t *testing.T) {
	withSpinner(t, false, func(t *testing.T, s *Spinner, display *screen) {
		s.Pause()
		display.expectAfter(t, time.Hour, "")
		s.Resume()
		display.expectAfter(t, patience-1, "")
		display.expectAfter(t, 1, "/ working, 0.5 s")
	})
}

func TestABackgroundJobShowsNothing(t *testing.T) {
	withSpinner(t, true, func(t *testing.T, _ *Spinner, display *screen) {
		display.expectAfter(t, time.Minute, "")
	})
}
