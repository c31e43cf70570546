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
	"strings"

	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A Source fills an answer for spec. It returns the address to print for it.
type Source func(spec symbolizer.Address, a *symbolizer.Answer) (shown uint64, err error)

// A Batch prints the answers of a Source.
type Batch struct {
	Source Source
	JSON   bool
	Out    io.Writer
	// Problem is told why a line has no answer, unless no function is simply there.
	Problem func(error)

	Misses int // lines without an answer
}

// A part is one core's answers to a block of lines.
type part struct {
	out, prefix []byte
	answer      symbolizer.Answer
	problems    []error
	misses      int
}

// MaxLine is the longest line of input.
const MaxLine = 1 << 20

// Read answers each line of r. Blank lines, and space around a line, are ignored.
func (b *Batch) Read(r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, MaxLine), MaxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n := bytes.LastIndexAny(data, "\r\n") + 1
		if atEOF {
			n = len(data)
		}
		if n == 0 {
			return 0, nil, nil
		}
		return n, data[:n], nil
	})
	for lines.Scan() {
		text := strings.ReplaceAll(strings.TrimPrefix(lines.Text(), "\ufeff"), "\r", "\n")
		if err := b.Answer(strings.Split(text, "\n")); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line of input is longer than the limit of %d bytes", MaxLine)
	}
	return lines.Err()
}

// Answer answers some lines. The cores take blocks of them in turn, and each
// writes its block when the one before is out, so little output is ever held.
func (b *Batch) Answer(lines []string) (err error) {
	const block = 256
	blocks := (len(lines) + block - 1) / block
	written := make([]chan struct{}, blocks+1) // closed once the blocks before are
	for i := range written {
		written[i] = make(chan struct{})
	}
	close(written[0])
	_ = parallel.For(blocks, func() *part { return &part{} }, func(p *part, i int) error {
		p.out, p.problems, p.misses = p.out[:0], nil, 0
		for _, line := range lines[i*block : min((i+1)*block, len(lines))] {
			if line = strings.TrimSpace(line); line != "" {
				b.answer(p, line)
			}
		}
		<-written[i]
		defer close(written[i+1])
		b.Misses += p.misses
		for _, problem := range p.problems {
			b.Problem(problem)
		}
		if err == nil {
			_, err = b.Out.Write(p.out)
		}
		return nil // the other cores still wait for their turns
	})
	return err
}

func (b *Batch) answer(p *part, line string) {
	spec, err := symbolizer.ParseAddress(line)
	shown, isAddress := spec.Value, err == nil && spec.Function == ""
	if err == nil {
		shown, err = b.Source(spec, &p.answer)
	}
	switch {
	case err == nil && b.JSON:
		p.out = p.answer.AppendJSON(p.out)
		return
	case err == nil:
		p.prefix = append(names.AppendHex(p.prefix[:0], shown), '\t')
		p.out = p.answer.AppendLines(p.out, p.prefix)
		return
	case err != symbolizer.ErrNotFound: //nolint:errorlint // what wraps it has more to say
		p.problems = append(p.problems, err)
	}
	// Every line gets an answer, so that a script can pair them up.
	if p.misses++; isAddress {
		line = string(names.AppendHex(nil, spec.Value))
	}
	if b.JSON {
		p.out = append(append(append(p.out, `{"address":"`...), names.JSON(line)...), "\",\"frames\":[]}\n"...)
	} else {
		p.out = append(append(p.out, names.Text(line)...), "\t??\t??:0\n"...)
	}
}
