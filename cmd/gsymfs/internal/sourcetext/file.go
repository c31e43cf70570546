package sourcetext

import (
	"bytes"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gsymfs/gsymfs/internal/access"
)

const (
	// maxLineSize is where a line is cut. Generated code can be all on one.
	maxLineSize = 1000
	// indexStep keeps the index smaller than the text, even if all lines are empty.
	indexStep = 64
)

var errNotText = errors.New("it is not text, or is in UTF-16")

// A File is one version of a source file. It is safe for concurrent use.
type File struct {
	identity access.Identity
	isText   bool
	text     string // with LF for every line ending
	starts   []int  // of line 1, and of every indexStep-th after it
}

// A Line is a line of a File.
type Line struct {
	Number int // from 1
	// Text has no line ending, and ends in "..." if it was cut. It is not escaped, and may hold any byte but 0.
	Text string
}

// lineEndings are those that C compilers count.
var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func newFile(content []byte, identity access.Identity) *File {
	f := &File{identity: identity, isText: bytes.IndexByte(content, 0) < 0}
	if !f.isText {
		return f
	}
	f.text = lineEndings.Replace(strings.TrimPrefix(string(content), "\ufeff"))
	var count, offset int
	for line := range strings.Lines(f.text) {
		if count%indexStep == 0 {
			f.starts = append(f.starts, offset)
		}
		count++
		offset += len(line)
	}
	return f
}

func (f *File) size() int { return len(f.text) + 8*len(f.starts) }

// Modified returns the file's mtime.
func (f *File) Modified() time.Time { return time.Unix(0, f.identity.Modified) }

// Lines returns those of the lines from first to last, inclusive, that the file has.
func (f *File) Lines(first, last int) (lines []Line) {
	step := (max(first, 1) - 1) / indexStep
	if step >= len(f.starts) {
		return nil
	}
	number := step * indexStep
	for text := range strings.Lines(f.text[f.starts[step]:]) {
		number++
		if number > last {
			break
		}
		if number >= first {
			lines = append(lines, Line{Number: number, Text: shorten(strings.TrimSuffix(text, "\n"))})
		}
	}
	return lines
}

func shorten(line string) string {
	if len(line) <= maxLineSize {
		return line
	}
	end := maxLineSize
	for end > maxLineSize-utf8.UTFMax && !utf8.RuneStart(line[end]) {
		end--
	}
	return line[:end] + "..."
}
