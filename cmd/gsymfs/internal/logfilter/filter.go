// Package logfilter copies a log, and adds frames under each stack line that it knows.
//
// Every byte of input comes out unchanged. An added line starts with a tab, and
// is a frame or a note that starts with "gsymfs:".
//
// Most logs name a binary without its build ID, and the file of that name may
// have been rebuilt. So the lines of a trace are held back until it ends, and
// each build of that name is checked against all that the trace shows.
package logfilter

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// MaxLine is how much of one line is searched. The rest is still copied.
const MaxLine = 16 << 20

// A Filter symbolizes logs.
type Filter struct {
	Symbolizer *symbolizer.Symbolizer
	Catalog    *symbolizer.Catalog // nil to use the paths in the log
	Maps       symbolizer.Maps     // nil to leave bare addresses alone
}

// Run copies in to out.
func (f *Filter) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	j := newJudge(f.Symbolizer, f.Catalog)
	defer j.close()
	s := &stream{parser: newParser(f.Maps), judge: j, trace: newTrace(), out: bufio.NewWriterSize(out, chunkSize)}
	chunks := readAhead(ctx, in)
	for {
		c, err := s.await(ctx, chunks)
		if err != nil {
			return err
		}
		s.take(ctx, c.data)
		if c.err == nil {
			continue
		}
		s.endLine(ctx)
		s.endTrace(ctx)
		if errors.Is(c.err, io.EOF) {
			return s.out.Flush()
		}
		return errors.Join(c.err, s.out.Flush())
	}
}

const chunkSize = 64 << 10

// A chunk is the outcome of one read. Its data lasts until the next is received.
type chunk struct {
	data []byte
	err  error
}

func readAhead(ctx context.Context, in io.Reader) <-chan chunk {
	chunks := make(chan chunk)
	go func() {
		buf, other := make([]byte, chunkSize), make([]byte, chunkSize)
		for {
			n, err := in.Read(buf)
			select {
			case chunks <- chunk{buf[:n], err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
			buf, other = other, buf
		}
	}()
	return chunks
}
