package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/standin"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// The exit statuses, which scripts depend on.
const (
	exitDone   = 0
	exitFailed = 1 // or no answer
	exitUsage  = 2
)

// report prints the error that a command ended with, and returns the exit status for it.
func report(err error) int {
	if err == nil {
		return exitDone
	}
	if status, ok := errors.AsType[reported](err); ok {
		return int(status)
	}
	if isUsageError(err) {
		printError("%v (see --help)", err)
		return exitUsage
	}
	printError("%v", err)
	return exitFailed
}

// reported is the exit status of a command that has already said all there is to say.
type reported int

func (r reported) Error() string { return fmt.Sprint("exit status ", int(r)) }

// A usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func isUsageError(err error) bool {
	_, ok := errors.AsType[usageError](err)
	return ok || errors.Is(err, standin.ErrUsage) || errors.Is(err, symbolizer.ErrBadURL)
}

// messages is standard error. A command that has a spinner leads it through that, before any goroutine starts.
var messages io.Writer = os.Stderr

// printError writes a message to standard error, escaped so that no name in it can break the line.
func printError(format string, args ...any) {
	fmt.Fprintln(messages, "gsymfs:", names.Text(fmt.Sprintf(format, args...)))
}

// about puts a path in front of an error, in place of the one that the error has.
func about(path string, err error) error {
	if failure, ok := errors.AsType[*symbolizer.Error](err); ok {
		err = failure.Err
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
