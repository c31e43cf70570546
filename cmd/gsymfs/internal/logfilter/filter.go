// Package logfilter copies a log, and adds frames under each stack line that it knows.
//
// Every byte of input comes out unchanged. An added line starts with a tab, and
// is a frame, a line of its source, or a note that starts with "gsymfs:".
//
// Most logs name a binary without its build ID, and the file of that name may
// have been rebuilt. So the lines of a trace are held back until it ends, and
// each build of that name is checked against all that the trace shows.
//
// A log passes through these in turn:
//
//   - The stream copies its bytes, and holds back those that wait for an answer.
//   - The parser turns a line into records. Most producers of logs are a row in formats.go, and the rest have a parse_*.go file.
//   - A trace collects the records of one crash, and links their frames into stacks.
//   - The placer infers the binary and the load address of frames that have only an address.
//   - The resolver groups a trace's frames by binary, asks the finder for the builds of each,
//     drops those that the checks in evidence*.go contradict, and chooses the address to look up in the rest.
//   - The output collects the log and those addresses, and has the batch engine look them up.
package logfilter

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/render"
	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/terminal"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A Filter symbolizes logs, one at a time. Close it after the last.
type Filter struct {
	Symbolizer *symbolizer.Symbolizer
	Catalog    *symbolizer.Catalog // nil to use the paths in the log
	Maps       symbolizer.Maps     // nil to infer what a run-time address is in
	Cache      *cache.Store        // for the indexes of calls; nil for none
	// LibraryDirs, if set, returns where to look for a library that is not in the Catalog.
	LibraryDirs func() []string
	Style       render.Style      // of the added lines
	Spinner     *terminal.Spinner // to pause while the log is silent; nil for none

	// Tally counts what all runs have met.
	Tally Tally

	resolver *resolver
}

// A Tally counts the frames of a log.
type Tally struct{ Frames, Answered int }

func (t *Tally) add(other Tally) {
	t.Frames += other.Frames
	t.Answered += other.Answered
}

// Close indexes the large binaries that have been searched, and closes all. Flush the Cache after it.
func (f *Filter) Close() {
	if f.resolver != nil {
		f.resolver.close()
	}
}

// Run copies in to out. It copies a log in UTF-16 too, but reads none of it, and then says so.
func (f *Filter) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if f.resolver == nil {
		f.resolver = newResolver(f)
	}
	f.resolver.startLog()
	s := &stream{
		parser:   &parser{maps: f.Maps},
		resolver: f.resolver,
		out:      newOutput(out, &f.Style, f.Symbolizer.ExpectMany),
		spinner:  f.Spinner,
		trace:    newTrace(),
	}
	err := s.copy(ctx, readAhead(ctx, in))
	f.Tally.add(s.out.total())
	return cmp.Or(err, checkEncoding(s.start))
}

const chunkSize = 64 << 10

// A chunk is the outcome of one read.
type chunk struct {
	data []byte
	err  error
}

// readAhead reads in a goroutine of its own, since a Read cannot be given a timeout.
// It keeps well ahead, so that a file does not seem to pause whenever all cores are busy.
func readAhead(ctx context.Context, in io.Reader) <-chan chunk {
	const ahead = 16
	chunks := make(chan chunk, ahead)
	go func() {
		buf := make([]byte, chunkSize)
		for {
			n, err := in.Read(buf)
			select {
			case chunks <- chunk{data: bytes.Clone(buf[:n]), err: err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	return chunks
}
