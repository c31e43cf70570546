// Package batch answers a stream of addresses, for the lookup command.
//
// It takes whatever input has arrived, shares that among the cores, and writes
// the answers in order before it reads again. So a file is answered at full
// speed, and a pipe or a terminal line by line.
package batch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/symbolizer"
)

const (
	// maxLine bounds a line of input, with its line ending.
	maxLine = 1 << 20
	// blockLines is how many lines a core answers between two writes.
	blockLines = 256
)

// A LookupFunc fills the answer for an address, and returns the address to
// print beside its frames. It is called from several goroutines at once.
type LookupFunc func(address symbolizer.Address, answer *symbolizer.Answer) (printed uint64, err error)

// A Batch prints an answer for every line, so that a script can pair them up.
type Batch struct {
	Lookup LookupFunc
	JSON   bool
	Out    io.Writer
	// OnError is told why a line has no answer, unless it is only that no
	// function covers the address. The calls come one at a time, in the order of the lines.
	OnError func(error)

	Misses int // lines without an answer so far
}

// AnswerAll answers each line of r. A line ends in LF, CRLF or CR.
func (b *Batch) AnswerAll(r io.Reader) error {
	const byteOrderMark = "\ufeff"
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, maxLine), maxLine)
	scanner.Split(scanWholeLines)
	for scanner.Scan() {
		text := strings.TrimPrefix(scanner.Text(), byteOrderMark)
		text = strings.ReplaceAll(text, "\r", "\n")
		if err := b.Answer(strings.Split(text, "\n")); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line of input is longer than the limit of %d bytes", maxLine)
	}
	return scanner.Err()
}

// scanWholeLines is a [bufio.SplitFunc] whose token is all the complete lines that have arrived.
func scanWholeLines(data []byte, atEOF bool) (advance int, token []byte, err error) {
	end := len(data)
	if !atEOF {
		end = bytes.LastIndexAny(data, "\r\n") + 1
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// Answer answers some lines. It ignores blank ones, and space around the others.
//
// The cores take blocks of lines in turn, and each writes its
// block when the one before is out, so little output is ever held.
func (b *Batch) Answer(lines []string) error {
	blocks := slices.Collect(slices.Chunk(lines, blockLines))
	turns := make([]chan struct{}, len(blocks)+1) // each is closed once the blocks before it are out
	for i := range turns {
		turns[i] = make(chan struct{})
	}
	close(turns[0])

	var writeErr error
	newWorker := func() *worker { return &worker{lookup: b.Lookup, json: b.JSON} }
	_ = parallel.For(len(blocks), newWorker, func(w *worker, i int) error {
		w.answerBlock(blocks[i])
		<-turns[i]
		defer close(turns[i+1])
		b.Misses += w.misses
		for _, err := range w.errs {
			b.OnError(err)
		}
		if writeErr == nil {
			_, writeErr = b.Out.Write(w.out)
		}
		return nil // a core that stopped would leave the others waiting for their turns
	})
	return writeErr
}
