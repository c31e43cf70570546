package terminal

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const (
	patience  = 500 * time.Millisecond
	frameTime = 100 * time.Millisecond
	eraseLine = "\r\x1b[K"
)

// A Spinner is a line that shows once a command has worked for half a second with nothing to say.
// It gives way to whatever passes through its Writers. A nil Spinner never shows, and costs nothing.
// It is safe for concurrent use.
type Spinner struct {
	label    string
	screen   io.Writer
	isHidden func() bool

	mu      sync.Mutex
	timer   *time.Timer
	since   time.Time // when the latest pause ended
	pauses  int       // that are under way
	isShown bool
	midLine bool // output has left the cursor on a line that must not be erased
}

// StartSpinner returns nil unless screen is a terminal. The label must be too short to wrap.
func StartSpinner(screen *os.File, label string) *Spinner {
	if !TakesEscapes(screen) {
		return nil
	}
	return startSpinner(screen, label, func() bool { return isInBackground(screen) })
}

func startSpinner(screen io.Writer, label string, isHidden func() bool) *Spinner {
	s := &Spinner{label: label, screen: screen, isHidden: isHidden, since: time.Now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(patience, s.draw)
	return s
}

func (s *Spinner) draw() {
	s.mu.Lock()
	defer s.mu.Unlock()
	waited := time.Since(s.since)
	if s.pauses > 0 || s.midLine || waited < patience { // the timer may have fired just before a pause
		return
	}
	s.timer.Reset(frameTime)
	if s.isHidden() {
		s.isShown = false // the line is another job's now
		return
	}
	const spokes = `|/-\`
	spoke := spokes[int(waited/frameTime)%len(spokes)]
	fmt.Fprintf(s.screen, "%s%c %s, %.1f s", eraseLine, spoke, s.label, waited.Seconds())
	s.isShown = true
}

// Stop erases the line for good.
func (s *Spinner) Stop() { s.Pause() }

// StopAtInterrupt has Ctrl-C erase the line before it ends the program as usual.
func (s *Spinner) StopAtInterrupt() {
	if s == nil || signal.Ignored(os.Interrupt) {
		return
	}
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt)
	go func() {
		<-interrupted
		signal.Stop(interrupted) // so that a second one ends it even if the terminal is stuck
		s.Stop()
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT) // a process may signal itself
	}()
}

// Pause erases the line until the matching Resume. It is for a wait that is not the command's doing.
func (s *Spinner) Pause() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pauses++
	s.timer.Stop()
	if s.isShown {
		fmt.Fprint(s.screen, eraseLine)
		s.isShown = false
	}
}

// Resume ends a Pause, and starts the half second anew.
func (s *Spinner) Resume() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pauses--
	if s.pauses == 0 {
		s.since = time.Now()
		s.timer.Reset(patience)
	}
}

// Writer returns a writer to a file, whose output never meets the line.
func (s *Spinner) Writer(f *os.File) io.Writer {
	if s == nil || !mayReachScreen(f) {
		return f
	}
	return pausingWriter{s, f}
}

type pausingWriter struct {
	spinner *Spinner
	out     io.Writer
}

func (w pausingWriter) Write(p []byte) (int, error) {
	w.spinner.Pause()
	defer w.spinner.Resume()
	n, err := w.out.Write(p)
	if n > 0 {
		w.spinner.setMidLine(p[n-1] != '\n')
	}
	return n, err
}

func (s *Spinner) setMidLine(midLine bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.midLine = midLine
}

// Reader returns a reader of a file, which pauses the spinner while it waits for input.
func (s *Spinner) Reader(f *os.File) io.Reader {
	if s == nil {
		return f
	}
	return pausingReader{s, f}
}

type pausingReader struct {
	spinner *Spinner
	in      *os.File
}

func (r pausingReader) Read(p []byte) (int, error) {
	if !hasInput(r.in) {
		r.spinner.Pause()
		defer r.spinner.Resume()
	}
	return r.in.Read(p)
}
