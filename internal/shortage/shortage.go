// Package shortage tells a lack of resources from a fault in the data.
//
// A shortage says nothing about a file, a store or a server, so it must never
// lead to a poorer result, nor to anything being removed.
package shortage

import (
	"errors"
	"slices"
	"strings"
	"syscall"
)

// ErrReported marks a shortage that another process reported, and so has no errno.
var ErrReported = errors.New("out of resources")

// EAGAIN is how the kernel refuses a thread or a process.
var errnos = []syscall.Errno{
	syscall.ENFILE, syscall.EMFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EAGAIN,
	syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG,
}

// Is reports whether err is a lack of descriptors, memory, threads or disk.
func Is(err error) bool {
	return errors.Is(err, ErrReported) ||
		slices.ContainsFunc(errnos, func(errno syscall.Errno) bool { return errors.Is(err, errno) })
}

// The Go runtime dies of a shortage in words of its own.
var runtimePhrases = []string{"out of memory", "failed to reserve", "failed to create new OS thread"}

// In is [Is] for an error of which only the text is left, as from another process.
func In(message string) bool {
	mentions := func(phrase string) bool { return strings.Contains(message, phrase) }
	return slices.ContainsFunc(runtimePhrases, mentions) ||
		slices.ContainsFunc(errnos, func(errno syscall.Errno) bool { return mentions(errno.Error()) })
}
