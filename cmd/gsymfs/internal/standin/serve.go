package standin

import (
	"bufio"
	"errors"
	"io"
	"strings"
)

// A replyFunc appends the reply to one request.
type replyFunc func(out []byte, request string) []byte

// serve replies to each argument, or else to each line of input.
func (t *tool) serve(reply replyFunc) error {
	out := bufio.NewWriter(t.Out)
	handle := func(request string) {
		_, _ = out.Write(reply(out.AvailableBuffer(), request)) // the next Flush returns the error
	}
	if t.flags.NArg() > 0 {
		for _, request := range t.flags.Args() {
			handle(request)
		}
		return out.Flush()
	}

	const byteOrderMark = "\ufeff"
	in := bufio.NewReader(flushingReader{in: t.In, out: out})
	for {
		line, err := in.ReadString('\n')
		if line != "" {
			handle(strings.TrimSpace(strings.TrimPrefix(line, byteOrderMark)))
		}
		if errors.Is(err, io.EOF) {
			return out.Flush()
		}
		if err != nil {
			return err
		}
	}
}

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
