// Package lineio serves clients that wait for each reply before they send more.
package lineio

import (
	"bufio"
	"io"
)

// Flushing returns a reader that flushes out before each read of in. Output is
// then buffered while input is at hand, and never while the client waits.
func Flushing(in io.Reader, out *bufio.Writer) io.Reader { return flushing{in, out} }

type flushing struct {
	in  io.Reader
	out *bufio.Writer
}

func (f flushing) Read(p []byte) (int, error) {
	if err := f.out.Flush(); err != nil {
		return 0, err
	}
	return f.in.Read(p)
}
