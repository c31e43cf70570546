// Package terminal decides on colour, and shows that a command is at work.
package terminal

import (
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// TakesEscapes reports whether a file is a terminal that understands escape sequences.
func TakesEscapes(f *os.File) bool {
	return os.Getenv("TERM") != "dumb" && term.IsTerminal(int(f.Fd()))
}

// WantsColor reports whether output to a file is to have colour; see https://no-color.org.
func WantsColor(f *os.File) bool { return os.Getenv("NO_COLOR") == "" && TakesEscapes(f) }

// isInBackground reports whether a terminal belongs to another job, such as the shell at its prompt.
func isInBackground(f *os.File) bool {
	foreground, err := unix.IoctlGetUint32(int(f.Fd()), unix.TIOCGPGRP)
	return err == nil && int(foreground) != unix.Getpgrp()
}

// hasInput reports whether a read would return at once.
func hasInput(f *os.File) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(f.Fd()), Events: unix.POLLIN}}, 0) // a failure counts as no
	return ready > 0
}

// mayReachScreen is true of a pipe too, since the program at its other end may print what it gets.
func mayReachScreen(f *os.File) bool {
	info, err := f.Stat()
	return err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 || term.IsTerminal(int(f.Fd()))
}
