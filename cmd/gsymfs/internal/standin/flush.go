package standin

import (
	"bufio"
	"io"
)

// A flushingReader flushes out before each read of in. Output is then
// buffered while input is at hand, and never while the client waits.
type flushingReader struct {
	in  io.Reader
	out *bufio.Writer
}

func (f flushingReader) Read(p []byte) (int, error) {
	if err := f.out.Flush(); err != nil {
		return 0, err
	}
	return f.in.Read(p)
}
